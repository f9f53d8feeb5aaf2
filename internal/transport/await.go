package transport

import (
	"context"

	"github.com/weft-hpc/weft/internal/progress"
)

// Patience returns the size to give progress.Spin for a transfer of some bytes. A network is slower than memory, and a
// waiter that parks too soon sets the poller going, which slows its peer until that parks too.
func Patience(bytes int) int { return 2*progress.Network + 4*bytes }

// Tries returns how many times in a row a Wire's Poll may ask its library. A lone waiter that spins saves trips into C
// that way. They are few, since those who want the link cannot interrupt them.
func Tries() int {
	if progress.Leading() && progress.Alone() {
		return 4
	}
	return 1
}

// Step polls once on behalf of a goroutine that is spinning. The caller does not hold the lock.
func (l *Link) Step() { l.mu.Step(l.Poll) }

// Park tells the poller that a waiter depends on it, until Unpark.
func (l *Link) Park() {
	l.pace.Watched++
	l.asked.Store(true)
	l.pace.Wake()
}

// Unpark undoes Park.
func (l *Link) Unpark() { l.pace.Watched-- }

// Wake makes the goroutines in Await check their conditions again. So does any poll that completes an operation.
func (l *Link) Wake() {
	for _, s := range l.waiters {
		s.Wake()
	}
	l.waiters = l.waiters[:0]
}

// Await polls, and then parks, until cond is true or ctx ends. It releases the lock meanwhile, but cond runs with it.
func (l *Link) Await(ctx context.Context, cond func() bool) error {
	if cond() {
		return nil
	}
	l.Flush()
	l.mu.Yield()
	moving := l.moving
	step := func() bool {
		return l.mu.Step(func() bool {
			l.Poll()
			moving = l.moving
			return cond()
		})
	}
	l.mu.Unlock()
	if !progress.Spin(Patience(0), step) && moving > 0 {
		progress.Spin(Patience(moving), step)
	}
	for l.mu.Lock(); !cond(); {
		if err := l.sleep(ctx); err != nil {
			return err
		}
	}
	return nil
}

// sleep lets go of the lock until the next Wake, or the end of ctx.
func (l *Link) sleep(ctx context.Context) error {
	s, ok := l.signals.Take()
	if !ok {
		s = progress.NewSignal()
	}
	l.waiters = append(l.waiters, s)
	l.Park()
	l.mu.Unlock()
	err := progress.Park(ctx, s) // a late wake stays in s, and its next user merely checks once more
	l.mu.Lock()
	l.Unpark()
	l.signals.Put(s)
	return err
}
