package p2p

import (
	"cmp"
	"context"
	"math"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/job"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/race"
	"github.com/weft-hpc/weft/internal/trace"
	"github.com/weft-hpc/weft/internal/watch"
)

// Partitioned is one side of a message in equal parts. Between ranks of a job that is all Weft's, the parts travel as
// ordinary messages (parts.go). Otherwise the message is one of MPI's own, which is what a C rank matches.
type Partitioned struct {
	lasting
	message Message
	parts   int
	pair    *pair // nil if MPI has the message, or if the peer is ProcNull

	// Of the latest request, guarded by mu:
	marked   []bool // a send's parts that are ready
	unmarked int
}

// maxEmptyParts bounds the parts of an empty buffer, which take memory although their elements do not.
const maxEmptyParts = 1 << 20

// PartitionedInit prepares a send or a receive. It is local.
func (c *Comm) PartitionedInit(op string, m *Message, parts int) (*Partitioned, error) {
	mu.Lock()
	defer mu.Unlock()
	p := &Partitioned{lasting: lasting{comm: c, op: op}, message: *m, parts: parts}
	if err := p.prepare(); err != nil {
		p.pin.Unpin()
		return nil, fault.Wrap(op, m.Peer, err)
	}
	p.keep()
	return p, nil
}

func (p *Partitioned) receives() bool { return p.message.Mode == Receive }

func (p *Partitioned) prepare() (err error) {
	c, m := p.comm, &p.message
	if err := cmp.Or(m.Err, c.usable(), job.CheckThread()); err != nil {
		return err
	}
	switch n := len(m.Buf) / m.Layout.Size; {
	case p.receives() && (m.Peer == libmpi.Any || m.Tag == libmpi.Any):
		return fault.Invalid("a partitioned receive takes no wildcard")
	case p.parts < 1 || n%p.parts != 0:
		return fault.Invalid("the buffer has %d elements, which do not divide into %d parts", n, p.parts)
	case p.parts > math.MaxInt32 || n == 0 && p.parts > maxEmptyParts:
		return fault.Invalid("there are %d parts; a buffer can have %d, or %d if it is empty", p.parts, math.MaxInt32, maxEmptyParts)
	}
	if err := c.checkAddress(m.Peer, m.Tag, false); err != nil || m.Peer == libmpi.ProcNull {
		return err
	}
	if p.pair = c.newPair(m, p.parts); p.pair != nil {
		return nil
	}
	if err := libmpi.Partitioned.Check(); err != nil {
		return err
	}
	libmpi.Pin(&p.pin, m.Buf)
	p.native, err = libmpi.PartitionedInit(c.handle, libmpi.BufferOf(m.Buf, m.Layout.Kind), p.parts, m.Peer, m.Tag, p.receives())
	return err
}

// subject leaves the wait out of the search for deadlocks, which does not see the parts that are on their way.
func (p *Partitioned) subject() watch.Subject {
	return watch.Subject{Peer: p.message.Peer, Kind: "tag", ID: p.message.Tag, Needs: func(watch.Subject) []watch.Need { return nil }}
}

// Start starts the message. The caller sees to it that the last request has completed, and that p is open.
func (p *Partitioned) Start() (*Request, error) {
	if trace.On() {
		defer trace.Enter().Leave()
	}
	mu.Lock()
	defer mu.Unlock()
	c, m := p.comm, &p.message
	if err := cmp.Or(c.usable(), job.CheckThread()); err != nil {
		return nil, fault.Wrap(p.op, m.Peer, err)
	}
	r := p.newRequest(m.Peer, len(m.Buf))
	r.about, r.status = p.subject, Status{m.Peer, m.Tag, len(m.Buf) / m.Layout.Size}
	if p.receives() {
		race.Touch(m.Buf, true)
	} else {
		r.status.Source, p.marked, p.unmarked = c.rank, append(p.marked[:0], make([]bool, p.parts)...), p.parts
	}
	switch {
	case m.Peer == libmpi.ProcNull:
		r.status, r.probe = fromNowhere, func(int) (bool, error) { return p.unmarked == 0, nil }
	case p.pair != nil:
		r.probe = p.pair.start()
	case p.holdsBack():
		r.stage = driven
	default:
		p.startNative(r)
	}
	p.last = r.handOut()
	return p.last, nil
}

// holdsBack reports whether MPI sees a send only once all of its parts are ready.
func (p *Partitioned) holdsBack() bool {
	return p.native != 0 && !p.receives() && libmpi.Has(libmpi.MisreportsParts)
}

// startNative gives r to MPI. mu is held.
func (p *Partitioned) startNative(r *operation) {
	r.plan = &plan{open: 1} // MPI cannot give up on it, any more than on a collective
	r.started(libmpi.Restart(p.native, 0))
}

// checkPart fails unless a call that is for a receive, or else for a send, can ask about a part now. mu is held.
func (p *Partitioned) checkPart(part int, receive bool) error {
	switch {
	case p.receives() != receive:
		return fault.Invalid("this call is not for an operation from %s", p.op)
	case uint(part) >= uint(p.parts):
		return fault.Invalid("part %d is outside 0 to %d", part, p.parts-1)
	case p.last == nil:
		return fault.Invalid("Start has not been called")
	case p.last.collect() && p.last.err != nil:
		return p.last.err
	}
	return job.CheckThread()
}

// Ready lets parts of a send go. If one of them is refused, it marks none.
func (p *Partitioned) Ready(op string, parts []int) error {
	if trace.On() {
		defer trace.Enter().Leave()
	}
	mu.Lock()
	defer mu.Unlock()
	return fault.Wrap(op, p.message.Peer, p.ready(parts))
}

func (p *Partitioned) ready(parts []int) (err error) {
	for i, part := range parts {
		if err = p.checkPart(part, false); err == nil && p.marked[part] {
			err = fault.Invalid("part %d has been marked ready already since the last Start", part)
		}
		if err != nil {
			for _, part := range parts[:i] {
				p.marked[part] = false
			}
			return err
		}
		p.marked[part] = true
	}
	size := len(p.message.Buf) / p.parts
	if p.unmarked -= len(parts); len(parts) == 0 || p.message.Peer == libmpi.ProcNull {
		return nil
	}
	if traffic.sent.Add(size * len(parts)); trace.On() {
		trace.Accessed(p.comm.worldRank(p.message.Peer), size*len(parts), 0)
	}
	for _, part := range parts {
		race.Touch(p.message.Buf[part*size:][:size], false)
	}
	switch r := p.last.r; {
	case p.pair != nil:
		p.pair.ready(parts)
	case !p.holdsBack():
		for _, part := range parts {
			err = cmp.Or(err, libmpi.PartReady(p.native, part))
		}
	case p.unmarked == 0:
		if p.startNative(r); r.stage == finished {
			return r.err
		}
		for part := range p.parts {
			err = cmp.Or(err, libmpi.PartReady(p.native, part))
		}
		r.enlist()
		pace.Wake() // a goroutine may have parked for r
	}
	return err
}

// Arrived advances a receive, and reports whether a part is there.
func (p *Partitioned) Arrived(op string, part int) (arrived bool, err error) {
	mu.Lock()
	defer mu.Unlock()
	if arrived, err = p.arrived(part, p.last); !arrived && err == nil {
		if err = poll(); err == nil {
			arrived, err = p.arrived(part, p.last)
		}
	}
	return arrived, fault.Wrap(op, p.message.Peer, err)
}

// arrived reports whether a part of the message for request h has come. mu is held.
func (p *Partitioned) arrived(part int, h *Request) (bool, error) {
	switch err := p.checkPart(part, true); {
	case err != nil:
		return false, err
	case h.collect():
		return h.err == nil, h.err
	case p.pair != nil:
		return p.pair.arrived(part), nil
	case p.native == 0: // the peer is ProcNull
		return true, nil
	case libmpi.Has(libmpi.MisreportsParts):
		return false, nil
	}
	return libmpi.PartArrived(p.native, part)
}

// WaitPart waits until a part of a receive is there.
func (p *Partitioned) WaitPart(ctx context.Context, op string, part int) error {
	if trace.On() {
		defer trace.Enter().Leave()
	}
	mu.Lock()
	h := p.last
	mu.Unlock()
	if h == nil {
		_, err := p.Arrived(op, part)
		return err
	}
	return awaitSubject(ctx, op, p.subject, func(int) (bool, error) { return p.arrived(part, h) })
}
