package channel_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/channel"
	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/internal/fault"
)

var errNotReceived = errors.New("the receiver was ready, and TryRecv had nothing")

// recvBySelect is Recv through Ready, for a receiver that no other goroutine uses.
func recvBySelect(ctx context.Context, r *channel.Receiver, buf []byte) ([]byte, int, error) {
	select {
	case <-r.Ready():
	case <-ctx.Done():
		return buf, fault.None, ctx.Err()
	}
	msg, from, ok, err := r.TryRecv(buf)
	if !ok && err == nil {
		err = errNotReceived
	}
	return msg, from, err
}

// try returns what TryRecv has once a channel from Ready has been closed, as "rank:text".
func (j *job) try(r *channel.Receiver, ready <-chan struct{}) (string, error) {
	j.Helper()
	select {
	case <-ready:
	case <-time.After(20 * time.Second):
		j.Fatal("the select was not woken")
	}
	msg, from, ok, err := r.TryRecv(nil)
	check.Equal(j, "TryRecv has received", ok, err == nil)
	return fmt.Sprint(from, ":", string(msg)), err
}

// unready returns a channel from Ready, having checked that it stays open and that TryRecv has nothing.
func (j *job) unready(r *channel.Receiver) <-chan struct{} {
	j.Helper()
	ready := r.Ready()
	select {
	case <-ready:
		j.Error("the receiver is ready with nothing to receive")
	case <-time.After(5 * time.Millisecond):
	}
	msg, _, ok, err := r.TryRecv([]byte("kept"))
	check.Equal(j, "TryRecv with nothing to receive", []any{string(msg), ok, err}, []any{"kept", false, nil})
	return ready
}

func TestReadyWakesOnlyForAMessageOrTheEnd(t *testing.T) {
	everyRoute(t, func(t *testing.T, j *job) {
		for from := range 2 {
			r := j.receiver(from, 0, 1)
			ready := j.unready(r)
			s := j.sender(from, 0, 1)
			check.Equal(t, "selects share a channel, which opening a sender leaves open", j.unready(r) == ready, true)
			check.OK(t, s.Send(t.Context(), []byte("one")))
			check.Equal(t, "the message", check.Must(j.try(r, ready)), fmt.Sprint(from, ":one"))
			ready = j.unready(r)
			s.Close()
			check.Is(t, check.Err(j.try(r, ready)), io.EOF)
			check.Is(t, check.Err(j.try(r, r.Ready())), io.EOF)
		}
	})
}

func TestReadyWakesForEveryWayToFail(t *testing.T) {
	t.Setenv("WEFT_PEER_TIMEOUT", "200ms")
	j := start(t, 0, 0, 1)
	for i, c := range []struct {
		from  int
		event func(r *channel.Receiver)
		cause error
	}{
		{1, (*channel.Receiver).Close, fault.ErrClosed},
		{1, func(*channel.Receiver) { check.OK(t, j.ranks[1].Close()) }, fault.ErrPeerClosed},
		{2, func(*channel.Receiver) { j.network.Silence(2, true) }, fault.ErrPeerLost},
		{0, func(*channel.Receiver) { check.OK(t, j.ranks[0].Close()) }, fault.ErrClosed},
	} {
		r := j.receiver(c.from, 0, i)
		ready := j.unready(r)
		c.event(r)
		check.Is(t, check.Err(j.try(r, ready)), c.cause)
		check.Is(t, check.Err(j.try(r, r.Ready())), c.cause)
	}
	var none *channel.Receiver
	check.Is(t, check.Err(j.try(none, none.Ready())), fault.ErrInvalid, "nil")
}

func TestReadyWaitsForAllOfALongMessage(t *testing.T) {
	everyRoute(t, func(t *testing.T, j *job) {
		long := check.Sequence[uint8](0, 3<<20)
		r, s := j.receiver(1, 0, 1), j.sender(1, 0, 1)
		ctx := &stalling{Context: t.Context(), stalled: make(chan struct{}), resume: make(chan struct{})}
		sent := check.Go(t, 1, func(int) error { return errors.Join(s.Send(ctx, long), s.Send(t.Context(), []byte("next"))) })
		<-ctx.stalled
		ready := j.unready(r)
		close(ctx.resume)
		sent()
		<-ready
		check.Equal(t, "the quick path's result, behind a long message", r.Quick(make([]byte, 0, 8)), -1)
		check.Equal(t, "the long message is whole", check.Must(j.try(r, ready)) == "1:"+string(long), true)
		check.Equal(t, "the one after it", check.Must(j.try(r, r.Ready())), "1:next")
	})
}

func TestSelectOutlivesARecvThatGivesUp(t *testing.T) {
	everyRoute(t, func(t *testing.T, j *job) {
		r, s := j.receiver(1, 0, 1), j.sender(1, 0, 1)
		ctx, cancel := context.WithCancel(t.Context())
		gaveUp := check.Blocks(t, func() error {
			_, _, err := r.Recv(ctx, nil)
			return err
		})
		ready := j.unready(r)
		cancel()
		check.Is(t, gaveUp(), context.Canceled)
		check.OK(t, s.Send(t.Context(), []byte("late")))
		check.Equal(t, "the message", check.Must(j.try(r, ready)), "1:late")
	})
}

func TestAbandonedSelectsCostNothing(t *testing.T) {
	j := start(t, 0, 0)
	r, s := j.receiver(1, 0, 1), j.sender(1, 0, 1)
	ready := j.unready(r)
	check.NoAllocs(t, "Ready", func() { r.Ready() })
	check.OK(t, s.Send(t.Context(), []byte("one")))
	check.Must(j.next(r))
	<-ready
	check.Equal(t, "the receiver is still parked", s.Parked(), false)
}

func TestSelectFindsWhatItWasNotWokenFor(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("only amd64 has a fence to leave out")
	}
	j := start(t, 0, 0)
	r := j.receiver(1, 0, 1)
	s := j.grown(r, 1)
	ready := r.Ready()
	s.SendUnnoticed([]byte("quiet"))
	check.Equal(t, "the message", check.Must(j.try(r, ready)), "1:quiet")
}

// With a depth of one, a single lost wake-up stops everything.
func TestGoroutinesThatSelectAndReceiveGetEachMessageOnce(t *testing.T) {
	const each = 300
	j, depth := start(t, 0, 0, 1), 1
	in := check.Must(j.ranks[0].NewInbox(bytesLayout, 1, 3))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var want, got [3][]int
	sent := check.Go(t, 3, func(from int) (err error) {
		s := check.Must(j.ranks[from].NewSender(bytesLayout, 0, 1, channel.Limits{Depth: &depth}))
		for n := 0; n < each && err == nil; n++ {
			want[from] = append(want[from], n+n%10/9*40000)
			err = s.Send(ctx, bytes.Repeat([]byte{1}, want[from][n]))
		}
		return errors.Join(err, s.CloseWithError(err))
	})
	var mu sync.Mutex
	var impatient atomic.Int32
	check.Go(t, 4, func(i int) error {
		for {
			msg, from, err := recvBySelect(ctx, in, nil)
			if i == 0 && errors.Is(err, errNotReceived) && impatient.Add(1) < 100 {
				soon, cancel := context.WithTimeout(ctx, rand.N(200*time.Microsecond))
				if msg, from, err = in.Recv(soon, nil); errors.Is(err, context.DeadlineExceeded) {
					err = errNotReceived
				}
				cancel()
			}
			switch {
			case err == nil:
				mu.Lock()
				got[from] = append(got[from], len(msg))
				mu.Unlock()
			case errors.Is(err, io.EOF):
				return nil
			case !errors.Is(err, errNotReceived):
				return err
			}
		}
	})()
	sent()
	for from := range got {
		check.Equal(t, "the lengths", slices.Sorted(slices.Values(got[from])), slices.Sorted(slices.Values(want[from])))
	}
}
