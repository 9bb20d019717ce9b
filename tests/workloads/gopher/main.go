// gopher MS: a frameless leaf, an inlined call, garbage collection, and with cgo, calls to C and back.
package main

import (
	"os"
	"runtime/pprof"
	"sort"
	"strconv"
	"syscall"
	"time"
)

var sink int
var garbage [][]*int

func mix(x, i int) int { return x*31 + i ^ x>>3 }

//go:noinline
func leaf() {
	x := sink
	for i := 0; i < 300000; i++ {
		x = mix(x, i)
	}
	sink = x
}

//go:noinline
func middle() { leaf() }

//go:noinline
func allocate() {
	row := make([]*int, 2000)
	for i := range row {
		value := i * 7919 % 2003
		row[i] = &value
	}
	sort.Slice(row, func(a, b int) bool { return *row[a] < *row[b] })
	garbage = append(garbage[len(garbage)/100:], row)
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func main() {
	ms, _ := strconv.Atoi(os.Args[1])
	if file, err := os.Create(os.Getenv("GOPHER_PROFILE")); err == nil && pprof.StartCPUProfile(file) == nil {
		defer pprof.StopCPUProfile()
	}
	for used := cpuTime(); used < time.Duration(ms)*time.Millisecond; used = cpuTime() {
		middle()
		allocate()
		// A deferred unwind cannot follow a stack into C and back, so this waits for the tables.
		if used > 500*time.Millisecond {
			throughC()
		}
	}
}
