package mpitest

import (
	"bytes"
	"regexp"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A probe tells from the outside what a rank is doing. Its methods are called once a tick.
type probe struct {
	cpu      time.Duration // as of the last tick
	cgoCalls int64         // likewise

	ticks  int
	buffer []byte
	panics int    // how many looks in a row have found held
	held   string // the panic's frames
}

// atWork reports whether the rank is doing anything but one long wait in Weft.
func (p *probe) atWork() bool {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it cannot fail with these arguments
	cpu, cgoCalls := p.cpu, p.cgoCalls
	p.cpu, p.cgoCalls = time.Duration(usage.Utime.Nano()+usage.Stime.Nano()), runtime.NumCgoCall()

	for stack := range strings.SplitSeq(stacks(), "\n\n") {
		// A wait either sleeps, or spins within a single call to MPI.
		spins := p.cgoCalls == cgoCalls && strings.Contains(stack, "._Cfunc_")
		if inWeft(stack) && (spins || p.cpu-cpu < tick/5) {
			return false
		}
	}
	return true
}

// stuckInPanic reports whether a test has been panicking for seconds, because a deferred call or a clean-up waits for other
// ranks. Package testing knows of a panic only after those.
func (p *probe) stuckInPanic() bool {
	const crowd = 500 // with more goroutines, a look would stop them for too long
	if p.ticks++; p.ticks%int(time.Second/tick) != 0 || runtime.NumGoroutine() > crowd {
		return false
	}
	stack := heldPanic(p.buffer[:runtime.Stack(p.buffer, true)])
	_, frames, _ := bytes.Cut(stack, []byte(panicFrame))
	if stack == nil || string(frames) != p.held {
		p.held, p.panics = string(frames), 0
	}
	p.panics++
	return p.panics >= 3
}

const panicFrame = "\npanic("

// heldPanic returns the stack of a test that has called Weft while it panics, if there is one.
func heldPanic(stacks []byte) []byte {
	for len(stacks) > 0 {
		var stack []byte
		stack, stacks, _ = bytes.Cut(stacks, []byte("\n\n"))
		deferred, rest, _ := bytes.Cut(stack, []byte(panicFrame))
		if bytes.Contains(rest, []byte("\ntesting.tRunner")) && inWeft(string(deferred)) {
			return stack
		}
	}
	return nil
}

func stacks() string {
	var b strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&b, 2) // a builder does not fail
	return b.String()
}

// weftCall matches the frame of an exported function or method of Weft. Its group is the package.
var weftCall = regexp.MustCompile(`(?m)^github\.com/weft-hpc/weft/((?:mpi|rma|ofi)[/a-z]*)\.(?:\S+\.)?[A-Z]\w*(?:\[\.\.\.\])?\(`)

// inWeft reports whether a goroutine's stack has a call to Weft.
func inWeft(stack string) bool {
	return slices.ContainsFunc(weftCall.FindAllStringSubmatch(stack, -1), func(m []string) bool { return m[1] != "mpi/mpitest" })
}
