package mpi_test

import (
	"context"
	"runtime"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
)

// Holding MPI's mutex keeps Go from polling, as goroutines that compute on every processor do.
func TestLongReceivesAdvanceWhileGoDoesNotPoll(t *testing.T) {
	const n = 1 << 17
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
		if c.Rank() == 1 {
			check.OK(t, c.Barrier())
			time.Sleep(20 * time.Millisecond) // so that the receiver has stopped polling
			var sends []*mpi.Request
			for i, m := range []struct{ length, tag int }{{n, 0}, {n + 1, 1}, {n, 0}, {n, 2}} {
				sends = append(sends, check.Must(mpi.Isend(c, check.Sequence[int](i, m.length), 0, m.tag)))
			}
			check.OK(t, mpi.WaitAll(t.Context(), sends...))
			return
		}
		receive := func(tag int) (*mpi.Request, []int) {
			buf := make([]int, n)
			return check.Must(mpi.Irecv(c, buf, 1, tag)), buf
		}
		wait := func(r *mpi.Request) error { return check.Err(r.Wait(t.Context())) }
		for range 3 { // These show that the program neglects its transfers, and take no message once they are cancelled.
			r, _ := receive(2)
			libmpi.Mutex.Lock()
			time.Sleep(5 * time.Millisecond)
			libmpi.Mutex.Unlock()
			check.OK(t, r.Cancel())
			check.Is(t, wait(r), context.Canceled)
		}
		check.OK(t, c.Barrier())
		short, _ := receive(1)
		first, inFirst := receive(0)
		second, inSecond := receive(0)
		libmpi.Mutex.Lock()
		for end := time.Now().Add(10 * time.Second); peek(inFirst) == 0 && time.Now().Before(end); {
			time.Sleep(time.Millisecond)
		}
		check.Equal(t, "the end of the first message, before any poll", peek(inFirst), n-1)
		libmpi.Mutex.Unlock()

		last, inLast := receive(2)
		check.Is(t, wait(short), mpi.ErrTruncated)
		check.OK(t, wait(first), wait(second), wait(last))
		check.Equal(t, "the messages", [][]int{inFirst[n-9:], inSecond[n-9:], inLast[n-9:]},
			[][]int{check.Sequence[int](n-9, 9), check.Sequence[int](n-7, 9), check.Sequence[int](n-6, 9)})
	}, mpitest.Env("WEFT_DIRECT=off")) // only Go reads the rings of direct mode
}

// peek reads the end of a buffer that a request still owns, where the race detector does not see it.
//
//go:norace
//go:noinline
func peek(buf []int) int { return buf[len(buf)-1] }
