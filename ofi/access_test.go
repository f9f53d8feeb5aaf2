package ofi_test

import (
	"encoding/binary"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/ofi"
)

func TestRemoteReadsAndWritesInEveryMode(t *testing.T) {
	everyMode(t, func(s *side, mode ofi.Option) {
		const long = 5<<20 + 3
		e, peer := s.endpoint(mode, ofi.Need(ofi.RMA))
		constant, written := payload(1, long+100)[7:], make([]byte, long+100)[3:]
		regions := []*ofi.Region{check.Must(e.Register(constant, ofi.Readable)), check.Must(e.Register(written, ofi.Writable))}
		keys := swap(s, []ofi.Key{regions[0].Key(), regions[1].Key()})
		if _, byAddress := strict(s.provider); byAddress && mode != nil {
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
			err := e.Write(s.ctx, peer, key, 0, payload(1, len(mem)))
			if s.provider != "shm" || major() == 1 { // libfabric 2.6's reports success
				check.Is(s, err, ofi.ErrPeerLost, "Write")
			}
		}
		s.meet()
		check.Equal(s, "memory", mem, make([]byte, len(mem)))
		_ = e.Close() // the connection may have gone
	})
}

func TestAtomicsFromManyGoroutines(t *testing.T) {
	everyMode(t, func(s *side, mode ofi.Option) {
		const goroutines, each, floats = 4, 25, 20000
		if s.provider == "udp" && major() == 1 || s.provider == "ucx" { // the one's hang, and the other has none
			check.Is(s, check.Err(ofi.Open(ofi.UseProvider(s.provider), ofi.Need(ofi.Atomics))), errors.ErrUnsupported, "atomics", `"tcp;ofi_rxm"`)
			return
		}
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
