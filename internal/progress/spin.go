// Package progress is how Weft waits: one goroutine in the process spins briefly, the others take a few turns
// in the scheduler, and then all park.
package progress

import (
	"runtime"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"
)

const (
	// patience is how long the leader spins. It is a few times what parking and waking cost.
	patience = 100 * time.Microsecond
	// maxPatience bounds the spin for a long transfer.
	maxPatience = 2 * time.Millisecond
	// yieldEvery spaces the leader's yields while nothing shows that another wants the core.
	yieldEvery = 10 * time.Microsecond
	// turns is how many times the other waiters go round the scheduler before they park.
	turns = 8
	// maxKeep is how long the leader keeps a processor that computing goroutines want. The runtime's monitor looks at the
	// processors every 10 ms, and preempts a goroutine at its second look. A waiter has most likely got its processor at
	// such a look, so one that gives it up just before the next has it back after 12 ms, and not 20.
	maxKeep = 8 * time.Millisecond
	// keepShare limits that to one part in so many of one processor's time. The share halves, down to an eighth of
	// that, with every third time in a row that the answer does not come.
	keepShare = 4
)

var (
	leading   atomic.Bool  // a goroutine is the leader
	following atomic.Int32 // how many waiters are taking turns
	oneProc   atomic.Bool  // GOMAXPROCS was 1 when a leader last gave up
	origin    = time.Now()

	// Only the leader uses these:
	keptUntil = -keepShare * maxKeep // the time up to which its share is spent
	inVain    int                    // how many times in a row it has kept its processor for nothing
)

func init() { oneProc.Store(runtime.GOMAXPROCS(0) == 1) }

// Now reads the monotonic clock.
func Now() time.Duration { return time.Since(origin) }

// Pause burns d without touching shared memory.
func Pause(d time.Duration) {
	for end := Now() + d; Now() < end; { //nolint:revive // the loop is the pause
	}
}

// Spin calls ready until it returns true, or until the caller had better park. bytes is the size of the
// transfer that is awaited, if it is known, and lengthens the spin.
func Spin(bytes int, ready func() bool) bool {
	if visit(); leading.CompareAndSwap(false, true) {
		ok := lead(min(time.Duration(bytes/2), maxPatience), ready) || starved.holds(confirmed) && keep(ready)
		leading.Store(false)
		return ok
	}
	following.Add(1)
	defer following.Add(-1)
	for i := 0; i < turns && !Starved(); i++ {
		if ready() {
			return true
		}
		runtime.Gosched()
	}
	return ready()
}

// lead spins as the leader. With idle processors, runtime.Gosched wakes a thread that then competes with
// the other ranks for a core, so it is put off unless there is a sign that goroutines need this one.
func lead(transfer time.Duration, ready func() bool) bool {
	if ready() {
		return true
	}
	start := Now()
	nextYield, nextTurn := yieldEvery, yieldEvery+transfer
	if oneProc.Load() {
		nextTurn = yieldEvery / 4
	}
	for spun := time.Duration(0); spun < patience+transfer; spun = Now() - start {
		if (spun >= nextTurn || following.Load() > 0) && !Starved() {
			yieldProcessor()
			nextTurn = 2 * spun
		}
		if spun >= nextYield || crowded.Load() > 0 {
			// Time in which other waiters had the core is not time spent, and parking would cost all of them more.
			if took := yieldCore(); took > lostCore && took < briefLoss {
				start += took - lostCore/2
			}
			nextYield = spun + yieldEvery
		}
		if ready() {
			return true
		}
	}
	oneProc.Store(runtime.GOMAXPROCS(0) == 1)
	return false
}

// keep goes on polling without giving up the processor, since a goroutine that parks now has to wait for a time slice
// to end. It sleeps between the polls, which leaves the core to other ranks.
func keep(ready func() bool) (ok bool) {
	start := Now()
	keptUntil = max(keptUntil, start-keepShare*maxKeep)
	limit := (start - keptUntil) / keepShare
	for kept := time.Duration(0); kept < limit && !ok; kept = Now() - start {
		pause := syscall.NsecToTimespec(int64(min(max(kept/8, MinBackoff), limit-kept)))
		// A raw call keeps the processor. If a signal ends it, the next poll merely comes early.
		_, _, _ = syscall.RawSyscall(syscall.SYS_NANOSLEEP, uintptr(unsafe.Pointer(&pause)), 0, 0)
		for i := 0; i < burst && !ok; i++ {
			ok = ready()
		}
	}
	if ok {
		inVain = 0
	} else if limit > 0 {
		inVain++
	}
	keptUntil += keepShare * (Now() - start) << min(inVain/3, 3)
	return ok
}

// Leading reports whether a goroutine is spinning as the leader.
func Leading() bool { return leading.Load() }

// Alone reports that nothing shows another goroutine or process to be waiting for this core.
func Alone() bool { return following.Load() == 0 && crowded.Load() == 0 }

// Linger watches a word for a microsecond or two, unless others want the core, and returns it once it is not 0. It is
// for an answer that is due sooner than Spin could see it.
func Linger(word *uint32) (v uint32) {
	if !Alone() {
		return 0
	}
	for i := 0; i < 256 && v == 0; i++ {
		for range 16 { // loads back to back would all be in flight, and be undone, when the word changes
		}
		v = atomic.LoadUint32(word)
	}
	return v
}
