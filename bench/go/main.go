// The workloads of tools/bench/workloads, in idiomatic Go, behind the command line of driver.c.
package main

import (
	"fmt"
	"math"
	"os"
	"runtime"
	"sort"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

type params struct {
	tasks, size int
	duration    time.Duration
	dir         string
}

type result struct {
	value, cpuPerOp float64
}

var workloads = map[string]func(params) result{
	"yield": yield, "spawn": spawn, "urgent": urgent, "tree": tree, "scatter": scatter,
	"parked": parked, "pingpong": pingpong, "queue": queue, "mutex": mutex, "rwlock": rwlock,
	"broadcast": broadcast, "timer": timer, "timers": timers, "sleep_one": sleepOne,
	"sleep_many": sleepMany, "wake_ext": wakeExt, "unlucky": unlucky, "unlucky_lock": unluckyLock,
	"load": load, "pread_cached": preadCached, "pread_direct": preadDirect, "append": appendFiles,
	"echo": echo,
}

func must(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func number(text string) float64 {
	value, err := strconv.ParseFloat(text, 64)
	must(err)
	return value
}

func statusBytes(name string) float64 {
	status, err := os.ReadFile("/proc/self/status")
	must(err)
	_, rest, _ := strings.Cut(string(status), name+":")
	return 1024 * number(strings.Fields(rest)[0])
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	must(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

var epoch = time.Now()

// spin is spin_ns of samples.h. The test is apart from the loop so that it is inlined.
func spin(duration time.Duration) {
	if duration > 0 {
		keepCPU(duration)
	}
}

func keepCPU(duration time.Duration) {
	const longestStep = 2 * time.Microsecond
	for last := time.Since(epoch); duration > 0; {
		step := time.Since(epoch) - last
		last += step
		if step > longestStep {
			step = longestStep
		}
		duration -= step
	}
}

type round struct {
	ops       int
	wall, cpu time.Duration
}

func timed(ops int, body func()) round {
	cpu, start := cpuTime(), time.Now()
	body()
	return round{ops, time.Since(start), cpuTime() - cpu}
}

func (r round) perOp() result {
	return result{float64(r.wall) / float64(r.ops), float64(r.cpu) / float64(r.ops)}
}

// timeRounds is time_rounds of harness.c.
func timeRounds(p params, repeats int, play func(repeats int) round) result {
	for last := play(repeats); ; {
		if shortfall := float64(p.duration) / float64(last.wall+1); shortfall > 30 {
			repeats *= 10
		} else if shortfall > 1 {
			repeats = int(math.Ceil(float64(repeats) * shortfall))
		}
		if last = play(repeats); last.wall > p.duration/2 {
			return last.perOp()
		}
	}
}

// crew is crew_play of harness.c.
func crew(members, ops int, body func(member int)) round {
	var arrived, returned sync.WaitGroup
	arrived.Add(members)
	returned.Add(members)
	gate := make(chan struct{})
	for i := 0; i < members; i++ {
		go func(member int) {
			arrived.Done()
			<-gate
			body(member)
			returned.Done()
		}(i)
	}
	arrived.Wait()
	return timed(ops, func() {
		close(gate)
		returned.Wait()
	})
}

func timeCrew(p params, body func(member, repeats int)) result {
	return timeRounds(p, 4, func(repeats int) round {
		return crew(p.tasks, p.tasks*repeats, func(member int) { body(member, repeats) })
	})
}

// medianMicros takes samples for the length of the run.
func medianMicros(p params, sample func() time.Duration) result {
	var samples []time.Duration
	for start := time.Now(); len(samples) == 0 || time.Since(start) < p.duration; {
		samples = append(samples, sample())
	}
	sort.Slice(samples, func(a, b int) bool { return samples[a] < samples[b] })
	return result{float64(samples[(len(samples)-1)/2]) / 1e3, math.NaN()}
}

func main() {
	if len(os.Args) == 1 {
		for name := range workloads {
			fmt.Println(name)
		}
		return
	}
	if len(os.Args) != 9 || workloads[os.Args[1]] == nil {
		must(fmt.Errorf("usage: %s ROW WORKERS TASKS SIZE SECONDS TIMEOUT CONFIG DIR", os.Args[0]))
	}
	runtime.GOMAXPROCS(int(number(os.Args[2])))
	p := params{int(number(os.Args[3])), int(number(os.Args[4])),
		time.Duration(number(os.Args[5]) * 1e9), os.Args[8]}
	// Not on the main goroutine, which the runtime may treat differently.
	done := make(chan result)
	go func() { done <- workloads[os.Args[1]](p) }()
	r := <-done
	fmt.Println("result", r.value, r.cpuPerOp, statusBytes("VmHWM")/(1<<20), p.tasks)
}
