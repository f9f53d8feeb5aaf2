package mpi_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
)

// partitioned prepares rank 0's send to rank 1, or that rank's receive.
func partitioned(c *mpi.Comm, buf []int32, sent, received, tag int) *mpi.Persistent {
	if c.Rank() == 0 {
		return check.Must(mpi.PsendInit(c, buf, sent, 1, tag))
	}
	return check.Must(mpi.PrecvInit(c, buf, received, 0, tag))
}

// partsByGoroutines has a goroutine for each part on each side.
func partsByGoroutines(t *testing.T, c *mpi.Comm, n, sent, received int) {
	buf := make([]int32, n)
	p := partitioned(c, buf, sent, received, 3)
	for round := range 3 {
		want, r := check.Sequence[int32](round+1, n), check.Must(p.Start())
		parts := pick(c.Rank() == 0, sent, received)
		check.Go(t, parts, func(i int) error {
			from, to := i*n/parts, (i+1)*n/parts
			if c.Rank() == 0 {
				copy(buf[from:to], want[from:to])
				return p.Ready(i)
			}
			err := p.WaitPart(t.Context(), i)
			if to > from {
				check.Equal(t, "the ends of a part", []int32{buf[from], buf[to-1]}, []int32{want[from], want[to-1]})
			}
			return err
		})()
		check.Equal(t, "status", check.Must(r.Wait(t.Context())), mpi.Status{Tag: 3, Count: n})
		check.Equal(t, "message", buf, want)
	}
	check.OK(t, p.Close())
}

func partsArriveEarly(t *testing.T, c *mpi.Comm) {
	for _, n := range []int{1, 20000} {
		buf := check.Sequence[int32](pick(c.Rank() == 0, 1, -6*n), 6*n)
		p := partitioned(c, buf, 3, 2, 0)
		if c.Rank() == 0 { // before the receive has started, and then with no call on this message
			r := check.Must(p.Start())
			check.OK(t, p.Ready(2, 1), c.Barrier(), c.Barrier(), p.Ready(0), await(r, nil))
			continue
		}
		check.OK(t, c.Barrier())
		r := check.Must(p.Start())
		check.OK(t, p.WaitPart(t.Context(), 1))
		check.Equal(t, "the early part", buf[3*n:], check.Sequence[int32](1+3*n, 3*n))
		check.Equal(t, "arrived", []bool{check.Must(p.Arrived(0)), check.Must(p.Arrived(1))}, []bool{false, true})
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		check.Is(t, p.WaitPart(ctx, 0), context.DeadlineExceeded)
		cancel()
		check.OK(t, c.Barrier(), await(r, nil))
		check.Equal(t, "the rest", []any{check.Must(p.Arrived(0)), buf}, []any{true, check.Sequence[int32](1, 6*n)})
	}
}

func partsMatchInOrderOfInit(t *testing.T, c *mpi.Comm) {
	a, b, plain := []int32{0}, []int32{0}, []int32{0}
	first, second := partitioned(c, a, 1, 1, 7), partitioned(c, b, 1, 1, 7)
	if c.Rank() == 0 {
		a[0], b[0] = 1, 2
		requests := check.Must(mpi.StartAll(second, first))
		check.OK(t, second.Ready(0), first.Ready(0), mpi.WaitAll(t.Context(), requests...), mpi.Send(c, []int32{3}, 1, 7))
		return
	}
	ordinary := check.Must(mpi.Irecv(c, plain, mpi.AnySource, mpi.AnyTag))
	check.OK(t, mpi.WaitAll(t.Context(), append(check.Must(mpi.StartAll(first, second)), ordinary)...))
	check.Equal(t, "messages", []int32{a[0], b[0], plain[0]}, []int32{1, 2, 3})
}

func partsMisuse(t *testing.T, c *mpi.Comm) {
	buf := make([]int32, 4)
	check.Is(t, check.Err(mpi.PsendInit(c, buf, 3, 0, 0)), mpi.ErrInvalid, "3 parts")
	check.Is(t, check.Err(mpi.PsendInit(c, buf, 0, 0, 0)), mpi.ErrInvalid, "0 parts")
	check.Is(t, check.Err(mpi.PsendInit(c, buf[:0], 1<<30, 0, 0)), mpi.ErrInvalid, "empty")
	check.Is(t, check.Err(mpi.PsendInit(c, buf, 2, 0, -5)), mpi.ErrInvalid, "tag")
	check.Is(t, check.Err(mpi.PrecvInit(c, buf, 2, mpi.AnySource, 0)), mpi.ErrInvalid, "wildcard")
	check.Is(t, check.Err(mpi.PrecvInit(c, buf, 2, 0, mpi.AnyTag)), mpi.ErrInvalid, "wildcard")

	p := partitioned(c, buf, 2, 2, 9)
	if c.Rank() == 0 {
		check.Is(t, p.Ready(0), mpi.ErrInvalid, "Start has not been called")
		r := check.Must(p.Start())
		check.Is(t, p.Ready(0, 2), mpi.ErrInvalid, "outside 0 to 1")
		check.Is(t, p.Ready(-1), mpi.ErrInvalid, "outside 0 to 1")
		check.Is(t, p.Ready(1, 1), mpi.ErrInvalid, "already")
		check.Is(t, check.Err(p.Arrived(0)), mpi.ErrInvalid, "PsendInit")
		check.Is(t, p.Close(), mpi.ErrInvalid, "has not completed")
		check.OK(t, p.Ready(), p.Ready(0, 1), await(r, nil))
		check.Is(t, p.Ready(0), mpi.ErrInvalid, "already")
	} else {
		check.Is(t, check.Err(p.Arrived(0)), mpi.ErrInvalid, "Start has not been called")
		check.Is(t, p.WaitPart(t.Context(), 0), mpi.ErrInvalid, "Start has not been called")
		r := check.Must(p.Start())
		check.Is(t, p.WaitPart(t.Context(), 2), mpi.ErrInvalid, "outside 0 to 1")
		check.Is(t, p.Ready(0), mpi.ErrInvalid, "PrecvInit")
		check.OK(t, await(r, nil))
	}
	check.OK(t, p.Close())
	check.Is(t, p.Ready(0), mpi.ErrClosed)
}

func TestPartitionedMessages(t *testing.T) {
	body := func(t *testing.T, c *mpi.Comm) {
		t.Run("are filled and read by goroutines", func(t *testing.T) {
			for _, x := range [][3]int{{0, 2, 3}, {8, 8, 8}, {12, 4, 3}, {60000, 3, 8}, {40000, 200, 1}} {
				partsByGoroutines(t, c, x[0], x[1], x[2])
			}
		})
		t.Run("deliver parts early", func(t *testing.T) { partsArriveEarly(t, c) })
		t.Run("match in the order of their making, and no ordinary message", func(t *testing.T) { partsMatchInOrderOfInit(t, c) })
		t.Run("refuse misuse", func(t *testing.T) { partsMisuse(t, c) })
		t.Run("fail on both sides if the lengths differ", func(t *testing.T) {
			p := partitioned(c, make([]int32, 4+c.Rank()), 1, 1, 0)
			for range 2 {
				check.Is(t, await(p.Start()), mpi.ErrMismatch, "16", "20")
			}
		})
		t.Run("go to the rank itself, to nowhere, and between groups", func(t *testing.T) {
			inter := check.Must(check.Must(c.Split(c.Rank(), 0)).Intercomm(0, c, 1-c.Rank(), 0))
			for _, x := range []struct {
				c          *mpi.Comm
				peer, want int
			}{{c, c.Rank(), c.Rank()}, {mpi.Self(), 0, c.Rank()}, {c, mpi.ProcNull, -1}, {inter, 0, 1 - c.Rank()}} {
				got := []int{-1}
				send := check.Must(mpi.PsendInit(x.c, []int{c.Rank()}, 1, x.peer, 0))
				receive := check.Must(mpi.PrecvInit(x.c, got, 1, x.peer, 0))
				requests := check.Must(mpi.StartAll(send, receive))
				check.OK(t, send.Ready(0), receive.WaitPart(t.Context(), 0), mpi.WaitAll(t.Context(), requests...))
				check.Equal(t, "message", got[0], x.want)
			}
		})
	}
	mpitest.Run(t, 2, body)
	mpitest.Run(t, 2, body, mpitest.Env("WEFT_DIRECT=on", "WEFT_CHECK=on"))
}

func TestPartitionedMessagesOnASharedCommunicatorAreTheLibrarys(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		c := throughMPI(check.Must(world.Dup()))
		if strings.HasPrefix(check.Must(mpi.About()).Library, "Open MPI v4.") {
			check.Is(t, check.Err(mpi.PsendInit(c, []int{0}, 1, 0, 0)), errors.ErrUnsupported, "Open MPI 5.0")
			return
		}
		for _, x := range [][3]int{{0, 2, 2}, {8, 8, 8}, {12, 4, 2}, {12, 4, 3}, {60000, 3, 6}, {60000, 3, 8}} {
			partsByGoroutines(t, c, x[0], x[1], x[2])
		}
		partsMatchInOrderOfInit(t, c)
		partsMisuse(t, c)
	})
}
