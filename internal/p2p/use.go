package p2p

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/weft-hpc/weft/internal/audit"
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/finding"
	"github.com/weft-hpc/weft/internal/handle"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/race"
	"github.com/weft-hpc/weft/internal/site"
	"github.com/weft-hpc/weft/internal/trace"
	"github.com/weft-hpc/weft/internal/watch"
)

// This file shows the program's operations to whatever observes them: check mode, the trace and the race detector.
// Everything in it is called with mu held.

// observed says that one of those does. The short ways are closed then. It is fixed once Init has returned.
var observed = race.Enabled

// use is what the observers know of one operation. It lasts until the program has seen the result, which is when the
// buffers are the program's again.
type use struct {
	audit.Receive // has the site of any kind of operation, in check mode

	comm      *Comm
	peer, tag int
	number    uint64 // of a collective
	goroutine uint64 // that has started a receive, if the rank is traced
	receive   bool
	posted    bool // the auditor has it
	starting  bool // a collective that waits for its agreement

	regions []audit.Region
	claimed bool   // checks.written has those that are written
	sum     uint64 // of the others, if it has a request
	loan    race.Loan
	unseen  bool // Go code writes to them meanwhile, which the race detector would report beside a loan

	request    *Request // nil for a blocking call
	selected   bool     // the program has called Done, and so learns the result as soon as there is one
	finished   bool
	outlived   bool // it has ended because its communicator has closed
	byProgram  bool // the program has cancelled it
	listed     bool
	prev, next *use
}

var uses struct {
	first  *use // of a list of those that may be on their way or be reported at the end
	order  uint64
	spares handle.Spares[*use]
}

func newUse(c *Comm) *use {
	u, ok := uses.spares.Take()
	if !ok {
		u = new(use)
	}
	if u.comm, u.peer = c, fault.None; checks.auditor != nil {
		u.Site = site.Here()
	}
	return u
}

func (u *use) list() {
	if u.listed, u.next, uses.first = true, uses.first, u; u.next != nil {
		u.next.prev = u
	}
}

func (u *use) add(region audit.Region) {
	if region.Site = u.Site; len(region.Mem) > 0 {
		u.regions = append(u.regions, region)
	}
}

// admit checks that no operation in progress writes to u's buffers.
func (u *use) admit() error {
	if checks.written.Empty() {
		return nil
	}
	for i := range u.regions {
		if other := checks.written.Meeting(&u.regions[i]); other != nil {
			return finding.Fail(fault.ErrInvalid, fmt.Sprintf(
				"a buffer overlaps one that a receive owns until its request has been waited for:\n\trank %d: %s\n\trank %[1]d: %[3]s, which owns it",
				fault.Rank(), u.Site.Text, other.Site.Text))
		}
	}
	return nil
}

// claim keeps other operations away from the buffers that u writes to.
func (u *use) claim() {
	for i := 0; i < len(u.regions) && checks.auditor != nil; i++ {
		if u.regions[i].Written {
			checks.written.Add(&u.regions[i])
			u.claimed = true
		}
	}
}

// touch tells the race detector what the operation does to its buffers.
func (u *use) touch() {
	for i := range u.regions {
		if region := &u.regions[i]; !u.unseen || !region.Written {
			for run := range region.Runs() {
				race.Touch(run, region.Written)
			}
		}
	}
}

// observe comes before r starts to send or receive m, whose buffer spans mem. After an error, r is as it was.
func (r *operation) observe(c *Comm, m *Message, mem []byte) error {
	u := newUse(c)
	if u.peer, u.tag, u.receive, u.Layout = m.Peer, m.Tag, m.Mode >= Receive, m.Layout; m.Mode != Append {
		u.add(audit.Region{Mem: mem, View: m.View.Gapped(), ElemSize: m.Layout.Size, Written: u.receive})
	}
	if err := u.admit(); err != nil {
		u.free()
		return err
	}
	if r.use = u; race.Enabled {
		u.touch()
	}
	if u.receive {
		if uses.order++; trace.On() {
			u.goroutine = site.Goroutine()
		}
		if u.Order, u.posted = uses.order, c.audit != nil; u.posted {
			c.audit.Post(&u.Receive, pattern(m.Peer, m.Tag))
		}
		u.list()
		return nil
	}
	bytes := len(mem)
	if m.View != nil {
		bytes = m.View.Count * m.Layout.Size
	}
	if c.audit != nil {
		c.audit.Sending(c.worldRank(m.Peer), c.rank, m.Tag, bytes, m.Layout, u.Site)
	}
	if trace.On() {
		trace.Sent(trace.Message{Context: c.context(), Peer: c.worldRank(m.Peer), Tag: m.Tag, Bytes: bytes})
	}
	return nil
}

// context returns c's id for the trace.
func (c *Comm) context() int64 {
	if !c.named {
		return -1
	}
	return c.id
}

// received is given the outcome and the error of a receive that has got a message, and returns its error.
func (u *use) received(o libmpi.Outcome, err error) error {
	c, bytes := u.comm, o.Bytes
	from := c.worldRank(int(o.Source))
	if trace.On() {
		trace.Received(trace.Message{Context: c.context(), Peer: from, Tag: int(o.Tag), Bytes: bytes, Goroutine: u.goroutine})
	}
	if !u.posted || checks.auditor == nil {
		return err
	}
	truncated := err != nil && errors.Is(err, fault.ErrTruncated)
	if truncated {
		bytes = -1
	}
	if mistake := c.audit.Received(&u.Receive, envelopeOf(o), from, bytes); mistake != "" && !truncated {
		return cmp.Or(finding.Fail(fault.ErrType, mistake), err)
	}
	return err
}

// lend ties u to the request that the program is about to get. The buffers stay the operation's until release.
func (u *use) lend(h *Request) {
	if u.request, h.use = h, u; checks.auditor != nil {
		u.sum = audit.Checksum(u.regions)
	}
	if race.Enabled {
		u.loan = race.Lend(u.touch)
	}
}

// lendToCollective is lend for a collective, which may have started or even finished.
func (u *use) lendToCollective(h *Request, p *plan) {
	u.unseen = p.goOp != nil || p.misplaced != nil
	if u.lend(h); h.r.stage == finished {
		u.finished = true
		u.unclaim()
		return
	}
	h.r.use = u
	u.list()
}

// endUse comes as r finishes, and returns its cause.
func (r *operation) endUse(cause error) error {
	u := r.use
	if u.finished, u.outlived = true, cause != nil && errors.Is(cause, errCommClosed); u.posted {
		u.posted = false
		u.comm.audit.Withdraw(&u.Receive)
	}
	if !u.receive { // the program may drop such a request, so nothing else may refer to u
		u.unlist()
		u.unclaim()
	}
	switch {
	case u.request == nil && r.reusable: // handOut is yet to come
		return cause
	case u.request == nil:
		u.free()
	case u.selected:
		cause = cmp.Or(cause, u.release())
	}
	r.use = nil
	return cause
}

// release gives the buffers back to the program, and returns an error if it has changed them.
func (u *use) release() (err error) {
	u.loan.Return()
	if checks.auditor != nil && u.Site != nil && audit.Checksum(u.regions) != u.sum {
		err = finding.Fail(fault.ErrInvalid, fmt.Sprintf(
			"a send buffer was changed before its request had been waited for:\n\trank %d: %s%v", fault.Rank(), u.Site.Text, u.subject()))
	}
	if u.selected && ending && checks.auditor != nil && u.neglected() {
		leftOver(u.neglect())
	}
	u.request.use = nil
	u.free()
	return err
}

func (u *use) unlist() {
	if !u.listed {
		return
	}
	if u.prev == nil {
		uses.first = u.next
	} else {
		u.prev.next = u.next
	}
	if u.next != nil {
		u.next.prev = u.prev
	}
	u.listed, u.prev, u.next = false, nil, nil
}

func (u *use) unclaim() {
	for i := 0; i < len(u.regions) && u.claimed; i++ {
		checks.written.Remove(&u.regions[i])
	}
	u.claimed = false
}

func (u *use) free() {
	u.unlist()
	u.unclaim()
	clear(u.regions)
	if *u = (use{regions: u.regions[:0]}); len(uses.spares) < maxSpares {
		uses.spares.Put(u)
	}
}

// neglected reports whether u is a receive that has got no message, and that the program has neither cancelled nor waits for.
func (u *use) neglected() bool {
	return u.receive && u.outlived && !u.byProgram && u.request != nil && u.request.waiters == 0
}

func (u *use) neglect() string {
	return fmt.Sprintf("rank %d never completed a request: %s%v", fault.Rank(), u.Site.Text, u.subject())
}

// subject says what the operation waits for.
func (u *use) subject() watch.Subject {
	if u.comm == nil {
		return watch.Nothing
	}
	if u.number > 0 {
		return watch.Subject{Peer: fault.None, Meeting: u.comm.meeting, Number: u.number}
	}
	return u.comm.subject(u.peer, u.tag)
}

// subject describes a wait for a message to or from a peer, which may be Any.
func (c *Comm) subject(peer, tag int) watch.Subject {
	s := watch.Subject{Peer: peer, Kind: "tag", ID: tag}
	if checks.auditor != nil {
		if s.Ranks, _ = c.group(c.inter); uint(peer) < uint(len(s.Ranks)) {
			s.Ranks = s.Ranks[peer : peer+1]
		}
	}
	return s
}

// anyUseMoving reports whether an operation may be taking long for a reason that the auditor does not see: it is a
// collective that all ranks have started, or a long receive whose message may have no note.
func anyUseMoving() bool {
	for u := uses.first; u != nil; u = u.next {
		switch {
		case u.finished:
		case u.number > 0 && !u.starting && u.comm.audit.Checks() && (finding.Strict() || u.comm.audit.Settled()):
			return true
		case u.receive && !u.comm.audit.Checks() && (len(u.regions) == 0 || len(u.regions[0].Mem) > 64<<10):
			return true
		}
	}
	return false
}

// Lend has a request that Track or Driven has made return a loan when the program learns its result.
func (h *Request) Lend(loan race.Loan) {
	if !race.Enabled {
		return
	}
	mu.Lock()
	defer mu.Unlock()
	if h.use = (&use{loan: loan, request: h, finished: h.collect()}); !h.use.finished {
		h.r.use = h.use
	}
}

// cancelled notes why a receive is being withdrawn.
func (u *use) cancelled(cause error) {
	if u != nil {
		u.Cancelled, u.byProgram = true, u.byProgram || errors.Is(cause, context.Canceled)
	}
}
