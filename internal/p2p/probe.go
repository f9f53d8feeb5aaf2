package p2p

import (
	"context"
	"errors"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/job"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/match"
	"github.com/weft-hpc/weft/internal/trace"
	"github.com/weft-hpc/weft/internal/watch"
)

// Probe waits for the message that a receive would get, and describes it.
func (c *Comm) Probe(ctx context.Context, l *layout.Layout, source, tag int) (status Status, err error) {
	if trace.On() {
		defer trace.Enter().Leave()
	}
	subject := func() watch.Subject { return c.subject(source, tag) }
	err = awaitSubject(ctx, "Probe", subject, func(int) (found bool, err error) {
		status, found, err = c.peek(pattern(source, tag), l.Size)
		return found, err
	})
	if errors.Is(err, fault.ErrDied) {
		mu.Lock()
		defer mu.Unlock()
		peer, cause := c.nameDead(source, errors.Unwrap(err))
		err = fault.Wrap("Probe", peer, cause)
	}
	return status, err
}

// Iprobe is Probe that does not wait.
func (c *Comm) Iprobe(l *layout.Layout, source, tag int) (Status, bool, error) {
	mu.Lock()
	defer mu.Unlock()
	status, found, err := c.peek(pattern(source, tag), l.Size)
	if !found && err == nil && !job.Threaded() {
		err = poll()
	}
	return status, found, fault.Wrap("Iprobe", source, err)
}

// peek looks for the oldest message that fits, among those that no receive is owed. mu is held.
func (c *Comm) peek(want match.Pattern, elemSize int) (status Status, found bool, err error) {
	if err := c.checkAddress(want.Source, want.Tag, true); err != nil {
		return Status{}, false, err
	}
	if want.Source == libmpi.ProcNull {
		return fromNowhere, true, nil
	}
	if c.overRings(want.Source) && c.matcher.Peek(want) == nil {
		if err := advanceRings(true); err != nil {
			return Status{}, false, err
		}
	}
	var o libmpi.Outcome
	for {
		if u := c.matcher.Peek(want); u != nil {
			o = libmpi.Outcome{Source: int32(u.Envelope.Source), Tag: int32(u.Envelope.Tag), Bytes: u.Value.size}
			break
		}
		if !c.overMPI(want.Source) {
			return Status{}, false, nil
		}
		if o, found = libmpi.Iprobe(c.handle, want.Source, want.Tag); !found {
			return Status{}, false, o.Err
		}
		if !c.matcher.Wanted(envelopeOf(o)) {
			break
		}
		if err := c.pull(); err != nil {
			return Status{}, false, err
		}
	}
	status, err = received(o, o.Bytes, elemSize)
	return status, true, err
}
