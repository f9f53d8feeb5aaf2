package mpi

import (
	"os"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/weft-hpc/weft/internal/launch"
)

// ShareCores divides the job's cores on each host among the ranks there. It lowers GOMAXPROCS to this rank's share,
// which is at least one. Without it, every rank that the launcher has not bound to cores runs goroutines on all the
// cores of its host.
//
// The option does nothing if the environment variable GOMAXPROCS is set. Otherwise it needs [Host], and Init fails if
// that does.
func ShareCores() Option { return func(s *settings) { s.shareCores = true } }

// SpareProcessor reserves one of the Go scheduler's processors for communication. It is for a program that computes on
// [Workers] goroutines. Without it, a goroutine whose message has arrived may have to wait 10 to 20 ms, until Go
// preempts one that is computing.
//
// The option raises GOMAXPROCS by one for the rest of the process. It does so after [ShareCores] has been applied, and
// even if the environment variable GOMAXPROCS is set. So the program still computes on all its cores, and the spare
// processor uses a core only while it has work.
func SpareProcessor() Option { return func(s *settings) { s.spareProcessor = true } }

// Workers returns the number of goroutines on which this rank should compute. That is GOMAXPROCS, minus one if
// [SpareProcessor] has added one, and at least one. Call it after [Init].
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
