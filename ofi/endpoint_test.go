package ofi_test

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/ofi"
)

func TestEndpointMessagesMatchInOrder(t *testing.T) {
	everyMode(t, func(s *side, mode ofi.Option) {
		e, peer := s.endpoint(mode)
		lengths := []int{0, 1, 300, 5000, 20000, 1 << 16, min(1<<20+3, int(min(e.Provider().MaxMessage, 1<<30))), 2}
		var sends []*ofi.Request
		for id, n := range lengths {
			sends = append(sends, check.Must(e.IsendTagged(peer, uint64(id), payload(id, n))), check.Must(e.Isend(peer, payload(-id, n))))
		}
		for id, n := range slices.Backward(lengths) {
			got, tag := make([]byte, n+1), []uint64{ofi.AnyTag, uint64(id)}[min(id, 1)]
			status := check.Must(e.RecvTagged(s.ctx, peer, tag, got))
			check.Equal(s, "tagged", []any{status, got}, []any{ofi.Status{Peer: peer, Tag: uint64(id), Len: n}, append(payload(id, n), 0)})
		}
		for id, n := range lengths {
			got := make([]byte, n+1)
			status := check.Must(e.Recv(s.ctx, ofi.AnyPeer, got))
			check.Equal(s, "plain", []any{status, got}, []any{ofi.Status{Peer: peer, Len: n}, append(payload(-id, n), 0)})
		}
		for _, r := range sends {
			check.Must(r.Wait(s.ctx))
		}
		s.meet()
		check.OK(s, e.Close(), e.Close())
	})
}

func TestEndpointTruncatesAndCancels(t *testing.T) {
	everyProvider(t, func(s *side) {
		e, peer := s.endpoint()
		buf := make([]byte, 9)
		check.Is(s, check.Err(e.Recv(brief(s), peer, buf)), context.DeadlineExceeded, "Endpoint.Recv")
		r := check.Must(e.IrecvTagged(ofi.AnyPeer, ofi.AnyTag, buf))
		r.Cancel()
		check.Is(s, check.Err(r.Wait(s.ctx)), context.Canceled)
		s.meet()
		for _, n := range []int{20, 1 << 20} {
			check.Must(e.IsendTagged(peer, 1, payload(1, n)))
			check.Must(e.IsendTagged(peer, 1, payload(2, 8)))
			check.Is(s, check.Err(e.RecvTagged(s.ctx, peer, 1, buf[:8])), ofi.ErrTruncated)
			check.Must(e.RecvTagged(s.ctx, peer, 1, buf[:8]))
			check.Equal(s, "the next message", buf, append(payload(2, 8), 0))
		}
		s.meet()
		waiter := check.Blocks(s, func() error { return check.Err(e.Recv(s.ctx, peer, buf)) })
		check.OK(s, e.Close())
		check.Is(s, waiter(), ofi.ErrClosed)
	})
}

// This fills every queue of the provider's, and the sender closes straight away.
func TestEndpointHidesFullQueuesAndCloseLosesNothing(t *testing.T) {
	everyProvider(t, func(s *side) {
		const messages = 5000
		e, peer := s.endpoint()
		var requests []*ofi.Request
		got := make([]byte, 8*messages)
		for i := range messages {
			if s.first {
				requests = append(requests, check.Must(e.Isend(peer, payload(i, 8))))
			} else {
				requests = append(requests, check.Must(e.Irecv(peer, got[8*i:][:8])))
			}
		}
		for i, r := range requests {
			if check.Must(r.Wait(s.ctx)); !s.first {
				check.Equal(s, "message", got[8*i:][:8], payload(i, 8))
			}
		}
		check.OK(s, e.Close())
	})
}

func TestRemoteReadsAndWritesInEveryMode(t *testing.T) {
	everyMode(t, func(s *side, mode ofi.Option) {
		const long = 5<<20 + 3
		e, peer := s.endpoint(mode, ofi.Need(ofi.RMA))
		constant, written := payload(1, long+100)[7:], make([]byte, long+100)[3:]
		regions := []*ofi.Region{check.Must(e.Register(constant, ofi.Readable)), check.Must(e.Register(written, ofi.Writable))}
		keys := swap(s, []ofi.Key{regions[0].Key(), regions[1].Key()})
		if mode != nil {
			check.Equal(s, "regions are named by address", keys[0].Base() != 0, true)
		}
		if s.first { // while the other side is in no call of Weft's
			got := make([]byte, long)
			check.OK(s, e.Read(s.ctx, peer, keys[0], 11, got), e.Write(s.ctx, peer, keys[1], 13, payload(2, long)), e.Write(s.ctx, peer, keys[1], 0, nil))
			check.Equal(s, "read", got, constant[11:][:long])
			read, write := check.Must(e.Iread(peer, keys[0], keys[0].Len()-1, got[:1])), check.Must(e.Iwrite(peer, keys[1], 1, []byte{9}))
			check.OK(s, check.Err(read.Wait(s.ctx)), check.Err(write.Wait(s.ctx)))
			check.Equal(s, "the last byte", got[0], constant[len(constant)-1])

			check.Is(s, e.Read(s.ctx, peer, keys[0], keys[0].Len(), got[:1]), ofi.ErrBounds)
			check.Is(s, e.Read(s.ctx, peer, keys[0], -1, nil), ofi.ErrBounds)
			check.Is(s, e.Write(s.ctx, peer, keys[0], 0, nil), ofi.ErrInvalid, "not Writable")
			check.Is(s, e.Read(s.ctx, peer, regions[0].Key(), 0, nil), ofi.ErrInvalid, "not of one of this peer's")
		}
		if s.meet(); !s.first {
			check.Equal(s, "written", written, slices.Concat([]byte{0, 9}, make([]byte, 11), payload(2, long), make([]byte, 84)))
		}
		check.OK(s, regions[0].Close(), regions[0].Close(), e.Close(), regions[1].Close())
	})
}

func TestWriteToAClosedRegionFailsAndChangesNothing(t *testing.T) {
	everyProvider(t, func(s *side) {
		e, peer := s.endpoint(ofi.Need(ofi.RMA), ofi.Timeout(300*time.Millisecond))
		mem := make([]byte, 1<<16)
		region := check.Must(e.Register(mem, ofi.Writable))
		check.OK(s, region.Close())
		if key := swap(s, region.Key()); s.first {
			check.Is(s, e.Write(s.ctx, peer, key, 0, payload(1, len(mem))), nil, "Endpoint.Write")
		}
		s.meet()
		check.Equal(s, "memory", mem, make([]byte, len(mem)))
		check.OK(s, e.Close())
	})
}

func TestAtomicsFromManyGoroutines(t *testing.T) {
	everyMode(t, func(s *side, mode ofi.Option) {
		const goroutines, each, floats = 4, 25, 20000
		e, peer := s.endpoint(mode, ofi.Need(ofi.Atomics))
		mem := make([]byte, 32+4*floats)
		key := swap(s, check.Must(e.Register(mem, ofi.Readable|ofi.Writable)).Key())
		olds := make([]int64, goroutines*each)
		check.Go(s, goroutines, func(g int) error {
			for i := range each {
				olds[g*each+i] = check.Must(ofi.Fetch(s.ctx, e, peer, key, 0, ofi.Sum, int64(1)))
				for guess, old := uint32(1), uint32(0); guess != old; {
					guess = old
					old = check.Must(ofi.CompareAndSwap(s.ctx, e, peer, key, 12, guess, guess+2))
				}
			}
			return ofi.Accumulate(s.ctx, e, peer, key, 32, ofi.Sum, slices.Repeat([]float32{0.5}, floats))
		})()
		check.Equal(s, "old values", slices.Sorted(slices.Values(olds)), check.Sequence[int64](0, len(olds)))
		want := int16(0)
		for op, step := range [][2]int16{{6, 6}, {-2, -12}, {-20, -20}, {5, 5}, {6, 4}, {3, 7}, {1, 6}, {9, 9}, {1, 9}, {0, 9}} {
			check.Equal(s, "before an operation", check.Must(ofi.Fetch(s.ctx, e, peer, key, 18, ofi.Op(op%9), step[0])), want)
			want = step[1]
		}
		check.Is(s, check.Err(ofi.Fetch(s.ctx, e, peer, key, 4, ofi.Sum, 1)), ofi.ErrInvalid, "multiple of 8")
		check.Is(s, check.Err(ofi.Fetch(s.ctx, e, peer, key, 0, ofi.BitOr, 1.0)), ofi.ErrInvalid, "float64")
		check.Is(s, ofi.Accumulate(s.ctx, e, peer, key, 36, ofi.Sum, make([]float32, floats)), ofi.ErrBounds)
		check.Is(s, e.Read(s.ctx, peer, key, 0, nil), errors.ErrUnsupported, "no rma", "Need", "tcp")
		s.meet()
		check.Equal(s, "swapped", binary.NativeEndian.Uint32(mem[12:]), 2*goroutines*each)
		check.Equal(s, "accumulated", mem[32:], check.Must(binary.Append(nil, binary.NativeEndian, slices.Repeat([]float32{goroutines / 2}, floats))))
		check.OK(s, e.Close())
	})
}
