package p2p

import (
	"context"
	"errors"
	"regexp"
	"runtime"

	"github.com/weft-hpc/weft/internal/audit"
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/finding"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/race"
	"github.com/weft-hpc/weft/internal/trace"
	"github.com/weft-hpc/weft/internal/watch"
)

// This file shows collectives to their observers. In strict check mode, MPI sees a collective only once the ranks have
// agreed on it: a blocking one waits for that, and a non-blocking one is started then. Agreements end in order, so all
// ranks still start their collectives in the same order.

// call is a collective call as its observers see it.
type call struct {
	use   *use // nil if nothing observes it, or if its arguments are wrong, since it then takes no part
	wait  *watch.Wait
	trace trace.Call
	part  trace.Collective
}

// described is the memory for one description at a time. Guarded by mu.
var described audit.Call

// attend comes first in a collective on c. k is nil for one that has no buffers of MPI's kind, and shape then says what
// the ranks must agree on. If there is an error, the collective must not go on. Either way, v.depart follows.
func (v *call) attend(c *Comm, op string, k *Call, shape *audit.Call) (err error) {
	if trace.On() {
		v.trace = trace.Enter()
	}
	var dst, src side
	inPlace, valid := false, observed && !c.private
	if valid && k != nil && k.Kind != libmpi.Barrier {
		if valid = k.Err == nil && (!kinds[k.Kind].reduces || k.Reducer.check() == nil); valid {
			inPlace, err = c.checkCall(k, &dst, &src, &c.lists)
			valid = err == nil
		}
	}
	subject, started := watch.Nothing, k != nil && k.started
	var agreed *operation
	if err = nil; valid {
		mu.Lock()
		if agreed, err = v.join(c, op, k, shape, &dst, &src, inPlace); err == nil {
			subject = v.use.subject()
		}
		mu.Unlock()
	}
	if watch.On() && !started {
		v.wait = watch.Begin(context.Background(), subject)
	}
	if agreed != nil {
		mu.Lock()
		_, err = agreed.await(context.Background())
		err = errors.Unwrap(err) // the caller names the operation
	}
	return err
}

// join counts a collective whose arguments are right. It returns a borrowed request if there is an agreement to wait for.
// mu is held.
func (v *call) join(c *Comm, op string, k *Call, shape *audit.Call, dst, src *side, inPlace bool) (agreed *operation, err error) {
	u := newUse(c)
	if k != nil {
		u.addSides(c, k, dst, src, inPlace)
	}
	if err := u.admit(); err != nil {
		u.free()
		return nil, err
	}
	u.claim()
	if c.calls++; c.meeting != nil {
		c.meeting.Enter()
	}
	v.use, u.number = u, c.calls
	if trace.On() {
		v.part = c.traceCollective(k, dst, src)
	}
	if race.Enabled {
		u.touch()
	}
	if c.audit == nil {
		return nil, nil
	}
	if k != nil {
		shape = c.describe(k, dst, src)
	}
	switch shape.Site = u.Site; {
	case !finding.Strict():
		c.audit.Agree(shape, adviser{})
	case k != nil && k.started:
		u.starting = true // Begin goes on from here
		return nil, nil
	default:
		agreed = borrow(op, fault.None)
		agreed.stage = driven
		c.audit.Agree(shape, (*verdictWait)(agreed))
	}
	advanceAgreements()
	pace.Resume()
	return agreed, nil
}

// depart undoes attend.
func (v *call) depart() {
	if v.wait != nil {
		v.wait.End()
	}
	if v.use != nil {
		mu.Lock()
		v.use.free()
		mu.Unlock()
	}
	switch {
	case !trace.On():
	case v.part.Number > 0:
		v.trace.LeaveCollective(v.part)
	default:
		v.trace.Leave()
	}
}

func (c *Comm) isRoot(root int) bool { return root == libmpi.Root || !c.inter && root == c.rank }

// addSides lists the buffers of a collective.
func (u *use) addSides(c *Comm, k *Call, dst, src *side, inPlace bool) {
	add := func(s *side, written bool) {
		if s.form != varied && s.parts == nil {
			u.add(audit.Region{Mem: s.mem, Written: written})
			return
		}
		for i := range s.n {
			part := s.part(i, k.Layout.Size)
			u.add(audit.Region{Mem: part.Mem, View: part.View, ElemSize: k.Layout.Size, Written: written})
		}
	}
	switch t := kinds[k.Kind]; {
	case k.broadcasts():
		add(dst, !c.isRoot(k.Root))
	case !inPlace:
		add(dst, true)
		add(src, false)
	case t.flow == fromRoot || t.reduces:
		add(src, t.reduces)
	default:
		add(dst, true)
	}
}

// describe says what the ranks must agree on in a collective whose sides have been checked. mu is held.
func (c *Comm) describe(k *Call, dst, src *side) *audit.Call {
	t, d := kinds[k.Kind], &described
	*d = audit.Call{Form: 2 * int(k.Kind), Layout: k.Layout, Out: d.Out[:0], In: d.In[:0]}
	if k.broadcasts() {
		d.Form = 2 * int(libmpi.Bcast)
	}
	if k.started {
		d.Form++
	}
	if k.Kind == libmpi.Barrier {
		return d
	}
	size := k.Layout.Size
	if d.Bytes = max(dst.count, src.count) * size; t.flow == toRoot || t.flow == fromRoot {
		c.describeRoot(d, k.Root)
	}
	switch {
	case t.reduces:
		if d.Op, d.Function = k.Reducer.name(); t.src != whole {
			d.Bytes = len(src.mem)
		}
		if !c.inter {
			d.Counts = k.SrcBlocks.Counts
		}
	case t.dst == varied || t.src == varied || t.flow == amongNeighbors || c.inter && t.flow == amongAll:
		if k.InPlace {
			src = dst
		}
		d.Blocks, d.Bytes = true, -1
		d.Out, d.In = c.listBlocks(d.Out, k, src, false), c.listBlocks(d.In, k, dst, true)
	}
	return d
}

func (c *Comm) describeRoot(d *audit.Call, root int) {
	d.Rooted, d.Idle, d.GivenRoot, d.Root = true, root == libmpi.ProcNull, root, c.worldRank(root)
	if root == libmpi.Root {
		d.Root = fault.Rank()
	}
}

func (c *Comm) listBlocks(list []audit.Block, k *Call, s *side, receive bool) []audit.Block {
	for b := range c.blocksOf(k, s, receive) {
		list = append(list, audit.Block{Rank: c.worldRank(b.peer), Bytes: b.size})
	}
	return list
}

// name returns the reduction's name for check mode, and that of its function if another would have another.
func (r Reducer) name() (op, function string) {
	if r.custom == nil {
		return opNames[r.op], ""
	}
	function, known := functionNames[r.code]
	if !known && checks.oneProgram && r.code != 0 {
		if function = runtime.FuncForPC(r.code).Name(); unnamed.MatchString(function) {
			function = ""
		}
		functionNames[r.code] = function
	}
	return "an operation of the program's", function
}

// unnamed matches what the compiler calls literals and wrappers, of which it may make several for one function.
var unnamed = regexp.MustCompile(`\.func\d|\[|-fm$`)

var (
	opNames = [...]string{
		libmpi.Sum: "Sum", libmpi.Prod: "Prod", libmpi.Min: "Min", libmpi.Max: "Max", libmpi.BitAnd: "BitAnd", libmpi.BitOr: "BitOr",
		libmpi.BitXor: "BitXor", libmpi.And: "And", libmpi.Or: "Or", libmpi.Xor: "Xor", libmpi.MinLoc: "MinLoc", libmpi.MaxLoc: "MaxLoc",
	}
	functionNames = map[uintptr]string{} // guarded by mu
)

// mismatch returns the cause for a conflict, or nil if there is none.
func mismatch(conflict string) error {
	if conflict == "" {
		return nil
	}
	return fault.New(fault.ErrMismatch, "%s", conflict)
}

// adviser hears the verdicts in advisory mode.
type adviser struct{}

func (adviser) Agreed(conflict string, first bool) {
	if conflict != "" && first {
		finding.Report(mismatch(conflict).Error())
	}
}

// verdictWait is a blocking collective's wait for its verdict.
type verdictWait operation

func (r *verdictWait) Agreed(conflict string, _ bool) { (*operation)(r).finish(mismatch(conflict)) }

// deferredStart is a non-blocking collective that waits for its verdict.
type deferredStart struct {
	r *operation
	p *plan
}

// deferStart makes r the request for a collective that starts once the ranks have agreed. mu is held.
func (c *Comm) deferStart(r *operation, p *plan, k *Call) {
	var dst, src side
	if k.Kind != libmpi.Barrier {
		mu.Unlock()
		_, _ = c.checkCall(k, &dst, &src, &c.lists) // it has passed before
		mu.Lock()
	}
	c.ref.Acquire()
	r.comm, r.stage = c, driven
	shape := c.describe(k, &dst, &src)
	shape.Site = r.use.Site
	c.audit.Agree(shape, &deferredStart{r, p})
	pace.Resume()
}

func (d *deferredStart) Agreed(conflict string, _ bool) {
	if conflict != "" {
		d.fail(mismatch(conflict))
		return
	}
	r, p := d.r, d.p
	r.use.starting, p.open = false, 1+len(p.rest)
	for i := range p.open {
		part, k := p.part(r.op, i)
		h, err := k.Call(r.comm.handle, true)
		r.comm.adoptPart(part, p, k, h, err)
	}
	r.stage = unstarted
	r.follow(p)
}

func (d *deferredStart) fail(cause error) {
	d.p.misplaced = nil
	d.p.release()
	d.r.finish(cause)
}
