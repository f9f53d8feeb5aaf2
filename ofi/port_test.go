package ofi_test

import (
	"context"
	"errors"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/ofi"
)

func TestPortCarriesEverySizeBothWays(t *testing.T) {
	everyMode(t, func(s *side, mode ofi.Option) {
		p, peer := s.port(mode)
		lengths := []int{0, 1, 3<<20 + 5}
		for limit := 1 << 12; limit <= 1<<20; limit *= 2 { // every eager limit and chunk size is among these
			lengths = append(lengths, limit-33, limit-32, limit-31, limit, limit+1)
		}
		for tag, n := range lengths {
			sent, got := check.Must(p.Isend(peer, uint64(tag), payload(n, n))), make([]byte, n+1)
			status := check.Must(p.Recv(s.ctx, ofi.AnyPeer, ofi.AnyTag, got))
			check.Equal(s, "message", []any{status, got}, []any{ofi.Status{Peer: peer, Tag: uint64(tag), Len: n}, append(payload(n, n), 0)})
			check.Must(sent.Wait(s.ctx))
		}
		check.OK(s, p.Close(), p.Close())
		check.Is(s, p.Send(s.ctx, peer, 0, nil), ofi.ErrClosed, "Port.Send")
	})
}

func TestPortIsSharedByGoroutinesDuringCollection(t *testing.T) {
	everyProvider(t, func(s *side) {
		const goroutines, each = 8, 150
		p, peer := s.port()
		length := func(i int) int { return i * i * i % 100000 >> (i % 4 * 4) }
		check.Go(s, 2*goroutines+1, func(g int) (err error) {
			for i := 0; i < each && err == nil; i++ {
				switch tag, want := uint64(g/2), payload(i+g/2, length(i)); {
				case g == 2*goroutines && i < 10:
					runtime.GC()
				case g == 2*goroutines:
				case g%2 == 0:
					err = p.Send(s.ctx, peer, tag, want)
				default:
					got := make([]byte, len(want))
					_, err = p.Recv(s.ctx, peer, tag, got)
					check.Equal(s, "message", got, want)
				}
			}
			return err
		})()
		check.OK(s, p.Close())
	})
}

func TestPortTruncatesProbesAndCancels(t *testing.T) {
	everyProvider(t, func(s *side) {
		const long = 1 << 21
		p, peer := s.port()
		buf := make([]byte, 9)
		check.Is(s, check.Err(p.Recv(brief(s), peer, 1, buf)), context.DeadlineExceeded, "Port.Recv")
		check.Is(s, check.Err(p.Probe(brief(s), ofi.AnyPeer, 1)), context.DeadlineExceeded)
		r := check.Must(p.Irecv(peer, 1, buf))
		check.Is(s, check.Err(r.Wait(brief(s))), context.DeadlineExceeded)
		r.Cancel()
		<-r.Done()
		check.Is(s, check.Err(r.Wait(s.ctx)), context.Canceled)
		check.Is(s, p.Send(brief(s), peer, 1, payload(0, long)), context.DeadlineExceeded)
		s.meet()

		check.Must(p.Isend(peer, 1, payload(1, 20)))
		check.Must(p.Isend(peer, 1, payload(2, long)))
		check.Must(p.Isend(peer, 1, payload(3, 4)))
		runtime.GC() // with the requests and their buffers dropped
		for id, n := range []int{20, long, 4} {
			want := ofi.Status{Peer: peer, Tag: 1, Len: n}
			check.Equal(s, "Probe", check.Must(p.Probe(s.ctx, peer, ofi.AnyTag)), want)
			clear(buf)
			status, err := p.Recv(s.ctx, peer, 1, buf[:8])
			check.Equal(s, "result", []any{status, errors.Is(err, ofi.ErrTruncated)}, []any{want, n > 8})
			check.Equal(s, "buffer", buf, append(payload(id+1, min(n, 8)), make([]byte, 9)...)[:9])
		}
		check.OK(s, p.Close())
	})
}

func TestFirstSendCompletesWhileTheReceiverSleeps(t *testing.T) {
	everyProvider(t, func(s *side) {
		p := check.Must(ofi.OpenPort(ofi.UseProvider(s.provider)))
		long := make([]byte, 2<<20)
		posted := check.Must(p.Irecv(ofi.AnyPeer, 2, long))
		theirs := swap(s, p.Address())
		if s.first { // the other side never adds this one, and is in no call of Weft's
			peer := check.Must(p.AddPeer(theirs))
			check.OK(s, p.Send(s.ctx, peer, 1, []byte("short")), p.Send(s.ctx, peer, 2, payload(2, len(long))), p.Close())
		}
		if s.meet(); !s.first {
			status, done, err := posted.Test()
			check.Equal(s, "the long message", []any{done, err, long}, []any{true, nil, payload(2, len(long))})
			check.Equal(s, "the sender", check.Must(p.PeerAddress(status.Peer)) == theirs, true)
			check.Equal(s, "the short one, after its sender has closed", check.Must(p.Recv(s.ctx, status.Peer, 1, long)).Len, 5)
			check.Is(s, check.Err(p.Recv(s.ctx, status.Peer, 1, long)), ofi.ErrPeerClosed)
			check.Is(s, p.Send(s.ctx, status.Peer, 1, nil), ofi.ErrPeerClosed)
			check.OK(s, p.Close())
		}
	})
}

func TestFloodMeetsBackPressureAndKeepsItsOrder(t *testing.T) {
	everyProvider(t, func(s *side) {
		const window, size, messages = 1 << 20, 872, 20000
		p, peer := s.port(ofi.Window(window))
		sent := 0
		if s.first {
			check.OK(s, p.Send(s.ctx, peer, 0, payload(0, size)))
			for sent = 1; sent < messages && p.Send(brief(s), peer, uint64(sent), payload(sent, size)) == nil; {
				sent++
			}
			check.Equal(s, "the sends stopped within the window", sent > 1 && sent <= window/(size+128), true)
		}
		s.meet()
		for ; sent < messages && s.first; sent++ {
			check.OK(s, p.Send(s.ctx, peer, uint64(sent), payload(sent, size)))
		}
		for i, got := 0, make([]byte, size); i < messages && !s.first; i++ {
			check.Equal(s, "tag", check.Must(p.Recv(s.ctx, peer, ofi.AnyTag, got)).Tag, uint64(i))
			check.Equal(s, "payload", got, payload(i, size))
		}
		check.OK(s, p.Close())
	})
}

func TestTheEndOfABurstLeavesWithoutAnotherCall(t *testing.T) {
	everyProvider(t, func(s *side) {
		p, peer := s.port()
		for range 20 {
			for range 100 {
				if s.first {
					check.OK(s, p.Send(s.ctx, peer, 0, nil))
				} else {
					check.Must(p.Recv(s.ctx, peer, 0, nil))
				}
			}
			s.meet()
		}
		check.OK(s, p.Close())
	})
}

func TestKilledPeerFailsInTimeAndOthersGoOn(t *testing.T) {
	everyProvider(t, func(s *side) {
		const timeout = 800 * time.Millisecond
		p, peer := s.port(ofi.Timeout(timeout))
		e, remote := s.endpoint(ofi.Timeout(timeout), ofi.Need(ofi.RMA))
		key := swap(s, check.Must(e.Register(make([]byte, 8), ofi.Readable)).Key())
		check.OK(s, p.Send(s.ctx, peer, 0, nil), check.Err(p.Recv(s.ctx, peer, 0, nil)), e.Read(s.ctx, remote, key, 0, make([]byte, 8)))
		waiting := []*ofi.Request{
			check.Must(p.Isend(peer, 1, make([]byte, 2<<20))), check.Must(p.Irecv(peer, 2, nil)), check.Must(e.Irecv(remote, nil)),
		}
		if time.Sleep(timeout * 3 / 2); !s.first { // a peer that is only idle is not lost
			s.meet()
			time.Sleep(time.Minute)
		}
		s.meet()
		for _, r := range waiting {
			_, done, err := r.Test()
			check.Equal(s, "ended while the peer lived", []any{done, err}, []any{false, nil})
		}
		s.kill()

		ctx, cancel := context.WithTimeout(s.ctx, 5*timeout)
		defer cancel()
		for _, r := range waiting {
			check.Is(s, check.Err(r.Wait(ctx)), ofi.ErrPeerLost, "peer 0")
		}
		for _, err := range []error{p.Send(ctx, peer, 0, nil), check.Err(p.Probe(ctx, peer, 5)), e.Read(ctx, remote, key, 0, nil)} {
			check.Is(s, err, ofi.ErrPeerLost)
		}
		self, own := check.Must(p.AddPeer(p.Address())), check.Must(e.AddPeer(e.Address()))
		check.OK(s, p.Send(ctx, self, 0, nil), check.Err(p.Recv(ctx, self, 0, nil)))
		check.OK(s, check.Err(e.Isend(own, nil)), check.Err(e.Recv(ctx, own, nil)), e.Close())
		check.Is(s, p.Close(), ofi.ErrPeerLost)

		// What the dead process has left stops nobody, and goes.
		check.OK(s, check.Must(ofi.OpenPort(ofi.UseProvider(s.provider))).Close())
		for _, file := range check.Must(os.ReadDir("/dev/shm")) {
			if s.provider == "shm" && strings.HasPrefix(file.Name(), "weft-ofi-") {
				s.Errorf("%s is left in /dev/shm", file.Name())
			}
		}
	})
}

func TestPeerThatNeverExistedFailsInTime(t *testing.T) {
	everyProvider(t, func(s *side) {
		opts := []ofi.Option{ofi.UseProvider(s.provider), ofi.Timeout(200 * time.Millisecond)}
		gonePort, goneEndpoint := check.Must(ofi.OpenPort(opts...)), check.Must(ofi.OpenEndpoint(opts...))
		p, e := check.Must(ofi.OpenPort(opts...)), check.Must(ofi.OpenEndpoint(opts...))
		check.OK(s, gonePort.Close(), goneEndpoint.Close())
		theirs := swap(s, []ofi.Address{gonePort.Address(), goneEndpoint.Address()})
		check.Is(s, p.Send(s.ctx, check.Must(p.AddPeer(theirs[0])), 0, nil), ofi.ErrPeerLost)
		check.Is(s, check.Err(e.Recv(s.ctx, check.Must(e.AddPeer(theirs[1])), nil)), ofi.ErrPeerLost)
		check.Is(s, p.Close(), ofi.ErrPeerLost)
		check.OK(s, e.Close())
	})
}

func TestShutdownEndsWaitersAndKeepsToItsDeadline(t *testing.T) {
	pair(t, "tcp", func(s *side) {
		p, peer := s.port()
		if s.first {
			waiter := check.Blocks(s, func() error { return check.Err(p.Recv(s.ctx, peer, 0, nil)) })
			prober := check.Blocks(s, func() error { return check.Err(p.Probe(s.ctx, peer, 0)) })
			sender := check.Blocks(s, func() error { return p.Send(s.ctx, peer, 0, make([]byte, 2<<20)) })
			check.Is(s, p.Shutdown(brief(s)), context.DeadlineExceeded, "may not have had all")
			for _, err := range []error{waiter(), prober(), sender(), check.Err(p.AddPeer(p.Address()))} {
				check.Is(s, err, ofi.ErrClosed)
			}
		}
		s.meet()
		_ = p.Shutdown(brief(s)) // the other side has gone without a word
	})
}

func TestWaitersHoldNoThreadsAndLittleCPU(t *testing.T) {
	for _, provider := range providers[:2] {
		t.Run(provider, func(t *testing.T) {
			pair(t, provider, func(s *side) {
				const waiters = 20000
				p, peer := s.port()
				if !s.first {
					s.meet()
					for tag := waiters - 1; tag >= 0; tag-- {
						check.OK(s, p.Send(s.ctx, peer, uint64(tag), payload(tag, 4)))
					}
					check.OK(s, p.Close())
					return
				}
				threads := check.Threads()
				wait := check.Go(s, waiters, func(tag int) error {
					got := make([]byte, 4)
					_, err := p.Recv(s.ctx, peer, uint64(tag), got)
					check.Equal(s, "payload", got, payload(tag, 4))
					return err
				})
				idle := false
				for try := 0; try < 20 && !idle; try++ { // until all have parked
					before := check.CPU()
					time.Sleep(300 * time.Millisecond)
					idle = check.CPU()-before < 30*time.Millisecond
				}
				check.Equal(s, "idle, on a handful of threads", []bool{idle, check.Threads()-threads <= 16}, []bool{true, true})
				s.meet()
				wait()
				check.OK(s, p.Close())
			})
		})
	}
}

func TestMessagesDoNotAllocate(t *testing.T) {
	pair(t, "tcp", func(s *side) {
		p, peer := s.port()
		e, remote := s.endpoint()
		for _, n := range []int{8, 1 << 20} {
			buf := make([]byte, n)
			check.NoAllocs(s, "a round trip", func() {
				for turn := range 2 {
					if s.first == (turn == 0) {
						check.Must(0, p.Send(s.ctx, peer, 0, buf))
						check.Must(0, e.Send(s.ctx, remote, buf[:8]))
					} else {
						check.Must(p.Recv(s.ctx, peer, 0, buf))
						check.Must(e.Recv(s.ctx, remote, buf[:8]))
					}
				}
			})
		}
		check.OK(s, p.Close(), e.Close())
	})
}
