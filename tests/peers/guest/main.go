//go:build mpicc

// Command guest joins an MPI that its C half has initialised, at the thread level that its argument gives.
package main

/*
#include <mpi.h>
#include <stdlib.h>

static int start(int level) {
	int levels[] = {MPI_THREAD_FUNNELED, MPI_THREAD_SERIALIZED, MPI_THREAD_MULTIPLE}, granted;
	MPI_Init_thread(NULL, NULL, levels[level], &granted);
	return granted == levels[level];
}

static int errors_are_fatal(void) {
	MPI_Errhandler handler;
	MPI_Comm_get_errhandler(MPI_COMM_WORLD, &handler);
	return handler == MPI_ERRORS_ARE_FATAL;
}

static void barrier(void) { MPI_Barrier(MPI_COMM_WORLD); }
static MPI_Comm null(void) { return MPI_COMM_NULL; }

static void post(int peer, int value) { MPI_Send(&value, 1, MPI_INT, peer, 99, MPI_COMM_WORLD); }

static int fetch(int peer) {
	int value;
	MPI_Recv(&value, 1, MPI_INT, peer, 99, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	return value;
}
*/
import "C"

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/rma"
)

func init() { runtime.LockOSThread() }

func main() {
	level := slices.Index([]string{"funneled", "serialized", "multiple"}, os.Args[1])
	fmt.Println("level granted:", C.start(C.int(level)) == 1)
	check.Must(mpi.Init())
	check.Must(0, mpi.Finalize()) // leaves MPI to its owner, so Weft can join again
	world := check.Must(mpi.Init())
	ctx, peer := context.Background(), 1-world.Rank()
	runtime.UnlockOSThread() // a mistake, which Init has made harmless
	go func() {
		for {
			runtime.GC() // moves goroutines between threads
			time.Sleep(time.Millisecond)
		}
	}()
	fmt.Println("error handler kept:", C.errors_are_fatal() == 1)

	// However many receives Go has, a message for C stays in MPI's queue.
	for range 100 {
		check.Must(mpi.Irecv(world, []int{0}, peer, 1))
	}
	C.post(C.int(peer), 7)
	got := make([]int, 1<<16)
	received := check.Must(mpi.Irecv(world, got, peer, 0))
	time.Sleep(time.Duration(world.Rank()) * 20 * time.Millisecond) // so that rank 0 parks
	check.Must(0, mpi.Send(world, check.Sequence[int](0, len(got)), peer, 0))
	check.Must(received.Wait(ctx))
	check.Must(mpi.Isend(world, []int{5}, peer, 2))
	unknown, _, err := mpi.RecvAppend(ctx, world, []int{}, peer, 2)
	fmt.Println("messages:", got[len(got)-1], check.Must(unknown, err), C.fetch(C.int(peer)))

	var short []int
	appended := check.Must(mpi.IrecvAppend(world, &short, peer, 3))
	C.post(C.int(peer), 8)
	check.Must(0, mpi.Ssend(world, []int{6}, peer, 3))
	sum := []int{1}
	check.Must(0, mpi.WaitAll(ctx, appended, check.Must(mpi.Iallreduce(world, sum, sum, mpi.Sum))))
	fmt.Println("requests:", short, sum, C.fetch(C.int(peer)))
	// The receives must go on while rank 0 is in a barrier, even one of the host's.
	var long []int
	if world.Rank() == 0 {
		requests := []*mpi.Request{check.Must(mpi.IrecvAppend(world, &long, peer, 4)), check.Must(mpi.Irecv(world, sum, mpi.AnySource, 4))}
		check.Must(0, world.Barrier())
		C.barrier()
		check.Must(0, mpi.WaitAll(ctx, requests...))
		fmt.Println("progress:", len(long), long[len(long)-1], sum)
	} else {
		check.Must(0, errors.Join(world.Barrier(), mpi.Ssend(world, got, peer, 4), mpi.Ssend(world, []int{9}, peer, 4)))
		C.barrier()
	}

	closed := check.Must(world.Dup())
	if world.Rank() == 1 {
		time.Sleep(200 * time.Millisecond)
		check.Must(0, errors.Join(mpi.Send(closed, []int{111}, peer, 0), mpi.Ssend(closed, []int{112}, peer, 0)))
	}
	check.Must(0, closed.Close())
	check.Must(check.Must(world.Ibarrier()).Wait(ctx))
	check.Must(mpi.Sendrecv(ctx, check.Must(world.Dup()), []int{222 + world.Rank()}, peer, 0, sum, peer, 0))
	fmt.Println("after a close:", sum)

	fmt.Println("null:", check.Must(mpi.FromC(C.null())) == nil)

	other := make(chan error)
	go func() { other <- check.Err(mpi.Irecv(world, []int{}, peer, 1)) }()
	fmt.Println("from another thread:", errors.Is(<-other, mpi.ErrThread))

	w := check.Must(rma.Allocate[int](world, 1))
	check.Must(0, errors.Join(w.Fence(), w.Put([]int{3}, peer, 0), w.Fence()))
	fmt.Println("window:", w.Local()[0])

	if os.Args[1] == "multiple" { // the poller would be inside MPI, perhaps, as MPI_Finalize begins
		check.Must(0, mpi.Finalize())
		world = check.Must(mpi.Init())
	}
	runtime.LockOSThread()
	C.MPI_Finalize()
	fmt.Println("closed after the host:", errors.Is(world.Barrier(), mpi.ErrClosed), errors.Is(w.Fence(), mpi.ErrClosed))
	C.exit(0) // unlike Go's, it runs the exit handler in which MPICH 5 takes leave of its launcher
}
