package mpi

import (
	"os"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/weft-hpc/weft/internal/launch"
)

// ShareCores lowers GOMAXPROCS to this rank's share of the cores that the job has on its host, and at least
// one. Without it, each rank that the launcher has not bound runs goroutines on all of them. It does nothing if
// the GOMAXPROCS variable is set, and makes Init fail where [Host] does.
func ShareCores() Option { return func(s *settings) { s.shareCores = true } }

// SpareProcessor keeps one of Go's processors free for communication, in a program that computes on [Workers]
// goroutines. Without it, a goroutine whose message has come may wait 10 to 20 ms for Go to preempt one that computes.
//
// It raises GOMAXPROCS by one for the rest of the process, after [ShareCores] and even if the GOMAXPROCS variable is
// set. So the program still computes on all its cores, and the spare processor takes one only while it has work.
func SpareProcessor() Option { return func(s *settings) { s.spareProcessor = true } }

// Workers returns how many goroutines to compute on. That is GOMAXPROCS, less the processor that [SpareProcessor] has
// added, and at least one. Call it after [Init].
func Workers() int { return max(runtime.GOMAXPROCS(0)-int(spare.Load()), 1) }

var (
	// These keep a program that joins MPI again from taking a share of its share, or a second spare processor.
	shareOnce, spareOnce sync.Once

	spare atomic.Int32 // how many processors SpareProcessor has added
)

// setProcessors carries out the options that change GOMAXPROCS.
func (s *settings) setProcessors() error {
	if s.shareCores && os.Getenv("GOMAXPROCS") == "" {
		rank, size, err := Host()
		if err != nil {
			return err
		}
		shareOnce.Do(func() {
			runtime.GOMAXPROCS(Workers())
			runtime.GOMAXPROCS(launch.CoreShare(rank, size) + int(spare.Load()))
		})
	}
	if s.spareProcessor {
		spareOnce.Do(func() {
			runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 1)
			spare.Store(1)
		})
	}
	return nil
}
