package p2p

import (
	"errors"
	"fmt"
	"hash/fnv"
	"slices"

	"github.com/weft-hpc/weft/internal/audit"
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/job"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/trace"
)

// Persistent is a collective that is started many times. Ranks may start several in different orders, so it cannot be a
// non-blocking collective on its communicator. All ranks choose the same of three ways:
//   - a schedule of messages with tags of its own (schedule.go);
//   - MPI's persistent collective, which is what a C rank matches;
//   - where MPI has none that works, the non-blocking form on a copy of the communicator.
type Persistent struct {
	lasting
	call     Call
	dst, src side
	inPlace  bool
	seen     *Comm // what the observers count its starts on, apart from the communicator's other collectives

	schedule *schedule
	copy     *Comm

	plan     plan
	ending   func([]byte) error
	panicked any
}

// recording takes the non-blocking collective that the program calls to say which persistent one it wants.
type recording struct {
	op      string
	call    Call
	request *Request // what it has got for the last
	calls   int
}

var errRecorded = fault.Invalid("CollectiveInit has only noted this call; use the request from Persistent.Start")

// take comes in place of starting k.
func (rec *recording) take(op string, k *Call) *Request {
	rec.op, rec.call = op, *k
	for _, b := range [...]*Blocks{&rec.call.DstBlocks, &rec.call.SrcBlocks} {
		b.Counts, b.Offsets = slices.Clone(b.Counts), slices.Clone(b.Offsets)
	}
	rec.call.DstViews, rec.call.SrcViews = slices.Clone(k.DstViews), slices.Clone(k.SrcViews)
	rec.calls++
	rec.request = &Request{valid: true, err: fault.Wrap(op, fault.None, errRecorded)}
	return rec.request
}

// record returns the collective that start begins on c.
func (c *Comm) record(op string, start func() (*Request, error)) (rec *recording, err error) {
	if start == nil {
		return nil, fault.Wrap(op, fault.None, fault.Invalid("the function is nil"))
	}
	if err := c.enter(op, 0); err != nil {
		return nil, err
	}
	rec, outer := new(recording), c.order.recording
	if c.order.recording = rec; outer != nil {
		c.order.recording, err = outer, fault.Invalid("another is in progress on the communicator")
	}
	if err = c.leave(op, err); err != nil {
		return nil, err
	}
	defer func() {
		mu.Lock()
		defer mu.Unlock()
		c.order.recording = nil
	}()
	r, err := start()
	if err == nil && (rec.calls != 1 || r != rec.request) {
		err = fault.Wrap(op, fault.None, fault.Invalid(
			"the function must call one non-blocking collective on this communicator and return its request; it has called %d", rec.calls))
	}
	return rec, err
}

// CollectiveInit makes the collective that start begins a persistent one. It is collective.
func (c *Comm) CollectiveInit(start func() (*Request, error)) (*Persistent, error) {
	const op = "Comm.CollectiveInit"
	rec, err := c.record(op, start)
	if err != nil {
		return nil, err
	}
	p := &Persistent{lasting: lasting{comm: c, op: "persistent " + rec.op}, call: rec.call}
	shape, err := p.check()
	if err != nil {
		return nil, fault.Wrap(rec.op, fault.None, err)
	}
	p.release = p.letGo
	err = c.collective(op, shape, p.prepare)
	mu.Lock()
	defer mu.Unlock()
	if err != nil {
		_ = p.free() // which fails only for a request, and none has been made
		return nil, err
	}
	return p, nil
}

// check fills in the sides, and returns what the ranks must agree on.
func (p *Persistent) check() (_ *audit.Call, err error) {
	c, k := p.comm, &p.call
	if k.started = true; k.onDevice() {
		k.staging = c.stage(k, true)
	}
	if err = k.Err; err == nil && k.Kind != libmpi.Barrier {
		p.inPlace, err = c.checkCall(k, &p.dst, &p.src, new([2][]int32))
	}
	if err == nil && kinds[k.Kind].reduces {
		err = k.Reducer.check()
	}
	if err != nil {
		return nil, err
	}
	mu.Lock()
	defer mu.Unlock()
	shape := new(audit.Call)
	if c.audit != nil {
		*shape = *c.describe(k, &p.dst, &p.src)
		shape.Name, shape.In, shape.Out = "persistent", slices.Clone(shape.In), slices.Clone(shape.Out)
	}
	return shape, nil
}

// prepare is called within the collective.
func (p *Persistent) prepare() (err error) {
	c := p.comm
	if p.schedule, err = c.newSchedule(&p.call, &p.dst, &p.src, p.inPlace); err == nil && p.schedule == nil {
		err = p.prepareInMPI()
	}
	if err != nil {
		return err
	}
	mu.Lock()
	defer mu.Unlock()
	if p.keep(); observed {
		id := fnv.New64a()
		_, _ = id.Write(layout.Bytes([]int64{c.id, int64(c.calls)})) // it cannot fail
		p.seen = &Comm{
			handle: c.handle, rank: c.rank, size: c.size, peers: c.peers, inter: c.inter, members: c.members, topology: c.topology,
			id: int64(id.Sum64()>>2 | 1<<61), named: c.named, meeting: c.meeting.Derive(),
		}
	}
	return nil
}

func (p *Persistent) prepareInMPI() (err error) {
	c, k, first := p.comm, p.call, &p.plan.first
	k.Reducer = k.Reducer.recovering(&p.panicked)
	if err := p.plan.make(c, &k, new([2][]int32)); err != nil {
		return err
	}
	switch stale := libmpi.Has(libmpi.RestartsStaleData); {
	case len(p.plan.rest) > 0 || libmpi.PersistentCollectives.Check() != nil || stale && c.ownRanks():
		p.copy, err = c.privateCopy()
		return err
	case stale && (k.Kind == libmpi.Gather || k.Kind == libmpi.Scatter || k.Kind == libmpi.Allgather):
		return fault.New(errors.ErrUnsupported, "the persistent form of this collective moves stale data in %s; "+
			"with ranks that may not run Weft, use its v form, or MPICH 5.0", libmpi.Version())
	}
	if p.plan.restage == nil && p.inPlace && !first.Src.InPlace && !layout.Overlap(first.Src.Mem, p.src.mem) {
		p.plan.restage = func() { copy(first.Src.Mem, p.src.mem) } // a workaround sends from a copy
	}
	if p.plan.misplaced != nil || k.Reducer.custom != nil {
		p.ending = p.end
	}
	first.Dst.Pin(&p.pin)
	first.Src.Pin(&p.pin)
	p.native, err = first.Init(c.handle)
	return err
}

// end comes when MPI's request has succeeded.
func (p *Persistent) end([]byte) (err error) {
	if p.plan.misplaced != nil {
		p.plan.moveBlocks()
	}
	if p.panicked != nil {
		err, p.panicked = fmt.Errorf("the reduction panicked: %v", p.panicked), nil
	}
	return err
}

// letGo is called with mu held.
func (p *Persistent) letGo() {
	p.plan.misplaced = nil
	p.plan.release()
	if p.copy != nil {
		p.copy.close()
	}
	if p.seen != nil {
		p.seen.meeting.Close()
	}
}

// Start starts the collective. The caller sees to it that the last request has completed, and that p is open.
func (p *Persistent) Start() (*Request, error) {
	var v call
	if trace.On() {
		v.trace = trace.Enter()
	}
	if observed {
		defer v.depart()
	}
	mu.Lock()
	err := p.comm.usable()
	if err == nil && !job.Threaded() {
		err = job.CheckThread()
	}
	if err == nil && p.copy == nil { // or else beginParts does that
		err = p.call.staging.fetch()
	}
	if err == nil && observed {
		_, err = v.join(p.seen, p.op, &p.call, nil, &p.dst, &p.src, p.inPlace)
	}
	switch {
	case err != nil:
		mu.Unlock()
		return nil, fault.Wrap(p.op, fault.None, err)
	case p.copy != nil:
		p.comm.ref.Acquire() // or else the copy could be freed meanwhile
		mu.Unlock()
		h, err := p.copy.beginParts(p.op, &p.call, &v)
		mu.Lock()
		defer mu.Unlock()
		if p.comm.release(); err != nil {
			return nil, fault.Wrap(p.op, fault.None, err)
		}
		return h, nil
	}
	r := p.newRequest(fault.None, max(len(p.dst.mem), len(p.src.mem)))
	if r.use, v.use = v.use, nil; r.use != nil {
		r.use.unseen = p.schedule != nil || p.plan.goOp != nil || p.plan.misplaced != nil
	}
	if s := p.call.staging; s != nil {
		r.unstage = func(int) error { return s.deliver(nil) }
	}
	if p.schedule != nil {
		p.schedule.start(r)
	} else {
		if p.plan.restage != nil {
			p.plan.restage()
		}
		p.plan.open, p.plan.err = 2, nil // so that the end of the request does not release the plan
		r.plan, r.grown = &p.plan, p.ending
		r.started(libmpi.Restart(p.native, 1))
	}
	p.last = r.handOut()
	h := p.last
	mu.Unlock()
	return h, nil
}
