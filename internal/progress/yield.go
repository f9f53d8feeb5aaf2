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
	// calmAfter is how many yields in a row must find no taker for a core or a processor to count as free. Both
	// schedulers may pass over a taker.
	calmAfter = 4
	// memory is how long a slow yield counts for.
	memory = 250 * time.Millisecond
)

var (
	crowded    atomic.Int32 // calmAfter, less the yields of the core since one found a taker
	lostSlices atomic.Int32 // how many takers of the core in a row have kept it for lostSlice
	starved    atomic.Int32 // calmAfter, less the prompt turns in Go's scheduler since a slow one
	visits     uint32       // counts spins, yields and runs of blocking calls

	starvedUntil, hoggedUntil expiry
)

// expiry is the time until which something holds.
type expiry struct{ at atomic.Int64 }

func (e *expiry) renew()      { e.at.Store(int64(Now() + memory)) }
func (e *expiry) holds() bool { return Now() < time.Duration(e.at.Load()) }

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
func Starved() bool { return starved.Load() > 0 && starvedUntil.holds() }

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
	switch late, left := Now()-a.since, starved.Load(); {
	case late < 0: // it was woken, at a time that is not known
	case late >= lostTurn*time.Duration(1+atomic.LoadUint32(&visits)-a.visits):
		starvedUntil.renew()
		starved.Store(calmAfter)
	case left > 0:
		starved.Store(left - 1)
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
	if Starved() || lostSlices.Load() > 1 && hoggedUntil.holds() {
		crowded.Store(0)
		return 0
	}
	before := Now()
	_, _, _ = syscall.RawSyscall(syscall.SYS_SCHED_YIELD, 0, 0, 0)
	took := Now() - before
	switch left := crowded.Load(); {
	case took >= lostSlice:
		hoggedUntil.renew()
		lostSlices.Store(min(lostSlices.Load()+1, 2))
		crowded.Store(calmAfter)
	case took > lostCore:
		lostSlices.Store(0)
		crowded.Store(calmAfter)
	case left > 0:
		crowded.Store(left - 1)
	}
	return took
}
