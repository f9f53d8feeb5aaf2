package mpi_test

import (
	"context"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
)

func TestSynchronousSendWaitsForItsReceive(t *testing.T) {
	bothMatchers(t, 2, func(t *testing.T, c *mpi.Comm) {
		buf := []int{c.Rank() + 7}
		if c.Rank() == 1 {
			check.OK(t, c.Barrier())
			for range 3 {
				buf[0] = 0
				check.Must(mpi.Recv(t.Context(), c, buf, 0, 0))
				check.Equal(t, "payload", buf[0], 7)
			}
			return
		}
		once, again := check.Must(mpi.Issend(c, buf, 1, 0)), check.Must(check.Must(mpi.SsendInit(c, buf, mpi.View{}, 1, 0)).Start())
		blocked := check.Blocks(t, func() error { return mpi.Ssend(c, buf, 1, 0) })
		check.Equal(t, "sends that have completed", check.Must(mpi.TestSome([]*mpi.Request{once, again})), nil)
		check.OK(t, c.Barrier(), blocked(), mpi.WaitAll(t.Context(), once, again))
	})
}

func TestSendrecvShiftsARing(t *testing.T) {
	bothMatchers(t, 3, func(t *testing.T, c *mpi.Comm) {
		ctx, me := t.Context(), c.Rank()
		next, prev := (me+1)%3, (me+2)%3
		for _, n := range []int{0, eager, rendezvous} {
			in := make([]int32, n)
			status := check.Must(mpi.Sendrecv(ctx, c, check.Sequence[int32](me, n), next, 1, in, prev, 1))
			check.Equal(t, "shift", []any{in, status}, []any{check.Sequence[int32](prev, n), mpi.Status{Source: prev, Tag: 1, Count: n}})
		}
		buf, nowhere := []int{1, 2}, mpi.Status{Source: mpi.ProcNull, Tag: mpi.AnyTag}
		check.Equal(t, "Sendrecv with ProcNull", check.Must(mpi.Sendrecv(ctx, c, buf, mpi.ProcNull, 0, buf, mpi.ProcNull, 0)), nowhere)
		check.Equal(t, "Recv from ProcNull", check.Must(mpi.Recv(ctx, c, buf, mpi.ProcNull, 0)), nowhere)
		check.Equal(t, "Probe of ProcNull", check.Must(mpi.Probe[int](ctx, c, mpi.ProcNull, 0)), nowhere)
		check.OK(t, mpi.Send(c, buf, mpi.ProcNull, 0), await(mpi.Irecv(c, buf, mpi.ProcNull, 0)))
		check.Is(t, check.Err(mpi.Sendrecv(ctx, c, buf, me, 2, buf[1:], me, 2)), mpi.ErrInvalid, "overlaps")
		check.Is(t, check.Err(mpi.Sendrecv(ctx, c, buf, me, 2, nil, 3, 2)), mpi.ErrInvalid, "rank 3")
		check.Is(t, check.Err(mpi.Sendrecv(ctx, c, buf, me, 2, []int{0}, me, 2)), mpi.ErrTruncated)

		brief, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
		defer cancel()
		check.Is(t, check.Err(mpi.Sendrecv(brief, c, []int{9}, me, 2, buf, me, 3)), context.DeadlineExceeded)
		check.Must(mpi.Recv(ctx, c, buf, me, 2))
		check.Equal(t, "what was sent all the same, and nothing from the refused calls", buf[0], 9)
	})
}

func TestPersistentOperationsStartAgain(t *testing.T) {
	bothMatchers(t, 2, func(t *testing.T, c *mpi.Comm) {
		peer, buf := 1-c.Rank(), make([]int, 6)
		receive := check.Must(mpi.RecvInit(c, buf, mpi.Strided(1, 3, 1, 2), peer, 0))
		send := check.Must(mpi.SendInit(c, buf, mpi.Strided(0, 3, 1, 2), peer, 0))
		for round := range 5 {
			buf[0], buf[4] = round, c.Rank()
			check.OK(t, mpi.WaitAll(t.Context(), check.Must(mpi.StartAll(receive, send))...))
			check.Equal(t, "buffer", buf, []int{round, round, 0, 0, c.Rank(), peer})
		}
		started, err := mpi.StartAll(receive, receive)
		check.Is(t, err, mpi.ErrInvalid, "RecvInit has not completed")
		check.OK(t, started[0].Cancel())
		check.Is(t, mpi.WaitAll(t.Context(), started...), context.Canceled)
		check.Is(t, check.Err(mpi.SendInit(c, buf, mpi.View{}, 2, 0)), mpi.ErrInvalid, "SendInit", "rank 2")
		check.Is(t, check.Err(mpi.StartAll(nil)), mpi.ErrInvalid, "nil")
	})
}

func TestProbeShowsWhatAReceiveWouldGet(t *testing.T) {
	bothMatchers(t, 2, func(t *testing.T, c *mpi.Comm) {
		ctx := t.Context()
		if c.Rank() == 0 {
			check.OK(t, c.Barrier())
			for n := 1; n <= 3; n++ {
				check.OK(t, mpi.Send(c, make([]int32, n), 1, n/3))
			}
			return
		}
		_, found, err := mpi.Iprobe[int32](c, mpi.AnySource, mpi.AnyTag)
		check.Equal(t, "found too early", check.Must(found, err), false)
		brief, cancel := context.WithTimeout(ctx, time.Millisecond)
		defer cancel()
		check.Is(t, check.Err(mpi.Probe[int32](brief, c, 0, 0)), context.DeadlineExceeded, "Probe")

		var first []int32
		owed := check.Must(mpi.IrecvAppend(c, &first, 0, 0))
		check.OK(t, c.Barrier())
		check.Equal(t, "past the message that is owed", check.Must(mpi.Probe[int32](ctx, c, 0, mpi.AnyTag)), mpi.Status{Count: 2})
		check.Equal(t, "by tag", check.Must(mpi.Probe[byte](ctx, c, mpi.AnySource, 1)), mpi.Status{Tag: 1, Count: 12})
		status, found, err := mpi.Iprobe[int64](c, 0, 0)
		check.Equal(t, "Iprobe", []any{status, found, err}, []any{mpi.Status{Count: 1}, true, nil})
		check.Is(t, check.Err(mpi.Probe[int64](ctx, c, 0, 1)), mpi.ErrType, "12 bytes")
		check.Is(t, check.Err(mpi.Probe[int](ctx, c, 2, 0)), mpi.ErrInvalid, "rank 2")
		check.Equal(t, "the owed message", check.Must(owed.Wait(ctx)).Count, 1)
		for n := 2; n <= 3; n++ {
			check.Equal(t, "count", check.Must(mpi.Recv(ctx, c, make([]int32, 3), 0, mpi.AnyTag)).Count, n)
		}

		self := check.Must(mpi.Self().Dup())
		waiting := check.Blocks(t, func() error { return check.Err(mpi.Probe[int](ctx, self, 0, 0)) })
		check.OK(t, self.Close())
		check.Is(t, waiting(), mpi.ErrClosed)
	})
}

func TestReceiveOfUnknownLengthWorksInSelect(t *testing.T) {
	bothMatchers(t, 2, func(t *testing.T, c *mpi.Comm) {
		if c.Rank() == 0 {
			check.OK(t, c.Barrier(), mpi.Send(c, check.Sequence[int32](1, rendezvous), 1, 0), mpi.Send(c, []int32{-1}, 1, 0))
			return
		}
		dropped, long, short := []int32{5}, []int32{0}, []int32{0}
		cancelled := check.Must(mpi.IrecvAppend(c, &dropped, 0, 0))
		older, newer := check.Must(mpi.IrecvAppend(c, &long, mpi.AnySource, 0)), check.Must(mpi.Irecv(c, short, 0, 0))
		select {
		case <-older.Done():
			t.Error("done before the message was sent")
		case <-time.After(10 * time.Millisecond):
		}
		check.OK(t, cancelled.Cancel(), c.Barrier())
		<-older.Done()
		<-newer.Done()
		check.Equal(t, "messages", [][]int32{dropped, long, short}, [][]int32{{5}, check.Sequence[int32](0, rendezvous+1), {-1}})
		check.Is(t, check.Err(mpi.IrecvAppend[int](c, nil, 0, 0)), mpi.ErrInvalid, "nil")
	})
}

func TestWaitingForAllAnyAndSome(t *testing.T) {
	mpitest.Run(t, 1, func(t *testing.T, c *mpi.Comm) {
		ctx, list := t.Context(), make([]*mpi.Request, 6)
		for tag := range 5 {
			list[tag] = check.Must(mpi.Irecv(c, []int{0}, 0, tag))
		}
		all := append([]*mpi.Request{}, list...)
		send := func(tag, n int) { check.Must(mpi.Isend(c, make([]int, n), 0, tag)) }
		result := func(index int, s mpi.Status, err error) mpi.Completion {
			return mpi.Completion{Index: index, Status: s, Err: err}
		}
		got := func(tag int) mpi.Completion {
			return mpi.Completion{Index: tag, Status: mpi.Status{Tag: tag, Count: 1}}
		}
		none := mpi.Completion{Index: mpi.Undefined}

		check.Equal(t, "TestAny too early", result(mpi.TestAny(list)), none)
		check.Equal(t, "TestAll too early", check.Must(mpi.TestAll(list...)), false)
		brief, cancel := context.WithTimeout(ctx, time.Millisecond)
		defer cancel()
		check.Is(t, result(mpi.WaitAny(brief, list)).Err, context.DeadlineExceeded, "WaitAny")
		check.Is(t, mpi.WaitAll(brief, list...), context.DeadlineExceeded)

		time.AfterFunc(10*time.Millisecond, func() { send(3, 1) })
		check.Equal(t, "WaitAny", result(mpi.WaitAny(ctx, list)), got(3))
		send(2, 1)
		send(0, 1)
		check.OK(t, mpi.WaitAll(ctx, all[0], all[2]))
		check.Equal(t, "WaitSome", check.Must(mpi.WaitSome(ctx, list)), []mpi.Completion{got(0), got(2)})
		send(1, 2)
		send(4, 1)
		check.Is(t, mpi.WaitAll(ctx, all...), mpi.ErrTruncated, "tag 1")
		done, err := mpi.TestAll(all...)
		check.Is(t, err, mpi.ErrTruncated)
		check.Equal(t, "TestAll", done, true)
		check.Is(t, result(mpi.TestAny(list)).Err, mpi.ErrTruncated)
		check.Equal(t, "TestSome", check.Must(mpi.TestSome(list)), []mpi.Completion{got(4)})
		check.Equal(t, "WaitAny of none", result(mpi.WaitAny(ctx, list)), none)
		check.Equal(t, "WaitSome of none", check.Must(mpi.WaitSome(ctx, nil)), nil)
	})
}
