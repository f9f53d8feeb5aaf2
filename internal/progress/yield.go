package progress

import (
	"runtime"
	"sync/atomic"
	"syscall"
	"time"
)

// A waiter can yield two things: its processor, to other goroutines, and its core, to other threads. Either comes back
// in microseconds from a taker that is waiting too. From one that computes it comes back only after a time slice, which is
// 10 to 20 ms in Go's scheduler and a few in the kernel's. So yields are timed, and stop while they take that long.
const (
	// lostTurn is the wait for a processor that shows goroutines to be computing on all of them.
	lostTurn = 3 * time.Millisecond
	// briefLoss is the time from which a thread that was yielded to was not just taking its turn at waiting.
	briefLoss = 200 * time.Microsecond
	// lostSlice is the time from which that thread must have been computing.
	lostSlice = time.Millisecond
	// calmAfter is how many yields in a row must find no taker for the core to count as free. The kernel may pass
	// over a thread that wants it.
	calmAfter = 4
)

var (
	crowded atomic.Int32 // calmAfter, less the yields of the core since one found a taker

	starved = evidence{slow: lostTurn}  // that goroutines compute on every processor
	hogged  = evidence{slow: lostSlice} // that their threads share the waiter's core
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

// Starved reports whether goroutines seem to have been computing on every processor lately.
func Starved() bool { return starved.holds(suspected) }

// yieldProcessor lets other goroutines run.
func yieldProcessor() {
	visit()
	away := starved.leave(0)
	runtime.Gosched()
	starved.back(away, Now())
}

// yieldCore offers the core to other processes, such as the rank that is being waited for, unless it has lately gone
// to threads that compute. It returns how long that took.
func yieldCore() time.Duration {
	if starved.holds(confirmed) || hogged.holds(confirmed) {
		crowded.Store(0)
		return 0
	}
	away := hogged.leave(0)
	_, _, _ = syscall.RawSyscall(syscall.SYS_SCHED_YIELD, 0, 0, 0)
	now := Now()
	took := now - away.due
	if took > lostCore {
		crowded.Store(calmAfter)
		hogged.back(away, now)
	} else if left := crowded.Load(); left > 0 {
		crowded.Store(left - 1)
	}
	return took
}
