package ofi_test

import (
	"context"
	"errors"
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/ofi"
)

// pipe is a connection each way between the two sides.
type pipe struct {
	*side
	net      *ofi.Net
	listener *ofi.Listener
	theirs   ofi.Handle
	out      *ofi.SendConn
	in       *ofi.RecvConn
}

func (s *side) pipe(opts ...ofi.Option) *pipe {
	p := &pipe{side: s, net: check.Must(check.Must(ofi.Devices(ofi.UseProvider(s.provider)))[0].Open(opts...))}
	p.listener = check.Must(p.net.Listen())
	p.theirs = swap(s, p.listener.Handle())
	p.join()
	return p
}

// join has both sides connect before either accepts.
func (p *pipe) join() {
	p.out = check.Must(p.net.Connect(p.ctx, p.theirs))
	p.meet()
	p.in = check.Must(p.listener.Accept(p.ctx))
}

func (p *pipe) finish(r *ofi.Request) error { return check.Err(r.Wait(p.ctx)) }

func everyDevice(t *testing.T, body func(*side)) {
	for _, provider := range mainProviders {
		t.Run(provider, func(t *testing.T) { pair(t, provider, body) })
	}
}

func TestConnectionsCarryGroupsFromAnyKindOfMemory(t *testing.T) {
	everyDevice(t, func(s *side) {
		mode, _ := strict(s.provider)
		for i, opt := range []ofi.Option{nil, mode, ofi.Force(ofi.ForceDevice, 0)} {
			p, sizes := s.pipe(opt), []int{0, 1, 5000, 17_000, 3 << 20}
			memory := make([]byte, len(sizes)*4<<20)
			switch {
			case i == 0:
				check.Is(s, check.Err(p.net.RegisterDevice(memory)), errors.ErrUnsupported, "GPU")
			case i == 2 && s.first: // so both kinds of memory send to the other
				check.Must(p.net.RegisterDevice(memory))
			default:
				whole := check.Must(p.net.Register(memory))
				check.Must(p.net.Register(memory[9:]))
				check.OK(s, whole.Close(), whole.Close())
			}
			var parts []ofi.Part
			var sends []*ofi.Request
			for tag := range sizes {
				parts = append(parts, ofi.Part{Buf: memory[tag*4<<20:][:3<<20], Tag: int32(tag)})
				tag = len(sizes) - 1 - tag
				buf := payload(tag, sizes[tag])
				if len(buf) < 1<<20 {
					buf = append(memory[tag*4<<20+3<<20:][:0], buf...)
				}
				sends = append(sends, check.Must(p.out.Isend(int32(tag), buf)))
			}
			runtime.GC()
			check.Equal(s, "sizes", check.Must(p.in.Recv(s.ctx, parts...)), sizes)
			check.OK(s, p.in.Flush(s.ctx, parts...))
			for tag, n := range sizes {
				check.Equal(s, "payload", parts[tag].Buf[:n], payload(tag, n))
				check.OK(s, p.finish(sends[tag]))
			}
			s.meet()
			check.OK(s, p.net.Close(), p.in.Close(), p.listener.Close(), p.out.Close())
		}
	})
}

func TestSendsWaitForTheOldestGroupAndContextsLoseNothing(t *testing.T) {
	everyDevice(t, func(s *side) {
		p, a, b := s.pipe(), make([]byte, 4), make([]byte, 4)
		check.Is(s, p.out.Send(brief(s), 1, []byte("lost")), context.DeadlineExceeded)
		check.Is(s, check.Err(p.listener.Accept(brief(s))), context.DeadlineExceeded)
		s.meet()
		sizes, err := p.in.Recv(brief(s), ofi.Part{Buf: a, Tag: 1})
		check.Is(s, err, context.DeadlineExceeded)
		check.Equal(s, "sizes", sizes, []int{-1})
		s.meet()

		oldest, next := check.Must(p.in.Irecv(ofi.Part{Buf: a, Tag: 1}, ofi.Part{Buf: a, Tag: 2})), check.Must(p.in.Irecv(ofi.Part{Buf: b, Tag: 3}))
		later := check.Blocks(s, func() error { return p.out.Send(s.ctx, 3, []byte("3")) })
		check.OK(s, p.out.Send(s.ctx, 2, []byte("22")))
		s.meet()
		oldest.Cancel()
		check.Is(s, p.finish(oldest), context.Canceled)
		check.OK(s, later(), p.finish(next))
		check.Equal(s, "results", []any{oldest.Sizes(), next.Sizes(), string(a[:2]), string(b[:1])}, []any{[]int{-1, 2}, []int{1}, "22", "3"})

		short := check.Must(p.in.Irecv(ofi.Part{Buf: a}))
		check.Is(s, p.out.Send(s.ctx, 0, []byte("too long")), ofi.ErrTruncated, "larger than its receive")
		check.Is(s, p.finish(short), ofi.ErrTruncated)
		check.Equal(s, "the buffer", string(a[:2]), "22")
		check.Is(s, check.Err(p.in.Recv(s.ctx)), ofi.ErrInvalid, "from 1 to 8")
		check.Is(s, (*ofi.SendConn)(nil).Send(s.ctx, 0, nil), ofi.ErrInvalid)
		s.meet()
		check.OK(s, p.net.Close())
	})
}

func TestClosingEitherEndEndsTheOther(t *testing.T) {
	everyDevice(t, func(s *side) {
		p := s.pipe()
		waiting := []*ofi.Request{check.Must(p.out.Isend(1, nil)), check.Must(p.in.Irecv(ofi.Part{Tag: 2}))}
		want := ofi.ErrPeerClosed
		if s.meet(); s.first {
			want = ofi.ErrClosed
			check.OK(s, p.in.Close(), p.out.Close(), p.out.Close())
		}
		for _, err := range []error{p.finish(waiting[0]), p.finish(waiting[1]), p.out.Send(s.ctx, 0, nil), check.Err(p.in.Recv(s.ctx, ofi.Part{}))} {
			check.Is(s, err, want)
		}

		// Messages that cross a receiver's closing must not use up the peer's credit.
		for range 12 {
			p.join()
			for range 16 {
				check.Must(p.in.Irecv(ofi.Part{Buf: make([]byte, 4000)}, ofi.Part{Buf: make([]byte, 4000)}))
			}
			check.OK(s, p.in.Close())
			for range 32 {
				check.Must(p.out.Isend(0, make([]byte, 4000)))
			}
			check.Is(s, p.out.Send(s.ctx, 1, nil), ofi.ErrPeerClosed)
			check.OK(s, p.out.Close())
		}

		unaccepted := check.Must(p.net.Connect(s.ctx, p.theirs))
		s.meet()
		check.OK(s, p.listener.Close())
		check.Is(s, unaccepted.Send(s.ctx, 0, nil), ofi.ErrPeerClosed)
		check.Is(s, check.Err(p.listener.Accept(s.ctx)), ofi.ErrClosed)
		check.Is(s, check.Err(p.net.Connect(s.ctx, p.theirs)), ofi.ErrPeerClosed, "stale")
		for i := range layout.One(&p.theirs) {
			damaged := p.theirs
			layout.One(&damaged)[i] ^= 16
			check.Is(s, check.Err(p.net.Connect(s.ctx, damaged)), ofi.ErrInvalid, "damaged")
		}
		s.meet()
		check.OK(s, p.net.Close())
		check.Is(s, check.Err(p.net.Listen()), ofi.ErrClosed)
	})
}

func TestAThousandConnectionsLeaveNothing(t *testing.T) {
	pair(t, mainProviders[len(mainProviders)-1], func(s *side) {
		p := s.pipe()
		usage := func() [2]int { return [2]int{len(check.Must(os.ReadDir("/proc/self/fd"))), check.Heap()} }
		var before [2]int
		for i := range 1050 {
			if i == 50 {
				before = usage()
			}
			out, in := check.Must(p.net.Connect(s.ctx, p.theirs)), check.Must(p.listener.Accept(s.ctx))
			memory, r := check.Must(p.net.Register(make([]byte, 1<<12))), check.Must(in.Irecv(ofi.Part{}))
			check.OK(s, out.Send(s.ctx, 0, nil), p.finish(r), memory.Close(), in.Close(), out.Close())
		}
		if after := usage(); after[0] != before[0] || after[1] > before[1]+32<<10 {
			s.Errorf("descriptors and heap have gone from %v to %v", before, after)
		}
		check.OK(s, p.net.Close())
	})
}

func TestAKilledPeerEndsItsConnections(t *testing.T) {
	everyDevice(t, func(s *side) {
		p := s.pipe(ofi.Timeout(400 * time.Millisecond))
		waiting := []*ofi.Request{check.Must(p.out.Isend(1, nil)), check.Must(p.in.Irecv(ofi.Part{Tag: 2}))}
		if s.meet(); !s.first {
			time.Sleep(time.Minute)
		}
		time.Sleep(20 * time.Millisecond)
		s.kill()
		for _, err := range []error{p.finish(waiting[0]), p.finish(waiting[1]), check.Err(p.net.Connect(s.ctx, p.theirs))} {
			check.Is(s, err, ofi.ErrPeerLost)
		}
		check.Is(s, p.net.Close(), ofi.ErrPeerLost)
	})
}
