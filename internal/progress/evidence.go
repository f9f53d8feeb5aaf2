package progress

import (
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"
)

// Nothing tells a goroutine that others in its process are computing. It shows only in how late the goroutine comes
// back from a yield or a sleep. Other processes can make it late too, and so can goroutines that communicate, and a waiter
// must go on yielding to both. So an absence counts as slow only if the process has used the time, and has seldom
// visited this package meanwhile.
const (
	// These are lengths of a streak. The first slow absence only raises a suspicion: reading the time that the process has
	// used takes a system call, and so begins after it.
	suspected = 1
	confirmed = 2
	maxStreak = 6

	// memory is the longest time that a slow absence counts for.
	memory = 250 * time.Millisecond
)

// visits counts spins, yields of the processor, and runs of blocking calls.
var visits uint32

// visit counts a sign of communication. It does not matter if two at once count as one.
func visit() { StoreRelease32(&visits, atomic.LoadUint32(&visits)+1) }

// evidence is what absences of one kind have shown. A slow one counts for 16 visits, and each further one for four times
// as many.
type evidence struct {
	slow   time.Duration // how late a goroutine must be, for each visit
	streak atomic.Int32  // the slow absences, less the prompt ones since
	visits atomic.Uint32 // at the last slow one
	until  atomic.Int64
}

// absence is a time in which a goroutine does not run.
type absence struct {
	due    time.Duration
	used   time.Duration // by the process at its start, or 0 if that was not read
	visits uint32
}

// leave begins an absence that is meant to last for d.
func (e *evidence) leave(d time.Duration) (a absence) {
	if e.streak.Load() > 0 && e.fresh() {
		a.used = processTime()
	}
	a.due, a.visits = Now()+d, atomic.LoadUint32(&visits)
	return a
}

// back ends an absence.
func (e *evidence) back(a absence, now time.Duration) {
	seen, streak := atomic.LoadUint32(&visits), e.streak.Load()
	switch least := e.slow * time.Duration(1+seen-a.visits); {
	case now < a.due: // it was woken, at a time that is not known
	case now-a.due >= least && (a.used == 0 || processTime()-a.used >= least/2):
		if a.used == 0 {
			streak = 0
		}
		e.visits.Store(seen)
		e.until.Store(int64(now + memory))
		e.streak.Store(min(streak+1, maxStreak))
	case streak > 0:
		e.streak.Store(streak - 1)
	}
}

func (e *evidence) fresh() bool { return Now() < time.Duration(e.until.Load()) }

// holds reports whether a streak of at least this length still counts.
func (e *evidence) holds(least int32) bool {
	streak := e.streak.Load()
	return streak >= least && atomic.LoadUint32(&visits)-e.visits.Load() < 4<<(2*streak) && e.fresh()
}

// processTime returns the time for which the process's threads have run.
func processTime() time.Duration {
	const clock = 2 // CLOCK_PROCESS_CPUTIME_ID, which every kernel has
	var t syscall.Timespec
	_, _, _ = syscall.RawSyscall(syscall.SYS_CLOCK_GETTIME, clock, uintptr(unsafe.Pointer(&t)), 0)
	return time.Duration(t.Nano())
}
