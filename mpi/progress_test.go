package mpi_test

import (
	"runtime"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
)

// The last message is behind a backlog that completes no request at the receiver. A poller that backed off meanwhile
// would take many seconds.
func TestWaitBehindABacklogOfSendsEnds(t *testing.T) {
	const backlog = 20_000
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		last := make([]int, 1)
		for _, name := range []string{"Recv", "Probe"} {
			values := check.Sequence[int](0, backlog)
			if c.Rank() == 0 {
				var sends []*mpi.Request
				for i := range values {
					sends = append(sends, check.Must(mpi.Isend(c, values[i:i+1], 1, 0)))
				}
				check.OK(t, mpi.WaitAll(t.Context(), append(sends, check.Must(mpi.Isend(c, last, 1, 1)))...))
			} else {
				time.Sleep(100 * time.Millisecond) // so that the backlog builds up
				start := time.Now()
				if name == "Probe" {
					check.Must(mpi.Probe[int](t.Context(), c, 0, 1))
				}
				check.Must(mpi.Recv(t.Context(), c, last, 0, 1))
				t.Logf("%s returned after %v", name, time.Since(start))
				got := make([]int, backlog)
				for i := range got {
					check.Must(mpi.Recv(t.Context(), c, got[i:i+1], 0, 0))
				}
				check.Equal(t, "the messages before "+name, got, values)
			}
			check.OK(t, c.Barrier())
		}
	})
}

// Weft pins a buffer only after the call that has given it to MPI. That is safe if the buffer cannot move in between.
// A goroutine's stack does move when it grows, so this holds only while local arrays escape to the heap.
func TestLocalBufferStaysPutWhileItsStackMoves(t *testing.T) {
	mpitest.Run(t, 1, func(t *testing.T, c *mpi.Comm) {
		check.Go(t, 8, func(tag int) error {
			var in [64]int
			out := [64]int{0: tag + 1, 63: tag + 2}
			r := check.Must(mpi.Irecv(c, in[:], 0, tag))
			growStack(200)
			runtime.GC()
			err := mpi.WaitAll(t.Context(), check.Must(mpi.Issend(c, out[:], 0, tag)), r)
			check.Equal(t, "the message", in, out)
			return err
		})()
	})
}

//go:noinline
func growStack(depth int) byte {
	var frame [1024]byte
	if frame[depth] = 1; depth > 0 {
		frame[0] = growStack(depth - 1)
	}
	return frame[depth/2]
}
