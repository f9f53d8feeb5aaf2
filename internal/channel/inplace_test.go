package channel_test

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/channel"
	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
)

// sendInPlace sends msg with SendFunc.
func sendInPlace(ctx context.Context, s *channel.Sender, msg []byte) error {
	return s.SendFunc(ctx, len(msg), 8, func(room []byte) error {
		copy(room, msg)
		return checkRoom(room)
	})
}

// recvInPlace is Recv by way of RecvFunc.
func recvInPlace(ctx context.Context, r *channel.Receiver, buf []byte) (msg []byte, from int, err error) {
	err = r.RecvFunc(ctx, 8, func(room []byte, rank int) error {
		msg, from = slices.Concat(buf, room), rank
		return checkRoom(room)
	})
	return msg, from, err
}

func checkRoom(room []byte) error {
	if len(room) > 0 && layout.Address(room)%8 != 0 || cap(room) != len(room) {
		return errors.New("a callback's memory is misaligned, or reaches beyond its message")
	}
	return nil
}

// lengths has one for each place where a message may lie: the ring, a chunk, a block and a spare buffer.
var lengths = []int{0, 8, 1000, 20 << 10, 1 << 20, 4<<20 + 8}

func TestReceiverReadsTheMemoryThatItsSenderFilled(t *testing.T) {
	j, buffer := start(t, 0), 1<<20
	s, r := check.Must(j.ranks[0].NewSender(bytesLayout, 0, 1, channel.Limits{Buffer: &buffer})), j.receiver(0, 0, 1)
	for _, n := range []int{256, 256, 1000, 16 << 10, 20 << 10, 100 << 10, 1 << 20} {
		var filled, read [2]uintptr
		for i := range filled { // two at once cannot both be in one spare buffer
			check.OK(t, s.SendFunc(t.Context(), n, 8, func(msg []byte) error { filled[i] = layout.Address(msg); return nil }))
		}
		for i := range read {
			check.OK(t, r.RecvFunc(t.Context(), 8, func(msg []byte, _ int) error { read[i] = layout.Address(msg); return nil }))
		}
		check.Equal(t, "addresses", []any{read, read[0] != read[1]}, []any{filled, true})
	}
}

func TestFailedCallbacksLeaveTheChannelUsable(t *testing.T) {
	errOwn := errors.New("the callback's own")
	failures := []func() error{func() error { return errOwn }, func() error { panic(errOwn) }}
	outcome := func(call func() error) (failure any) {
		defer func() {
			if failure == nil {
				failure = recover()
			}
		}()
		return call()
	}
	everyRoute(t, func(t *testing.T, j *job) {
		s, r := j.sender(1, 0, 1), j.receiver(1, 0, 1)
		for _, n := range lengths {
			for _, fail := range failures {
				for range 10 { // more blocks than the pool has
					got := outcome(func() error {
						return s.SendFunc(t.Context(), n, 8, func(msg []byte) error { copy(msg, "\xff\xff\xff\xff\xff"); return fail() })
					})
					check.Equal(t, "fill's failure is the call's", got == any(errOwn), true)
				}
				want := check.Sequence[uint8](n, n)
				sent := check.Go(t, 1, func(int) error {
					return errors.Join(sendInPlace(t.Context(), s, make([]byte, n)), sendInPlace(t.Context(), s, want))
				})
				got := outcome(func() error { return r.RecvFunc(t.Context(), 8, func([]byte, int) error { return fail() }) })
				check.Equal(t, "use's failure is the call's", got == any(errOwn), true)
				msg, from, err := recvInPlace(t.Context(), r, nil)
				check.Equal(t, "the next message", []any{bytes.Equal(msg, want), from, err}, []any{true, 1, nil})
				sent()
			}
		}
		check.Equal(t, "messages counted", []uint64{s.Stats().Messages, r.Stats().Messages}, []uint64{24, 24})
	})
}

func TestCallbackThatUsesItsOwnEndWaitsUntilItsContextEnds(t *testing.T) {
	j := start(t, 0, 0)
	s, r := j.sender(1, 0, 1), j.receiver(1, 0, 1)
	soon := func() context.Context {
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		t.Cleanup(cancel)
		return ctx
	}
	check.OK(t, s.SendFunc(t.Context(), 0, 1, func([]byte) error {
		check.Equal(t, "TrySend", check.Must(s.TrySend(nil)), false)
		check.Is(t, s.Send(soon(), nil), context.DeadlineExceeded)
		return nil
	}))
	check.Is(t, r.RecvFunc(t.Context(), 1, func([]byte, int) error {
		_, _, err := r.Recv(soon(), nil)
		return err
	}), context.DeadlineExceeded)
}

func TestClosingAMeshWaitsForCallbacks(t *testing.T) {
	for _, n := range []int{1000, 1 << 20} {
		j, want := start(t, 0, 0), check.Sequence[uint8](1, n)
		s, r := j.sender(1, 0, 1), j.receiver(1, 0, 1)
		check.OK(t, sendInPlace(t.Context(), s, want))
		var closed func() error
		check.Is(t, s.SendFunc(t.Context(), n, 8, func(msg []byte) error {
			closed = check.Blocks(t, j.ranks[1].Close)
			clear(msg)
			return nil
		}), fault.ErrClosed)
		check.OK(t, closed())
		check.OK(t, r.RecvFunc(t.Context(), 8, func(msg []byte, _ int) error {
			closed = check.Blocks(t, j.ranks[0].Close)
			check.Equal(t, "the message", msg, want)
			return nil
		}))
		check.OK(t, closed())
	}
}

func TestBlocksOfStalledChannelsHoldUpNoOtherAndComeBack(t *testing.T) {
	j, want := start(t, 0, 0), check.Sequence[uint8](1, 1<<20)
	var closers []func()
	for id := range 8 { // which fill the pool
		s, r := j.sender(1, 0, id), j.receiver(1, 0, id)
		check.OK(t, sendInPlace(t.Context(), s, want))
		closers = append(closers, s.Close, r.Close)
	}
	s, r := j.sender(1, 0, 8), j.receiver(1, 0, 8)
	sent := check.Go(t, 1, func(int) error { return sendInPlace(t.Context(), s, want) })
	msg, _, err := recvInPlace(t.Context(), r, nil)
	check.Equal(t, "the message", []any{bytes.Equal(msg, want), err}, []any{true, nil})
	sent()
	atMost(t, "shared memory", shared(t), 9<<20)
	for _, f := range append(closers, s.Close, r.Close) {
		f()
	}
	eventually(t, "the memory is back", func() bool { return shared(t) < 64<<10 })
}
