// Package empi implements the API of github.com/emer/empi/v2/mpi on top of Weft. A program that uses that package only
// has to change its import. It then needs no build tag and no MPI headers, and runs under any MPI that Weft supports.
//
//	package main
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
// Every call means the same as in the original package. Where the original would crash or read past the end of a slice,
// this one returns an error, and it accepts empty slices. [Comm.Weft] gives access to the rest of Weft.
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

// Root is rank 0, which is the rank that [Printf] prints on. It is not MPI_ROOT.
const Root int = 0

// LogErrors says whether the calls of this package write their errors to the standard logger of package log, as well as
// returning them.
var LogErrors = true

func logged(err error) error {
	if err != nil && LogErrors {
		log.Println(err)
	}
	return err
}

// Error converts an error code of the MPI library to an error, or to nil if the code is 0. doing says what the program
// was doing, and becomes part of the message.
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

// Init starts MPI unless it is running, and panics if it cannot. Any goroutine may then make any call, as after
// [InitThreadSafe].
func Init() {
	if err := start(); err != nil {
		panic(err)
	}
}

// InitThreadSafe starts MPI with MPI_THREAD_MULTIPLE, unless it is running. It returns an error if MPI cannot start, or
// if its thread level is lower.
func InitThreadSafe() error {
	err := start()
	if err == nil && !job.Threaded() {
		err = fault.Wrap("InitThreadSafe", fault.None, fmt.Errorf("the thread level is %d, below MPI_THREAD_MULTIPLE", job.Level()))
	}
	return err
}

// Finalize ends MPI, as MPI_Finalize does. It does nothing unless MPI is running.
func Finalize() {
	if world(); mpi.Self() != nil {
		_ = logged(mpi.Finalize()) // the API has no other way to report it
	}
}

// IsOn reports whether MPI has been started. It stays true after [Finalize].
func IsOn() bool { return world() != nil }

// WorldRank returns this process's rank in MPI_COMM_WORLD, or 0 before [Init].
func WorldRank() int { return max(world().Rank(), 0) }

// WorldSize returns the number of ranks in MPI_COMM_WORLD, or 1 before [Init].
func WorldSize() int { return max(world().Size(), 1) }
