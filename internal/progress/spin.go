// Package progress is how Weft waits: one goroutine in the process spins briefly, the others take a few turns
// in the scheduler, and then all park.
package progress

import (
	"runtime"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// patience is how long the leader spins. It is a few times what parking and waking cost.
	patience = 100 * time.Microsecond
	// maxPatience bounds the spin for a long transfer.
	maxPatience = 2 * time.Millisecond
	// yieldEvery spaces the leader's yields while nothing shows that another wants the core.
	yieldEvery = 10 * time.Microsecond
	// briefLoss is the time from which a thread that was yielded to was not just taking its turn at waiting.
	briefLoss = 200 * time.Microsecond
	// turns is how many times the other waiters go round the scheduler before they park.
	turns = 8
	// calmAfter is how many yields in a row must find no taker for the core to count as free. The kernel may pass
	// over a thread that wants it.
	calmAfter = 4
)

var (
	leading   atomic.Bool  // a goroutine is the leader
	following atomic.Int32 // how many waiters are taking turns
	crowded   atomic.Int32 // calmAfter, less the yields of the core since one found a taker
	oneProc   atomic.Bool  // GOMAXPROCS was 1 when a leader last gave up
	origin    = time.Now()
)

// lostCore is the time from which a yield must have let another thread run. Such a yield spans two system calls and
// two switches, and a kernel's defences against speculation can make a bare call last over a microsecond.
var lostCore = 1300*time.Nanosecond + 3*bareSyscall()/2

func bareSyscall() time.Duration {
	least := time.Hour
	for range 32 {
		before := Now()
		syscall.Getppid()
		least = min(least, Now()-before)
	}
	return least
}

func init() { oneProc.Store(runtime.GOMAXPROCS(0) == 1) }

// Now reads the monotonic clock.
func Now() time.Duration { return time.Since(origin) }

// Pause burns d without touching shared memory.
func Pause(d time.Duration) {
	for end := Now() + d; Now() < end; { //nolint:revive // the loop is the pause
	}
}

// yieldCore offers the core to other processes, such as the rank that is being waited for. It returns
// how long that took.
func yieldCore() time.Duration {
	before := Now()
	_, _, _ = syscall.RawSyscall(syscall.SYS_SCHED_YIELD, 0, 0, 0)
	took := Now() - before
	if took > lostCore {
		crowded.Store(calmAfter)
	} else if left := crowded.Load(); left > 0 {
		crowded.Store(left - 1)
	}
	return took
}

// Spin calls ready until it returns true, or until the caller had better park. bytes is the size of the
// transfer that is awaited, if it is known, and lengthens the spin.
func Spin(bytes int, ready func() bool) bool {
	if leading.CompareAndSwap(false, true) {
		ok := lead(min(time.Duration(bytes/2), maxPatience), ready)
		leading.Store(false)
		return ok
	}
	following.Add(1)
	defer following.Add(-1)
	for range turns {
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
		if spun >= nextTurn || following.Load() > 0 {
			runtime.Gosched()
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
