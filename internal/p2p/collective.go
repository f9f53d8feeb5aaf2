package p2p

import (
	"cmp"
	"fmt"
	"math"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/watch"
)

// Run carries out a collective.
func (c *Comm) Run(op string, k *Call) error {
	if err := c.enter(op, len(k.Dst)+len(k.Src)); err != nil {
		return err
	}
	onDevice := k.onDevice()
	if observed || watch.On() {
		var v call
		defer v.depart()
		if err := v.attend(c, op, k, nil); err != nil {
			return c.leave(op, err)
		}
	}
	var s *staging
	if onDevice {
		s = c.stage(k, false)
		if err := cmp.Or(k.Err, s.fetch()); err != nil {
			return c.leave(op, err)
		}
	}
	if done, err := c.runCommon(k); done {
		return c.leave(op, s.deliver(c.vouch(err)))
	}
	panicked, err := c.run(k)
	if err = c.leave(op, s.deliver(err)); panicked != nil {
		panic(panicked)
	}
	return err
}

// runCommon carries out the collectives that programs call in their inner loops, when their arguments are plainly
// right. Making a plan would take as long again as the trip into C does.
func (c *Comm) runCommon(k *Call) (done bool, err error) {
	if k.Kind == libmpi.Barrier {
		if c.direct != nil {
			return c.runTeam(k)
		}
		return true, libmpi.Plain(libmpi.Barrier, c.handle, nil, nil, 0, 0, 0, 0)
	}
	l, block, op := k.Layout, len(k.Src), k.Reducer.op
	if l == nil || c.inter || len(k.Dst) > math.MaxInt32/c.size || uint(k.Root) >= uint(c.size) {
		return false, nil
	}
	apart := !layout.Overlap(k.Dst, k.Src)
	switch k.Kind {
	case libmpi.Bcast:
		done, block = true, len(k.Dst)
	case libmpi.Allreduce:
		done = len(k.Dst) == block && (apart || &k.Dst[0] == &k.Src[0]) && op >= libmpi.Sum && op <= libmpi.Xor && !Miscomputes(op, l.Kind)
	case libmpi.Allgather:
		done = len(k.Dst) == block*c.size && apart
	case libmpi.Alltoall:
		block = int(uint32(block) / uint32(c.size))
		done = len(k.Dst) == len(k.Src) && len(k.Dst) == block*c.size && uint32(block)%uint32(l.Size) == 0 && apart
	}
	if done && c.direct != nil {
		return c.runTeam(k)
	}
	if done {
		err = libmpi.Plain(k.Kind, c.handle, k.Dst, k.Src, block, l.Kind, op, k.Root)
	}
	return done, err
}

// run is Run within the collective. It returns the value with which a reduction panicked, if one did.
func (c *Comm) run(k *Call) (panicked any, err error) {
	if c.direct != nil {
		if done, panicked, err := c.runDirect(k); done {
			return panicked, err
		}
	}
	var p plan
	k.started = c.direct != nil && c.direct.oneHost // so that it holds no thread
	if err = p.make(c, k, &c.lists); err == nil {
		err = c.complete(&p.first, k.started)
	}
	for i := 0; i < len(p.rest) && err == nil; i++ {
		err = c.complete(&p.rest[i], k.started)
	}
	return p.release(), c.vouch(err)
}

// complete makes one call of MPI's, in its blocking form or else in the other, and waits for its end.
func (c *Comm) complete(k *libmpi.Collective, started bool) error {
	if started {
		return c.poll("Collective", k)
	}
	_, err := k.Call(c.handle, false)
	return err
}

// Begin starts a collective.
func (c *Comm) Begin(op string, k *Call) (r *Request, err error) {
	if err := c.enter(op, 0); err != nil {
		return nil, err
	}
	if rec := c.order.recording; rec != nil {
		return rec.take(op, k), c.leave(op, nil)
	}
	var v call
	if k.started = true; observed {
		k.onDevice() // attend must see the error for a buffer that the library cannot take
		defer v.depart()
		err = v.attend(c, op, k, nil)
	}
	if err == nil {
		r, err = c.beginParts(op, k, &v)
	}
	if err = c.leave(op, err); err != nil {
		return nil, err
	}
	return r, nil
}

// beginParts is Begin within the collective. The request takes over v's use, if there is one.
func (c *Comm) beginParts(op string, k *Call, v *call) (*Request, error) {
	p := new(plan)
	if k.started = true; k.onDevice() {
		staged := *k
		k = &staged
		k.staging = c.stage(k, false)
	}
	p.staging = k.staging
	if err := cmp.Or(p.staging.fetch(), p.make(c, k, new([2][]int32))); err != nil {
		p.release()
		return nil, err
	}
	deferred := v.use != nil && v.use.starting
	var r *operation
	if !deferred {
		p.open = 1 + len(p.rest)
		for i := range p.open {
			part, k := p.part(op, i)
			h, err := k.Call(c.handle, true)
			mu.Lock()
			c.adoptPart(part, p, k, h, err)
			mu.Unlock()
			r = part
		}
	}
	mu.Lock()
	defer mu.Unlock()
	if deferred || len(p.rest) > 0 {
		if r = newRequest(op, fault.None); !deferred {
			r.follow(p)
		}
	}
	h := hold(r)
	if u := v.use; u != nil {
		v.use = nil
		if u.lendToCollective(h, p); deferred {
			c.deferStart(r, p, k)
		}
	}
	return h, p.failure()
}

// part returns the i-th call of the plan, and a request that has pinned its buffers.
func (p *plan) part(op string, i int) (*operation, *libmpi.Collective) {
	r, k := newRequest(op, fault.None), &p.first
	if i > 0 {
		k = &p.rest[i-1]
	}
	k.Dst.Pin(&r.pin)
	k.Src.Pin(&r.pin)
	return r, k
}

// adoptPart gives r the result of starting its call. mu is held.
func (c *Comm) adoptPart(r *operation, p *plan, k *libmpi.Collective, h libmpi.Handle, err error) {
	c.ref.Acquire()
	r.comm, r.plan, r.buf.Size = c, p, max(len(k.Dst.Mem), len(k.Src.Mem))
	if r.started(h, err); r.stage != finished {
		r.enlist()
		r.leave()
	}
}

// follow makes r end with the last of the plan's calls. mu is held.
func (r *operation) follow(p *plan) {
	r.probe = func(int) (bool, error) { return p.open == 0, p.failure() }
	r.enlist()
}

// ended notes that one of the calls has ended, and returns the result so far. mu is held.
func (p *plan) ended(err error) error {
	p.err = cmp.Or(p.err, err)
	if p.open--; p.open == 0 {
		if panicked := p.release(); panicked != nil {
			p.err = fmt.Errorf("the reduction panicked: %v", panicked)
		}
		p.err = p.staging.deliver(p.err)
	}
	return p.err
}

// failure returns the error of a plan whose calls have all ended. mu is held.
func (p *plan) failure() error {
	if p.open > 0 {
		return nil
	}
	return p.err
}
