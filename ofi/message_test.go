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

func TestEndpointCarriesEverySizeBothWays(t *testing.T) {
	everyMode(t, func(s *side, mode ofi.Option) {
		e, peer := s.endpoint(mode)
		lengths := []int{0, 1, 1247, 1248, 1249, 3<<20 + 5}
		for limit := 1 << 12; limit <= 1<<20; limit *= 2 { // the other eager limits, and the chunk sizes, are among these
			lengths = append(lengths, limit-33, limit-32, limit-31, limit, limit+1)
		}
		for tag, n := range lengths {
			sent, got := check.Must(e.IsendTagged(peer, uint64(tag), payload(n, n))), make([]byte, n+1)
			status := check.Must(e.RecvTagged(s.ctx, ofi.AnyPeer, ofi.AnyTag, got))
			check.Equal(s, "message", []any{status, got}, []any{ofi.Status{Peer: peer, Tag: uint64(tag), Len: n}, append(payload(n, n), 0)})
			check.Must(sent.Wait(s.ctx))
		}
		check.OK(s, e.Close(), e.Close())
		check.Is(s, e.SendTagged(s.ctx, peer, 0, nil), ofi.ErrClosed, "Send")
	})
}

func TestPlainAndTaggedMessagesKeepApart(t *testing.T) {
	pair(t, providers[0], func(s *side) {
		e, peer := s.endpoint()
		early, buf := check.Must(e.IrecvTagged(ofi.AnyPeer, ofi.AnyTag, nil)), make([]byte, 9)
		check.OK(s, e.Send(s.ctx, peer, []byte("plain")), check.Err(e.Isend(peer, nil)), e.SendTagged(s.ctx, peer, 1, nil), e.SendTagged(s.ctx, peer, 0, buf))
		check.Equal(s, "posted", check.Must(early.Wait(s.ctx)), ofi.Status{Peer: peer, Tag: 1})
		check.Equal(s, "tagged", check.Must(e.RecvTagged(s.ctx, peer, ofi.AnyTag, buf)), ofi.Status{Peer: peer, Len: 9})
		check.Equal(s, "Probe", check.Must(e.Probe(s.ctx, peer)), ofi.Status{Peer: peer, Len: 5})
		check.Equal(s, "plain", string(buf[:check.Must(e.Recv(s.ctx, ofi.AnyPeer, buf)).Len]), "plain")
		check.Equal(s, "empty", check.Must(check.Must(e.Irecv(peer, buf)).Wait(s.ctx)), ofi.Status{Peer: peer})
		check.OK(s, e.Close())
	})
}

func TestEndpointIsSharedByGoroutinesDuringCollection(t *testing.T) {
	everyProvider(t, func(s *side) {
		const goroutines, each = 8, 150
		e, peer := s.endpoint()
		length := func(i int) int { return i * i * i % 100000 >> (i % 4 * 4) }
		check.Go(s, 2*goroutines+1, func(g int) (err error) {
			for i := 0; i < each && err == nil; i++ {
				switch tag, want := uint64(g/2), payload(i+g/2, length(i)); {
				case g == 2*goroutines && i < 10:
					runtime.GC()
				case g == 2*goroutines:
				case g%2 == 0:
					err = e.SendTagged(s.ctx, peer, tag, want)
				default:
					got := make([]byte, len(want))
					_, err = e.RecvTagged(s.ctx, peer, tag, got)
					check.Equal(s, "message", got, want)
				}
			}
			return err
		})()
		check.OK(s, e.Close())
	})
}

func TestEndpointTruncatesProbesAndCancels(t *testing.T) {
	everyProvider(t, func(s *side) {
		const long = 1 << 21
		e, peer := s.endpoint()
		buf := make([]byte, 9)
		check.Is(s, check.Err(e.RecvTagged(brief(s), peer, 1, buf)), context.DeadlineExceeded, "Recv")
		check.Is(s, check.Err(e.ProbeTagged(brief(s), ofi.AnyPeer, 1)), context.DeadlineExceeded)
		r := check.Must(e.IrecvTagged(peer, 1, buf))
		check.Is(s, check.Err(r.Wait(brief(s))), context.DeadlineExceeded)
		r.Cancel()
		<-r.Done()
		check.Is(s, check.Err(r.Wait(s.ctx)), context.Canceled)
		check.Is(s, e.SendTagged(brief(s), peer, 1, payload(0, long)), context.DeadlineExceeded)
		s.meet()

		check.Must(e.IsendTagged(peer, 1, payload(1, 20)))
		check.Must(e.IsendTagged(peer, 1, payload(2, long)))
		check.Must(e.IsendTagged(peer, 1, payload(3, 4)))
		runtime.GC() // with the requests and their buffers dropped
		for id, n := range []int{20, long, 4} {
			want := ofi.Status{Peer: peer, Tag: 1, Len: n}
			check.Equal(s, "Probe", check.Must(e.ProbeTagged(s.ctx, peer, ofi.AnyTag)), want)
			clear(buf)
			status, err := e.RecvTagged(s.ctx, peer, 1, buf[:8])
			check.Equal(s, "result", []any{status, errors.Is(err, ofi.ErrTruncated)}, []any{want, n > 8})
			check.Equal(s, "buffer", buf, append(payload(id+1, min(n, 8)), make([]byte, 9)...)[:9])
		}
		check.OK(s, e.Close())
	})
}

func TestFirstSendCompletesWhileTheReceiverSleeps(t *testing.T) {
	everyProvider(t, func(s *side) {
		e := check.Must(ofi.Open(ofi.UseProvider(s.provider)))
		long := make([]byte, 2<<20)
		posted := check.Must(e.IrecvTagged(ofi.AnyPeer, 2, long))
		theirs := swap(s, e.Address())
		if s.first { // the other side never adds this one, and is in no call of Weft's
			peer := check.Must(e.AddPeer(theirs))
			check.OK(s, e.SendTagged(s.ctx, peer, 1, []byte("short")), e.SendTagged(s.ctx, peer, 2, payload(2, len(long))), e.Close())
		}
		if s.meet(); !s.first {
			status, done, err := posted.Test()
			check.Equal(s, "the long message", []any{done, err, long}, []any{true, nil, payload(2, len(long))})
			check.Equal(s, "the sender", check.Must(e.PeerAddress(status.Peer)) == theirs, true)
			check.Equal(s, "the short one, after its sender has closed", check.Must(e.RecvTagged(s.ctx, status.Peer, 1, long)).Len, 5)
			check.Is(s, check.Err(e.RecvTagged(s.ctx, status.Peer, 1, long)), ofi.ErrPeerClosed)
			check.Is(s, e.SendTagged(s.ctx, status.Peer, 1, nil), ofi.ErrPeerClosed)
			check.OK(s, e.Close())
		}
	})
}

func TestFloodMeetsBackPressureAndKeepsItsOrder(t *testing.T) {
	everyProvider(t, func(s *side) {
		const window, size, messages = 1 << 20, 872, 20000
		e, peer := s.endpoint(ofi.Window(window))
		sent := 0
		if s.first {
			check.OK(s, e.SendTagged(s.ctx, peer, 0, payload(0, size)))
			for sent = 1; sent < messages && e.SendTagged(brief(s), peer, uint64(sent), payload(sent, size)) == nil; {
				sent++
			}
			check.Equal(s, "the sends stopped within the window", sent > 1 && sent <= window/(size+128), true)
		}
		s.meet()
		for ; sent < messages && s.first; sent++ {
			check.OK(s, e.SendTagged(s.ctx, peer, uint64(sent), payload(sent, size)))
		}
		for i, got := 0, make([]byte, size); i < messages && !s.first; i++ {
			check.Equal(s, "tag", check.Must(e.RecvTagged(s.ctx, peer, ofi.AnyTag, got)).Tag, uint64(i))
			check.Equal(s, "payload", got, payload(i, size))
		}
		check.OK(s, e.Close())
	})
}

func TestTheEndOfABurstLeavesWithoutAnotherCall(t *testing.T) {
	everyProvider(t, func(s *side) {
		e, peer := s.endpoint()
		for range 20 {
			for range 100 {
				if s.first {
					check.OK(s, e.SendTagged(s.ctx, peer, 0, nil))
				} else {
					check.Must(e.RecvTagged(s.ctx, peer, 0, nil))
				}
			}
			s.meet()
		}
		check.OK(s, e.Close())
	})
}

func TestKilledPeerFailsInTimeAndOthersGoOn(t *testing.T) {
	everyProvider(t, func(s *side) {
		const timeout = 800 * time.Millisecond
		e, peer := s.endpoint(ofi.Timeout(timeout), ofi.Need(ofi.RMA))
		key := swap(s, check.Must(e.Register(make([]byte, 8), ofi.Readable)).Key())
		check.OK(s, e.SendTagged(s.ctx, peer, 0, nil), check.Err(e.RecvTagged(s.ctx, peer, 0, nil)))
		waiting := []*ofi.Request{check.Must(e.IsendTagged(peer, 1, make([]byte, 2<<20))), check.Must(e.IrecvTagged(peer, 2, nil))}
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
		for _, r := range append(waiting, check.Must(e.Iread(peer, key, 0, make([]byte, 8)))) {
			check.Is(s, check.Err(r.Wait(ctx)), ofi.ErrPeerLost, "peer 0")
		}
		for _, err := range []error{e.SendTagged(ctx, peer, 0, nil), check.Err(e.ProbeTagged(ctx, peer, 5)), e.Read(ctx, peer, key, 0, nil)} {
			check.Is(s, err, ofi.ErrPeerLost)
		}
		self := check.Must(e.AddPeer(e.Address()))
		check.OK(s, e.SendTagged(ctx, self, 0, nil), check.Err(e.RecvTagged(ctx, self, 0, nil)))
		check.Is(s, e.Close(), ofi.ErrPeerLost)

		// What the dead process has left stops nobody, and goes.
		check.OK(s, check.Must(ofi.Open(ofi.UseProvider(s.provider))).Close())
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
		gone, e := check.Must(ofi.Open(opts...)), check.Must(ofi.Open(opts...))
		check.OK(s, gone.Close())
		check.Is(s, e.SendTagged(s.ctx, check.Must(e.AddPeer(swap(s, gone.Address()))), 0, nil), ofi.ErrPeerLost)
		check.Is(s, e.Close(), ofi.ErrPeerLost)
	})
}

func TestShutdownEndsWaitersAndKeepsToItsDeadline(t *testing.T) {
	pair(t, providers[0], func(s *side) {
		e, peer := s.endpoint()
		if s.first {
			waiter := check.Blocks(s, func() error { return check.Err(e.RecvTagged(s.ctx, peer, 0, nil)) })
			prober := check.Blocks(s, func() error { return check.Err(e.ProbeTagged(s.ctx, peer, 0)) })
			sender := check.Blocks(s, func() error { return e.SendTagged(s.ctx, peer, 0, make([]byte, 2<<20)) })
			check.Is(s, e.Shutdown(brief(s)), context.DeadlineExceeded, "may not have had all")
			for _, err := range []error{waiter(), prober(), sender(), check.Err(e.AddPeer(e.Address()))} {
				check.Is(s, err, ofi.ErrClosed)
			}
		}
		s.meet()
		_ = e.Shutdown(brief(s)) // the other side has gone without a word
	})
}

func TestWaitersHoldNoThreadsAndLittleCPU(t *testing.T) {
	for _, provider := range mainProviders {
		t.Run(provider, func(t *testing.T) {
			pair(t, provider, func(s *side) {
				const waiters = 20000
				e, peer := s.endpoint()
				if !s.first {
					s.meet()
					for tag := waiters - 1; tag >= 0; tag-- {
						check.OK(s, e.SendTagged(s.ctx, peer, uint64(tag), payload(tag, 4)))
					}
					check.OK(s, e.Close())
					return
				}
				threads := check.Threads()
				wait := check.Go(s, waiters, func(tag int) error {
					got := make([]byte, 4)
					_, err := e.RecvTagged(s.ctx, peer, uint64(tag), got)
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
				check.OK(s, e.Close())
			})
		})
	}
}

func TestMessagesDoNotAllocate(t *testing.T) {
	pair(t, providers[0], func(s *side) {
		e, peer := s.endpoint()
		for _, n := range []int{8, 1 << 20} {
			buf := make([]byte, n)
			check.NoAllocs(s, "a round trip", func() {
				for turn := range 2 {
					if s.first == (turn == 0) {
						check.Must(0, e.SendTagged(s.ctx, peer, 0, buf))
					} else {
						check.Must(e.RecvTagged(s.ctx, peer, 0, buf))
					}
				}
			})
		}
		check.OK(s, e.Close())
	})
}
