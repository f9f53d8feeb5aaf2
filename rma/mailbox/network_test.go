package mailbox

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
)

// network plays ranks with goroutines, in front of the real boxes.
type network struct {
	ends  []*end
	delay func(rank int) // may hold up a send or a sum

	mu   sync.Mutex
	wave *wave
}

type wave struct {
	total   counts
	cause   error
	entered int
	done    chan struct{}
}

type letter struct {
	from int
	data []byte
}

type end struct {
	*network
	rank  int
	peers []int

	mu      sync.Mutex
	letters []letter
	news    chan struct{}
}

func (e *end) send(_ context.Context, rank int, message []byte) error {
	to := e.ends[rank]
	if !slices.Contains(e.peers, rank) || !slices.Contains(to.peers, e.rank) {
		return fmt.Errorf("ranks %d and %d are not each other's peers", e.rank, rank)
	}
	e.delay(e.rank)
	to.mu.Lock()
	defer to.mu.Unlock()
	if to.letters = append(to.letters, letter{e.rank, slices.Clone(message)}); len(to.letters) == 1 {
		close(to.news)
	}
	return nil
}

func (e *end) receive(buf []byte) ([]byte, int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(e.letters) == 0 {
		return nil, -1, nil
	}
	l := e.letters[0]
	if e.letters = e.letters[1:]; len(e.letters) == 0 {
		e.news = make(chan struct{})
	}
	return append(buf, l.data...), l.from, nil
}

func (e *end) ready() <-chan struct{} {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.news
}

func (e *end) sum(_ context.Context, mine counts, cause error) (counts, error) {
	e.delay(e.rank)
	n := e.network
	n.mu.Lock()
	if n.wave == nil {
		n.wave = &wave{done: make(chan struct{})}
	}
	w := n.wave
	w.total, w.cause = counts{w.total.posted + mine.posted, w.total.handled + mine.handled}, errors.Join(w.cause, cause)
	if w.entered++; w.entered == len(n.ends) {
		n.wave = nil
		close(w.done)
	}
	n.mu.Unlock()
	<-w.done
	e.delay(e.rank)
	return w.total, w.cause
}

func (e *end) close() error { return nil }

// play runs body on each of some ranks, whose handlers handlerOf makes.
func play[T any](t *testing.T, size int, delay func(int), handlerOf func(rank int) func(*Outbox[T], int, T), body func(rank int, b *Box[T]) error) {
	n, boxes := &network{delay: delay}, make([]*Box[T], size)
	for rank := range size {
		n.ends = append(n.ends, &end{network: n, rank: rank, news: make(chan struct{})})
	}
	for rank, e := range n.ends {
		boxes[rank] = check.Must(newBox(rank, size, handlerOf(rank), nil, func(peers []int) (wire, error) {
			e.peers = peers
			return e, nil
		}))
	}
	check.Go(t, size, func(rank int) error { return body(rank, boxes[rank]) })()
	for _, b := range boxes {
		check.OK(t, b.Close())
	}
}

func TestEveryRouteHasAtMostTwoHopsBetweenPeers(t *testing.T) {
	for _, size := range []int{1, 2, 64, 65, 72, 73, 81, 82, 200} {
		for from := range size {
			g := newGrid(from, size)
			for to := range size {
				number, last := g.hop(to)
				at := g.peers()[number]
				if relay := newGrid(at, size); !last {
					number, last = relay.hop(to)
					at = relay.peers()[number]
				}
				if at != to || !last {
					t.Fatalf("of %d ranks, a value from %d for %d ends at %d", size, from, to, at)
				}
			}
		}
	}
	check.Equal(t, "the peers of 4,096 and of 100,000 ranks", []int{len(newGrid(0, 4096).peers()) - 1, len(newGrid(0, 100_000).peers()) - 1}, []int{126, 631})
}

func TestFourThousandRanksReachEachOtherThroughTheGrid(t *testing.T) {
	const size, each = 4096, 4
	type note struct{ from, to int32 }
	got := make([]int, size)
	play(t, size, func(int) {}, func(rank int) func(*Outbox[note], int, note) {
		return func(_ *Outbox[note], from int, v note) {
			if got[rank]++; v != (note{int32(from), int32(rank)}) {
				t.Errorf("rank %d has got %v from rank %d", rank, v, from)
			}
		}
	}, func(rank int, b *Box[note]) (err error) {
		for i := range each {
			to := (rank*(2*i+1) + 1000*i) % size // an odd factor makes it a permutation
			err = errors.Join(err, b.Post(t.Context(), to, note{int32(rank), int32(to)}))
		}
		return errors.Join(err, b.Quiesce(t.Context()))
	})
	check.Equal(t, "values at each rank", got, slices.Repeat([]int{each}, size))
}

func TestQuiesceReturnsAfterAllOfAPhaseAndBeforeAnyOfTheNext(t *testing.T) {
	type spark struct{ phase, depth int }
	for seed := range check.Seeds(6) {
		const phases, depth = 3, 4
		size := []int{2, 5, 70}[seed%3]
		randoms, mu := rand.New(rand.NewPCG(uint64(seed), 19)), sync.Mutex{}
		draw := func(n int) int {
			mu.Lock()
			defer mu.Unlock()
			return randoms.IntN(n)
		}
		delay := func(int) {
			if draw(16) == 0 {
				time.Sleep(time.Duration(draw(2000)) * time.Microsecond)
			}
		}
		var handled [phases]atomic.Int64
		phaseOf := make([]int, size) // each rank's handler and body share its own, without a lock
		play(t, size, delay, func(rank int) func(*Outbox[spark], int, spark) {
			return func(out *Outbox[spark], _ int, v spark) {
				if delay(rank); v.phase != phaseOf[rank] {
					t.Errorf("seed %d: rank %d handles a value of phase %d in phase %d", seed, rank, v.phase, phaseOf[rank])
				}
				for i := 0; i < 2 && v.depth > 1; i++ {
					check.OK(t, out.Post(draw(size), spark{v.phase, v.depth - 1}))
				}
				handled[v.phase].Add(1)
			}
		}, func(rank int, b *Box[spark]) error {
			for phase := range phases {
				if err := errors.Join(b.Post(t.Context(), draw(size), spark{phase, depth}), b.Quiesce(t.Context())); err != nil {
					return err
				}
				if got, want := handled[phase].Load(), int64(size*(1<<depth-1)); got != want {
					return fmt.Errorf("seed %d: Quiesce has returned after %d of %d values", seed, got, want)
				}
				delay(rank)
				phaseOf[rank]++
			}
			return nil
		})
	}
}

// The first rank posts to a second, whose handler posts to a third that is stuck. With 100 ranks, both go through a relay.
func TestAStuckRankHoldsBackThePosterEvenThroughAHandler(t *testing.T) {
	type block [1024]byte
	for _, size := range []int{3, 100} {
		const most = 20_000
		middle, last, stuck := size/2+size/20, size-1, make(chan struct{})
		posted, got := 0, 0
		play(t, size, func(int) {}, func(rank int) func(*Outbox[block], int, block) {
			return func(out *Outbox[block], _ int, v block) {
				if rank == middle {
					check.OK(t, out.Post(last, v))
					return
				}
				<-stuck
				got++
			}
		}, func(rank int, b *Box[block]) (err error) {
			for rank == 0 && posted < most && err == nil {
				ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
				if err = b.Post(ctx, middle, block{}); err == nil {
					posted++
				}
				cancel()
			}
			if rank == 0 {
				check.Is(t, err, context.DeadlineExceeded)
				close(stuck)
			}
			return b.Quiesce(t.Context())
		})
		check.Equal(t, "handled, and under 5 MiB", []any{got, posted < 5<<10}, []any{posted, true})
	}
}
