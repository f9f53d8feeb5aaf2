// Package empi has the API of github.com/emer/empi/v2/mpi, on Weft. A program changes one line, and then needs
// no build tag, no MPI headers and no particular MPI:
//
//	import mpi "github.com/weft-hpc/weft/mpi/empi"
//
//	func main() {
//		mpi.Init()
//		defer mpi.Finalize()
//		comm, _ := mpi.NewComm(nil)
//		total := []int{comm.Rank()}
//		if err := comm.AllReduceInt(mpi.OpSum, total, nil); err == nil {
//			mpi.Printf("the ranks add up to %d\n", total[0])
//		}
//	}
//
// The meanings are empi's. Where empi would crash or read past a slice, this package returns an error, and
// empty slices work. [Comm.Weft] leads on to the rest of Weft.
package empi

import (
	"fmt"
	"log"
	"sync/atomic"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/job"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/opaque"
	"github.com/weft-hpc/weft/internal/p2p"
	"github.com/weft-hpc/weft/mpi"
)

// Root is rank 0.
const Root int = 0

// LogErrors says whether errors are written to package log's logger, as well as returned.
var LogErrors = true

func logged(err error) error {
	if err != nil && LogErrors {
		log.Println(err)
	}
	return err
}

// Error returns the error for one of the library's codes, with what was being done, or nil for success.
func Error(code int32, doing string) error {
	if code == 0 {
		return nil
	}
	cause := fmt.Errorf("MPI error %d", code)
	if mpi.Self() != nil && code > 0 {
		cause = libmpi.Explain(code)
	}
	return logged(fault.Wrap(doing, fault.None, cause))
}

// last is the world as it was last seen running.
var last atomic.Pointer[p2p.Comm]

func world() *mpi.Comm {
	if running, _ := p2p.Predefined(); running != nil {
		last.Store(running)
	}
	return opaque.Cast[mpi.Comm](last.Load())
}

// start starts Weft unless it is running.
func start() (err error) {
	if mpi.Self() == nil {
		_, err = mpi.Init()
	}
	world()
	return err
}

// Init starts MPI, and panics if it cannot. Any goroutine may then make any call, as after [InitThreadSafe].
func Init() {
	if err := start(); err != nil {
		panic(err)
	}
}

// InitThreadSafe starts MPI with MPI_THREAD_MULTIPLE.
func InitThreadSafe() error {
	err := start()
	if err == nil && !job.Threaded() {
		err = fault.Wrap("InitThreadSafe", fault.None, fmt.Errorf("the thread level is %d, below MPI_THREAD_MULTIPLE", job.Level()))
	}
	return err
}

// Finalize ends MPI. It does nothing unless MPI is running.
func Finalize() {
	if world(); mpi.Self() != nil {
		_ = logged(mpi.Finalize()) // the API has no other way to report it
	}
}

// IsOn reports whether MPI has been started. It stays true after [Finalize].
func IsOn() bool { return world() != nil }

// WorldRank returns this process's rank, or 0 before [Init].
func WorldRank() int { return max(world().Rank(), 0) }

// WorldSize returns the number of ranks, or 1 before [Init].
func WorldSize() int { return max(world().Size(), 1) }
