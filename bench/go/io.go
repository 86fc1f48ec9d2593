package main

import (
	"io"
	"math/rand"
	"net"
	"os"
	"syscall"
)

const scratchBytes = 32 << 20

func scratchFile(dir string) *os.File {
	file, err := os.CreateTemp(dir, "bthread-bench.")
	must(err)
	must(os.Remove(file.Name()))
	return file
}

// scratchBuffer is page-aligned, as O_DIRECT needs.
func scratchBuffer(size int) []byte {
	buffer, err := syscall.Mmap(-1, 0, size, syscall.PROT_READ|syscall.PROT_WRITE,
		syscall.MAP_PRIVATE|syscall.MAP_ANON)
	must(err)
	rand.New(rand.NewSource(1)).Read(buffer)
	return buffer
}

func perSecond(r result) result {
	return result{1e9 / r.value, r.cpuPerOp}
}

func timeReaders(p params, direct bool) result {
	file := scratchFile(p.dir)
	defer file.Close()
	chunk := scratchBuffer(1 << 20)
	for written := 0; written < scratchBytes; written += len(chunk) {
		_, err := file.Write(chunk)
		must(err)
	}
	fd := file.Fd()
	if direct {
		must(file.Sync())
		if _, _, errno := syscall.Syscall(syscall.SYS_FCNTL, fd, syscall.F_SETFL, syscall.O_DIRECT); errno != 0 {
			must(errno)
		}
	}
	buffers := scratchBuffer(p.tasks * p.size)
	return timeCrew(p, func(member, repeats int) {
		buffer := buffers[member*p.size:][:p.size]
		seed := uint64(member)
		for i := 0; i < repeats; i++ {
			seed = seed*6364136223846793005 + 1442695040888963407
			block := int64(uint32(seed>>33) % uint32(scratchBytes/p.size))
			// Not file.ReadAt, whose reference count all the readers would share.
			_, err := syscall.Pread(int(fd), buffer, block*int64(p.size))
			must(err)
		}
	})
}

func preadCached(p params) result { return timeReaders(p, false) }
func preadDirect(p params) result { return perSecond(timeReaders(p, true)) }

func appendFiles(p params) result {
	record := scratchBuffer(p.size)
	return timeRounds(p, 4, func(repeats int) round {
		files := make([]*os.File, p.tasks)
		for i := range files {
			files[i] = scratchFile(p.dir)
			defer files[i].Close()
		}
		return crew(p.tasks, p.tasks*repeats, func(member int) {
			for i := 0; i < repeats; i++ {
				_, err := files[member].WriteAt(record, int64(i*p.size))
				must(err)
			}
		})
	})
}

func echo(p params) result {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	must(err)
	ends := make([]net.Conn, 2*p.tasks)
	for i := 0; i < p.tasks; i++ {
		ends[i], err = net.Dial("tcp4", listener.Addr().String())
		must(err)
		ends[p.tasks+i], err = listener.Accept()
		must(err)
	}
	for _, end := range ends {
		must(end.(*net.TCPConn).SetLinger(0))
	}
	return perSecond(timeRounds(p, 2, func(repeats int) round {
		return crew(len(ends), p.tasks*repeats, func(member int) {
			message := make([]byte, p.size)
			send := func() {
				_, err := ends[member].Write(message)
				must(err)
			}
			for i := 0; i < repeats; i++ {
				if member < p.tasks {
					send()
				}
				_, err := io.ReadFull(ends[member], message)
				must(err)
				if member >= p.tasks {
					send()
				}
			}
		})
	}))
}
