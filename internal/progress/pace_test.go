package progress

import (
	"context"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
)

// simulate runs a poller that finds nothing, on a clock of its own, and returns how often it has slept.
func simulate(t *testing.T, p *Pace, wait time.Duration) (backoffs int) {
	t.Helper()
	for now := time.Duration(0); now < wait; now += time.Microsecond {
		backoff := p.after(now, false)
		if backoff > MaxBackoff || p.Watched > 0 && backoff > max(now/8, MinBackoff) {
			t.Fatalf("a backoff of %v after a wait of %v", backoff, now)
		}
		if now += backoff; backoff > 0 {
			backoffs++
		} else if now >= max(Eager, p.earned) {
			t.Fatalf("no backoff after a wait of %v", now)
		}
	}
	return backoffs
}

func TestLongWaitIsNearIdleAndEndsWithinTheBound(t *testing.T) {
	for name, p := range map[string]*Pace{
		"a network":              {Watched: 1},
		"MPI":                    {Watched: 1, Own: new(Poller)},
		"MPI with no waiter":     {Own: new(Poller)},
		"MPI that has been busy": {Watched: 1, Own: new(Poller), earned: MaxBackoff},
	} {
		if backoffs, most := simulate(t, p, time.Second), int(time.Second/MaxBackoff)+50; backoffs > most {
			t.Errorf("%s: %d backoffs in a second, want at most %d", name, backoffs, most)
		}
	}
}

func TestPollerDoesNotBackOffWhileTheLibraryWorks(t *testing.T) {
	p := Pace{Own: new(Poller), backoff: MaxBackoff, meter: meter{empty: 200 * time.Nanosecond}}
	start := Now()
	p.Measure(Backlog, func() bool {
		Pause(10 * time.Microsecond)
		return false
	})
	check.Equal(t, "the backoff during work", p.after(start, false), 0)
	check.Equal(t, "the first backoff after it", p.after(Now()+MaxBackoff, false), MinBackoff)
}

func TestOnlyLongListsAreScannedSparingly(t *testing.T) {
	runs := func(length int, ago, idle time.Duration) bool {
		s := Scan{ended: Now() - ago, took: time.Second}
		return s.Run(length, idle, func() {})
	}
	check.Equal(t, "a short list", runs(LongScan-1, 0, time.Hour), true)
	check.Equal(t, "a long list, at once", runs(LongScan, 0, 0), false)
	check.Equal(t, "after a pause as long as the scan", runs(LongScan, time.Second, 0), true)
	check.Equal(t, "the same in a long wait", runs(LongScan, time.Second, time.Hour), false)
	check.Equal(t, "after the longest pause", runs(LongScan, 32*time.Second, time.Hour), true)
}

// turner is a library that reports each turn.
type turner struct {
	pace  Pace
	mu    Mutex
	turns Signal
}

func (l *turner) Turn() (time.Duration, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.turns.Wake()
	return l.pace.Rest(Dormant), false
}

func TestDormantPollerMissesNoWakeUp(_ *testing.T) {
	l := &turner{pace: Pace{Own: new(Poller)}, turns: NewSignal()}
	l.pace.Own.Add(l)
	defer l.pace.Own.Remove(l)
	for i := range 200 {
		<-l.turns
		l.mu.Lock()
		[]func(){l.pace.Resume, l.pace.Wake, l.pace.Hold}[i%3]()
		l.pace.Held = false
		l.mu.Unlock()
	}
}

func TestPollEndsWithItsStepItsChannelOrItsContext(t *testing.T) {
	steps := 0
	Until(func() bool { steps++; return steps == 5 })
	for _, busy := range []bool{false, true} {
		never := func() (bool, bool) { return false, busy }
		check.OK(t, Poll(t.Context(), Closed, never))
		ctx, cancel := context.WithCancel(t.Context())
		result := check.Blocks(t, func() error { return Poll(ctx, nil, never) })
		cancel()
		check.Is(t, result(), context.Canceled)
	}
}

// With -race, this fails unless the detector sees the order that the release gives.
func TestStoreReleasePublishesEarlierWrites(t *testing.T) {
	var data [2]int
	var short uint32
	var long uint64
	check.Go(t, 2, func(g int) error {
		if g == 0 {
			data[0] = 1
			StoreRelease32(&short, 1)
			data[1] = 2
			StoreRelease(&long, 1)
			return nil
		}
		for atomic.LoadUint32(&short) == 0 {
			runtime.Gosched()
		}
		check.Equal(t, "the first word", data[0], 1)
		for atomic.LoadUint64(&long) == 0 {
			runtime.Gosched()
		}
		check.Equal(t, "the second word", data[1], 2)
		return nil
	})()
}
