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
	// memory is the longest time that a slow yield counts for.
	memory = 250 * time.Millisecond
	// maxStreak is how many slow yields are counted.
	maxStreak = 6
)

var (
	crowded atomic.Int32 // calmAfter, less the yields of the core since one found a taker
	visits  uint32       // counts spins, yields of the processor, and runs of blocking calls

	starved, hogged evidence // that others compute on the processors, and on the core
)

// evidence is what slow yields have shown. One alone may be an accident, and going without yields slows goroutines and
// ranks that depend on each other. So it counts for just 16 visits, and each further one for four times as many.
type evidence struct {
	streak atomic.Int32 // the slow yields, less the prompt ones since
	visits atomic.Uint32
	until  atomic.Int64
}

func (e *evidence) note(slow bool) {
	streak := e.streak.Load()
	if slow {
		e.visits.Store(atomic.LoadUint32(&visits))
		e.until.Store(int64(Now() + memory))
		e.streak.Store(min(streak+1, maxStreak))
	} else if streak > 0 {
		e.streak.Store(streak - 1)
	}
}

// holds reports whether there have lately been at least so many slow yields.
func (e *evidence) holds(least int32) bool {
	streak := e.streak.Load()
	return streak >= least && atomic.LoadUint32(&visits)-e.visits.Load() < 4<<(2*streak) && Now() < time.Duration(e.until.Load())
}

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

// Starved reports whether goroutines have lately been computing on every processor.
func Starved() bool { return starved.holds(1) }

// absence is a time in which a goroutine does without a processor.
type absence struct {
	since  time.Duration
	visits uint32
}

// leave begins an absence that is meant to last for d.
func leave(d time.Duration) absence { return absence{Now() + d, atomic.LoadUint32(&visits)} }

// end notes whether the goroutine has been kept waiting by others that compute. Those that communicate can take as long,
// but they visit this package often, and a waiter may depend on them.
func (a absence) end() {
	if late := Now() - a.since; late >= 0 { // or else it was woken, at a time that is not known
		starved.note(late >= lostTurn*time.Duration(1+atomic.LoadUint32(&visits)-a.visits))
	}
}

// visit counts a sign of communication. It does not matter if two at once count as one.
func visit() { StoreRelease32(&visits, atomic.LoadUint32(&visits)+1) }

// yieldProcessor lets other goroutines run.
func yieldProcessor() {
	visit()
	away := leave(0)
	runtime.Gosched()
	away.end()
}

// yieldCore offers the core to other processes, such as the rank that is being waited for, unless it has lately gone
// to threads that compute. It returns how long that took.
func yieldCore() time.Duration {
	if starved.holds(2) || hogged.holds(2) {
		crowded.Store(0)
		return 0
	}
	before := Now()
	_, _, _ = syscall.RawSyscall(syscall.SYS_SCHED_YIELD, 0, 0, 0)
	took := Now() - before
	if took > lostCore {
		crowded.Store(calmAfter)
		hogged.note(took >= lostSlice)
	} else if left := crowded.Load(); left > 0 {
		crowded.Store(left - 1)
	}
	return took
}
