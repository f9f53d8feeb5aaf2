package transport_test

import (
	"context"
	"encoding/binary"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/bootstrap"
	"github.com/weft-hpc/weft/internal/bootstrap/local"
	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/progress"
	"github.com/weft-hpc/weft/internal/transport"
)

const timeout = 300 * time.Millisecond

// rank is an owner whose records are single numbers.
type rank struct {
	*transport.Link
	mu     progress.Mutex
	got    map[int][]int // by sender
	frames int
	gone   map[int]error
	refuse error // what Deliver returns
}

func (r *rank) Deliver(from *transport.Peer, records []byte) error {
	for r.frames++; len(records) > 0; records = records[8:] {
		r.got[from.Rank] = append(r.got[from.Rank], int(binary.NativeEndian.Uint64(records)))
	}
	return r.refuse
}

func (r *rank) Gather(bool)                         {}
func (r *rank) Gone(p *transport.Peer, cause error) { r.gone[p.Rank] = cause }

func (r *rank) locked(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
}

func (r *rank) write(to int, values ...int) {
	r.locked(func() {
		for _, v := range values {
			binary.NativeEndian.PutUint64(r.Peer(to).Reserve(8), uint64(v))
		}
		r.Flush()
	})
}

func (r *rank) await(t *testing.T, cond func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	r.locked(func() { check.OK(t, r.Await(ctx, cond)) })
}

func (r *rank) receive(t *testing.T, from, n int) (got []int) {
	t.Helper()
	r.await(t, func() bool {
		got = r.got[from]
		return len(got) >= n
	})
	return got
}

func (r *rank) awaitGone(t *testing.T, peer int) (cause error) {
	t.Helper()
	r.await(t, func() bool {
		cause = r.gone[peer]
		return cause != nil
	})
	return cause
}

func open(t *testing.T, n int) ([]*rank, *local.Network) {
	t.Helper()
	t.Setenv("WEFT_PEER_TIMEOUT", timeout.String())
	ranks, network := make([]*rank, n), new(local.Network)
	check.OK(t, local.Run(check.Sequence[int](0, n), func(g bootstrap.Group) (err error) {
		r := &rank{got: map[int][]int{}, gone: map[int]error{}}
		ranks[g.Rank()] = r
		if r.Link, err = transport.Open(g, network, &r.mu, r); err == nil {
			r.Start(0)
		}
		return err
	}))
	return ranks, network
}

func closeAll(ranks []*rank) error {
	errs := make([]error, len(ranks))
	var wg sync.WaitGroup
	for i, r := range ranks {
		wg.Add(1)
		go func() {
			defer wg.Done()
			r.locked(r.Close)
			errs[i] = r.Finish()
		}()
	}
	wg.Wait()
	return errors.Join(errs...)
}

func TestRecordsArriveInOrderFromEachSender(t *testing.T) {
	ranks, _ := open(t, 3)
	const n = 20000
	check.Go(t, len(ranks), func(from int) error {
		for first := 0; first < n; first += 100 {
			ranks[from].write(0, check.Sequence[int](from*n+first, 100)...)
		}
		return nil
	})()
	for from := range ranks {
		check.Equal(t, "the records", ranks[0].receive(t, from, n), check.Sequence[int](from*n, n))
	}
	check.OK(t, closeAll(ranks))
}

func TestRecordsShareFramesUntilThoseAreFull(t *testing.T) {
	ranks, _ := open(t, 2)
	var fit int
	ranks[0].locked(func() { fit = ranks[0].Peer(1).Room() / 8 })
	ranks[0].write(1, check.Sequence[int](0, 2*fit+1)...)
	ranks[1].receive(t, 0, 2*fit+1)
	check.OK(t, closeAll(ranks))
	check.Equal(t, "frames", ranks[1].frames, 3)
}

func TestPayloadWaitsForItsReceiverAndHoldsUpNoFrame(t *testing.T) {
	ranks, _ := open(t, 2)
	sent, received := check.Sequence[uint8](0, 1<<16), make([]byte, 1<<16)
	var send, receive transport.Op
	var tag int
	ranks[0].locked(func() {
		tag = ranks[0].Peer(1).NextTag()
		ranks[0].Peer(1).Offer(&send, tag, sent)
	})
	ranks[0].write(1, 7)
	ranks[1].receive(t, 0, 1)
	ranks[0].locked(func() { check.Equal(t, "pending before Take", send.Pending(), true) })
	ranks[1].locked(func() { ranks[1].Peer(0).Take(&receive, tag, received) })
	ranks[1].await(t, func() bool { return !receive.Pending() })
	ranks[0].await(t, func() bool { return !send.Pending() })
	check.OK(t, send.Err, receive.Err, closeAll(ranks))
	check.Equal(t, "the payload", received, sent)
}

func TestPayloadTagsAvoidThoseOfFramesAndPings(t *testing.T) {
	ranks, _ := open(t, 1)
	ranks[0].locked(func() {
		for range 2 * transport.PingTag {
			if tag := ranks[0].Peer(0).NextTag(); tag <= 0 || tag >= transport.PingTag {
				t.Fatalf("a payload has the tag %d", tag)
			}
		}
	})
	check.OK(t, closeAll(ranks))
}

func TestPayloadOfTheWrongLengthLosesThePeer(t *testing.T) {
	ranks, _ := open(t, 2)
	var send, receive transport.Op
	ranks[0].locked(func() { ranks[0].Peer(1).Offer(&send, 1, make([]byte, 8)) })
	ranks[1].locked(func() { ranks[1].Peer(0).Take(&receive, 1, make([]byte, 16)) })
	check.Is(t, ranks[1].awaitGone(t, 0), transport.ErrGarbled)
	check.Is(t, receive.Err, fault.ErrPeerLost)
}

func TestFrameThatTheOwnerRefusesLosesThePeer(t *testing.T) {
	ranks, _ := open(t, 2)
	ranks[1].locked(func() { ranks[1].refuse = transport.ErrGarbled })
	ranks[0].write(1, 7)
	check.Is(t, ranks[1].awaitGone(t, 0), fault.ErrPeerLost, "same version")
}

func TestSilentPeerIsLostAlone(t *testing.T) {
	ranks, network := open(t, 3)
	network.Silence(1, true)
	start := time.Now()
	var receive transport.Op
	ranks[0].locked(func() { ranks[0].Peer(1).Take(&receive, 1, make([]byte, 8)) })
	ranks[0].write(2, 7)
	check.Is(t, ranks[0].awaitGone(t, 1), fault.ErrPeerLost, "WEFT_PEER_TIMEOUT")
	if took := time.Since(start); took < timeout*15/16 {
		t.Errorf("the peer was lost after %v, within the timeout of %v", took, timeout)
	}
	check.Is(t, receive.Err, fault.ErrPeerLost)
	ranks[2].write(0, 8)
	check.Equal(t, "what the healthy peer sent", ranks[0].receive(t, 2, 1), []int{8})
	check.Is(t, closeAll(ranks[:1]), fault.ErrPeerLost, "rank 1")
}

func TestIdlePeerIsNotLost(t *testing.T) {
	ranks, _ := open(t, 2)
	ranks[0].write(1, 7)
	time.Sleep(2 * timeout)
	check.OK(t, closeAll(ranks))
}

// The silence lasts long enough for a ping, whose answer closing has to wait for.
func TestShortSilenceLosesNothing(t *testing.T) {
	ranks, network := open(t, 2)
	network.Silence(1, true)
	ranks[0].write(1, 7)
	ranks[1].write(0, 8)
	time.AfterFunc(timeout/2, func() { network.Silence(1, false) })
	check.OK(t, closeAll(ranks))
	check.Equal(t, "the records", ranks[0].got[1], []int{8})
}

func TestCloseComesAfterAllThatWasWritten(t *testing.T) {
	ranks, _ := open(t, 2)
	ranks[0].write(1, check.Sequence[int](0, 10000)...)
	ranks[0].locked(ranks[0].Close)
	ranks[0].write(1, -1)
	check.Is(t, ranks[1].awaitGone(t, 0), fault.ErrPeerClosed)
	check.Equal(t, "the records", ranks[1].receive(t, 0, 0), check.Sequence[int](0, 10000))
	finished := check.Blocks(t, ranks[0].Finish)
	check.OK(t, closeAll(ranks[1:]), finished())
}

func TestClosedRankTellsOneThatItHadNotMet(t *testing.T) {
	ranks, _ := open(t, 3)
	ranks[0].locked(ranks[0].Close)
	ranks[1].locked(func() { ranks[1].Peer(0).Greet() })
	check.Is(t, ranks[1].awaitGone(t, 0), fault.ErrPeerClosed)
	check.OK(t, closeAll(ranks[1:]), ranks[0].Finish())
	check.Equal(t, "the peers that a bystander has heard of", len(ranks[2].gone), 0)
}

func TestAwaitEndsWithItsContext(t *testing.T) {
	ranks, _ := open(t, 1)
	ctx, cancel := context.WithCancel(t.Context())
	ended := check.Blocks(t, func() (err error) {
		ranks[0].locked(func() { err = ranks[0].Await(ctx, func() bool { return false }) })
		return err
	})
	cancel()
	check.Is(t, ended(), context.Canceled)
	check.OK(t, closeAll(ranks))
}
