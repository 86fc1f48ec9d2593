package main

import (
	"errors"
	"math"
	"math/rand"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

func yield(p params) result {
	return timeCrew(p, func(_, repeats int) {
		for i := 0; i < repeats; i++ {
			runtime.Gosched()
		}
	})
}

func spawnBatches(p params, batch int) result {
	var group sync.WaitGroup
	task := func() {
		spin(time.Duration(p.size))
		group.Done()
	}
	return timeRounds(p, 1, func(repeats int) round {
		return timed(repeats*batch, func() {
			for r := 0; r < repeats; r++ {
				group.Add(batch)
				for i := 0; i < batch; i++ {
					go task()
				}
				group.Wait()
			}
		})
	})
}

func spawn(p params) result  { return spawnBatches(p, p.tasks) }
func urgent(p params) result { return spawnBatches(p, 1) }

func countLeaves(leaves int) int {
	if leaves <= 1 {
		return leaves
	}
	var family struct {
		group  sync.WaitGroup
		counts [10]int
	}
	family.group.Add(len(family.counts))
	for i := range family.counts {
		go func(i int) {
			family.counts[i] = countLeaves((leaves + i) / 10)
			family.group.Done()
		}(i)
	}
	family.group.Wait()
	sum := 0
	for _, count := range family.counts {
		sum += count
	}
	return sum
}

func tree(p params) result {
	r := timeRounds(p, 1, func(repeats int) round {
		return timed(repeats, func() {
			for i := 0; i < repeats; i++ {
				if countLeaves(p.tasks) != p.tasks {
					must(errors.New("the tree lost leaves"))
				}
			}
		})
	})
	return result{r.value / 1e6, r.cpuPerOp / float64(p.tasks)}
}

func scatter(p params) result {
	return medianMicros(p, func() time.Duration {
		start := time.Now()
		var group sync.WaitGroup
		group.Add(p.tasks)
		for i := 0; i < p.tasks; i++ {
			go func(i int) {
				spin(time.Duration(1+i/2%8) * 5 * time.Microsecond)
				group.Done()
			}(i)
		}
		group.Wait()
		return time.Since(start)
	})
}

func parked(p params) result {
	footprint := func() float64 { return statusBytes("VmRSS") + statusBytes("VmPTE") }
	before := footprint()
	barrier := make(chan struct{})
	r := timed(p.tasks, func() {
		var arrived sync.WaitGroup
		arrived.Add(p.tasks)
		for i := 0; i < p.tasks; i++ {
			go func() {
				arrived.Done()
				<-barrier
			}()
		}
		arrived.Wait()
	})
	return result{(footprint() - before) / 1e3 / float64(p.tasks), r.perOp().cpuPerOp}
}

// Go's semaphore is a channel.
func pingpong(p params) result {
	ping, pong := make(chan struct{}, 1), make(chan struct{}, 1)
	return timeRounds(p, 10, func(repeats int) round {
		return crew(2, repeats, func(member int) {
			for i := 0; i < repeats; i++ {
				if member == 0 {
					ping <- struct{}{}
					<-pong
				} else {
					<-ping
					pong <- struct{}{}
				}
			}
		})
	})
}

func queue(p params) result {
	var lock sync.Mutex
	hasRoom, hasItem := sync.NewCond(&lock), sync.NewCond(&lock)
	var slots [5]int
	var pushed, popped, balance int
	push := func(item int) {
		lock.Lock()
		for pushed-popped == len(slots) {
			hasRoom.Wait()
		}
		slots[pushed%len(slots)] = item
		pushed++
		balance += item
		lock.Unlock()
		hasItem.Signal()
	}
	pop := func() {
		lock.Lock()
		for pushed == popped {
			hasItem.Wait()
		}
		balance -= slots[popped%len(slots)]
		popped++
		lock.Unlock()
		hasRoom.Signal()
	}
	r := timeRounds(p, 10, func(repeats int) round {
		return crew(2*p.tasks, p.tasks*repeats, func(member int) {
			for i := 0; i < repeats; i++ {
				if member < p.tasks {
					push(i)
				} else {
					pop()
				}
			}
		})
	})
	if balance != 0 {
		must(errors.New("the queue lost items"))
	}
	return r
}

func mutex(p params) result {
	var lock sync.Mutex
	counter := 0
	return timeCrew(p, func(_, repeats int) {
		for i := 0; i < repeats; i++ {
			lock.Lock()
			counter++
			spin(time.Duration(p.size))
			lock.Unlock()
		}
	})
}

func rwlock(p params) result {
	var lock sync.RWMutex
	var first, second int
	return timeCrew(p, func(member, repeats int) {
		untilWrite := -1
		if p.size > 0 {
			untilWrite = 1 + member%p.size
		}
		for i := 0; i < repeats; i++ {
			if untilWrite--; untilWrite == 0 {
				untilWrite = p.size
				lock.Lock()
				first, second = i, i
				lock.Unlock()
				continue
			}
			lock.RLock()
			if first != second {
				must(errors.New("a reader saw half of a write"))
			}
			lock.RUnlock()
		}
	})
}

func broadcast(p params) result {
	var lock sync.Mutex
	dismissed := sync.NewCond(&lock)
	var present, meeting int
	return timeCrew(p, func(_, repeats int) {
		for i := 0; i < repeats; i++ {
			lock.Lock()
			mine := meeting
			if present++; present == p.tasks {
				present = 0
				meeting++
				dismissed.Broadcast()
			}
			for meeting == mine {
				dismissed.Wait()
			}
			lock.Unlock()
		}
	})
}

// Reusing one timer is the fastest way that Go offers.
func timer(p params) result {
	return timeCrew(p, func(_, repeats int) {
		timeout := time.AfterFunc(time.Hour, func() {})
		for i := 0; i < repeats; i++ {
			timeout.Reset(100 * time.Millisecond)
			timeout.Stop()
		}
	})
}

func timers(p params) result {
	pending := make([]*time.Timer, p.size)
	random := rand.New(rand.NewSource(1))
	return timeRounds(p, 1, func(repeats int) round {
		return timed(repeats*p.size, func() {
			for r := 0; r < repeats; r++ {
				for i := range pending {
					pending[i] = time.AfterFunc(10*time.Minute+16*time.Duration(random.Int31()), func() {})
				}
				for _, timeout := range pending {
					timeout.Stop()
				}
			}
		})
	})
}

func sleepOne(p params) result {
	length := time.Duration(p.size) * time.Microsecond
	return medianMicros(p, func() time.Duration {
		start := time.Now()
		time.Sleep(length)
		return time.Since(start) - length
	})
}

func sleepMany(p params) result {
	r := timeCrew(p, func(_, repeats int) {
		for i := 0; i < repeats; i++ {
			time.Sleep(time.Duration(p.size) * time.Microsecond)
		}
	})
	return result{r.cpuPerOp, r.cpuPerOp}
}

// A goroutine that keeps to its own thread and sleeps in the kernel stands for the pthread.
func sleepInKernel(length time.Duration) {
	if length > 0 {
		left := syscall.NsecToTimespec(int64(length))
		for syscall.Nanosleep(&left, &left) == syscall.EINTR {
		}
	}
}

func wakeExt(p params) result {
	bell := make(chan time.Time, 1)
	var delay atomic.Int64
	go func() {
		for rung := range bell {
			delay.Store(int64(time.Since(rung)) + 1)
		}
	}()
	runtime.LockOSThread()
	idle := time.Duration(p.size) * time.Microsecond
	sleepInKernel(idle)
	return medianMicros(p, func() time.Duration {
		bell <- time.Now()
		for {
			sleepInKernel(idle)
			if taken := delay.Swap(0); taken != 0 {
				return time.Duration(taken - 1)
			}
		}
	})
}

// longestWait calls turn, which returns how long it waited, in every task until the time is up.
func longestWait(p params, turn func() time.Duration) result {
	longest := make([]time.Duration, p.tasks)
	var once sync.Once
	var start time.Time
	crew(p.tasks, 1, func(member int) {
		once.Do(func() { start = time.Now() })
		for time.Since(start) < p.duration {
			if waited := turn(); waited > longest[member] {
				longest[member] = waited
			}
		}
	})
	worst := 0.0
	for _, waited := range longest {
		worst = math.Max(worst, float64(waited)/1e3)
	}
	return result{worst, math.NaN()}
}

func unlucky(p params) result {
	return longestWait(p, func() time.Duration {
		spin(time.Duration(p.size))
		ready := time.Now()
		runtime.Gosched()
		return time.Since(ready)
	})
}

func unluckyLock(p params) result {
	var lock sync.Mutex
	return longestWait(p, func() time.Duration {
		asked := time.Now()
		lock.Lock()
		defer lock.Unlock()
		waited := time.Since(asked)
		spin(time.Duration(p.size))
		return waited
	})
}

func load(p params) result {
	placed := 1 + int(p.duration.Seconds()*float64(p.size))
	orders := make(chan struct{}, placed)
	for i := 0; i < p.tasks; i++ {
		go func() {
			for range orders {
				spin(50 * time.Microsecond)
			}
		}()
	}
	runtime.LockOSThread()
	r := timed(placed, func() {
		due := time.Now()
		for i := 0; i < placed; i++ {
			orders <- struct{}{}
			due = due.Add(time.Second / time.Duration(p.size))
			sleepInKernel(time.Until(due))
		}
	})
	return result{100 * float64(r.cpu) / float64(r.wall), r.perOp().cpuPerOp}
}
