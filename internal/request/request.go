// Package request is how an operation of a polled library is waited for, whether it is MPI's or libfabric's: a spin
// that drives the library, and then a park during which the poller does.
package request

import (
	"context"

	"github.com/weft-hpc/weft/internal/progress"
	"github.com/weft-hpc/weft/internal/watch"
)

// Operation is a library's request. Its methods are called with the library's lock held, unless they say otherwise.
type Operation interface {
	// Finished reports whether it has its result.
	Finished() bool
	// Watch makes the poller responsible for it, calls Latch.Watch, and says what it waits for.
	Watch() watch.Subject
	// Withdraw ends it with a cause if that loses nothing. It finishes soon in either case.
	Withdraw(cause error)
	// Step is one turn of a spin, without the lock. It reports whether the operation has finished.
	Step() bool
	// Park is watch.Park, without the lock, for a library that may have to be polled meanwhile.
	Park(ctx context.Context, c <-chan struct{}, s watch.Subject) error
}

// Latch tells an operation's waiters that it has finished. The library's lock guards it.
type Latch struct {
	wake    progress.Signal // of a blocking call, which uses the latch again
	done    chan struct{}
	watched bool
	offer   *watch.Wait // of done, if the program has it
}

// Reusable returns a latch for Complete. The zero Latch is for Done.
func Reusable() Latch { return Latch{wake: progress.NewSignal()} }

// Watch notes that somebody may park, and reports whether that is news.
func (l *Latch) Watch() (first bool) {
	first, l.watched = !l.watched, true
	return first
}

// Open wakes the waiters, and reports whether there may have been any.
func (l *Latch) Open() (watched bool) {
	switch watched, l.watched = l.watched, false; {
	case !watched:
	case l.wake != nil:
		l.wake.Wake()
	default:
		close(l.done)
		l.offer.End()
		l.offer = nil
	}
	return watched
}

// Complete waits for the operation of a blocking call, which the end of ctx withdraws. size is as in progress.Spin.
// mu is held before and after. An error says why the library cannot be polled, and the operation has then not finished.
func (l *Latch) Complete(ctx context.Context, mu *progress.Mutex, op Operation, size int) error {
	if !op.Finished() {
		mu.Unlock()
		progress.Spin(size, op.Step)
		mu.Lock()
	}
	if op.Finished() {
		return nil
	}
	subject := op.Watch()
	mu.Unlock()
	err := op.Park(ctx, l.wake, subject)
	if err != nil && ctx.Err() != nil {
		mu.Lock()
		op.Withdraw(err)
		mu.Unlock()
		err = op.Park(context.Background(), l.wake, subject)
	}
	mu.Lock()
	return err
}

// Done returns a channel that is closed when an operation that the program holds has finished. It takes mu.
func (l *Latch) Done(mu *progress.Mutex, op Operation) (<-chan struct{}, watch.Subject) {
	return l.channel(mu, op, watch.On())
}

// channel is Done. offered says that the wait on the channel will not announce itself.
func (l *Latch) channel(mu *progress.Mutex, op Operation, offered bool) (<-chan struct{}, watch.Subject) {
	mu.Lock()
	defer mu.Unlock()
	if op.Finished() {
		return progress.Closed, watch.Nothing
	}
	if l.done == nil {
		l.done = make(chan struct{})
	}
	subject := op.Watch()
	if offered {
		l.offer = l.offer.Offer(subject)
	}
	return l.done, subject
}

// Wait waits for such an operation, which has a name, and lives on if ctx ends first. A negative size forbids a spin.
func (l *Latch) Wait(ctx context.Context, mu *progress.Mutex, op Operation, name string, size int) error {
	if ctx.Err() == nil && size >= 0 && progress.Spin(size, op.Step) {
		return nil
	}
	done, subject := l.channel(mu, op, false)
	subject.Of = name
	return op.Park(ctx, done, subject)
}
