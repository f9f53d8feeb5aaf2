package collective

import (
	"context"
	"time"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/p2p"
	"github.com/weft-hpc/weft/internal/progress"
	"github.com/weft-hpc/weft/internal/watch"
)

// This file is who runs a team's machine: a blocking call, or else the team's goroutine.

// delegate gives an operation to the team's goroutine. mu is held, and no blocking call drives.
func (t *Team) delegate(o *operation) {
	t.incoming = append(t.incoming, o)
	t.news.Store(true)
	if t.work == nil {
		t.work = progress.NewSignal()
		go t.serve()
	}
	if t.driving {
		t.segment.Wake()
	} else {
		t.driving = true
		t.work.Wake()
	}
}

func (t *Team) serve() {
	for range t.work {
		for t.mu.Lock(); len(t.incoming) > 0; t.mu.Lock() {
			t.admitNews()
			t.mu.Unlock()
			t.drive(context.Background())
		}
		t.rest()
		t.mu.Unlock()
	}
}

// admitNews and rest are called with mu held.
func (t *Team) admitNews() {
	for _, o := range t.incoming {
		t.enqueue(o)
	}
	clear(t.incoming)
	t.incoming = t.incoming[:0]
	t.news.Store(false)
}

func (t *Team) rest() {
	if t.driving = false; t.ref.Closed() {
		t.idle.Broadcast()
	}
}

// drive runs the machine until its queue is empty.
func (t *Team) drive(ctx context.Context) {
	for t.poll(); t.first != nil; {
		if watch.On() {
			*t.segment.Subject() = t.subject(t.first)
		}
		_ = t.segment.Await(ctx, t.first.bytes, t.poll, t.parking) // fails only when the context ends
		if t.first != nil && ctx.Err() != nil {
			t.fail(t.first.sequence, fault.Ended(ctx))
		}
	}
	if t.timing {
		t.timing = false
		t.timer.Stop()
		t.overdue.Store(false)
		if t.direct {
			p2p.StopServing()
		}
	}
}

// poll reports whether it has achieved anything.
func (t *Team) poll() bool {
	if t.first == nil {
		return true
	}
	if t.news.Load() {
		t.mu.Lock()
		t.admitNews()
		t.mu.Unlock()
	}
	if t.ref.Closed() {
		t.fail(t.first.sequence, errClosed)
		return true
	}
	if from := t.segment.FailsFrom(); from <= t.last.sequence {
		t.fail(from, nil)
		return true
	}
	moved, stuck := t.advance()
	if t.segment.Flush(); stuck != nil {
		t.fail(stuck.sequence, stuck.cause)
	} else if !moved && t.overdue.Load() {
		return t.compare()
	} else if !moved && t.busy {
		p2p.Poll()
	}
	return moved || stuck != nil
}

// fail ends the operations from one on, here and on the other ranks. cause is nil if the segment has it.
func (t *Team) fail(from uint64, cause error) {
	if first := t.segment.Fail(from, cause); cause == nil {
		cause = first
	}
	t.settled = min(t.settled, max(from, t.first.sequence))
	t.abandon(from, failed(cause))
}

func (t *Team) parking() {
	if t.timing {
		return
	}
	if t.direct {
		p2p.Serve()
	}
	if t.timing = true; t.timer == nil {
		t.timer = time.AfterFunc(probeAfter, func() {
			t.overdue.Store(true)
			t.segment.Wake()
		})
	} else {
		t.timer.Reset(probeAfter)
	}
}

// compare holds the oldest operation against that of the members on either side, and reports whether it has failed.
func (t *Team) compare() bool {
	o := t.first
	if o.sequence >= t.probed {
		t.probed = o.sequence + 1
		t.segment.Probe(o.sequence, o.raw())
	}
	p := t.segment.Probed()
	if theirs := labelOf(&p.Label); p.Valid && p.Operation == o.sequence && !o.matches(theirs) {
		t.fail(o.sequence, disagreement(o.label, theirs))
		return true
	}
	return false
}
