package p2p

import (
	"context"
	"errors"

	"github.com/weft-hpc/weft/internal/audit"
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/finding"
	"github.com/weft-hpc/weft/internal/job"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/site"
)

const opIdup = "Comm.Idup"

// duplication is an Idup in progress. MPI makes the handle, and a goroutine then does what derive would.
type duplication struct {
	from, made *Comm
	cell       libmpi.Cell
	r          *operation // MPI's part, which keeps from in use
}

// Idup starts to duplicate c. The copy is like a nil communicator until the request has completed.
func (c *Comm) Idup() (*Comm, *Request, error) {
	if job.Level() < libmpi.Serialized && c.Rank() != fault.None {
		return nil, nil, fault.Wrap(opIdup, fault.None, fault.New(errors.ErrUnsupported, "it needs MPI_THREAD_SERIALIZED; use Dup"))
	}
	if err := c.enter(opIdup, 0); err != nil {
		return nil, nil, err
	}
	if err := c.awaitReduceScatters(); err != nil {
		return nil, nil, c.leave(opIdup, err)
	}
	makeRoom()
	d := &duplication{from: c, made: new(Comm), r: newRequest(opIdup, fault.None)}
	mu.Lock()
	c.ref.Acquire()
	d.r.stage = driven
	started := hold(d.r)
	if libmpi.Has(libmpi.IdupCollides) {
		c.copying = started
	}
	if c.calls++; c.audit == nil {
		d.start()
	} else {
		// In strict check mode it must not overtake the collectives that wait for their agreements.
		c.meeting.Enter()
		var waiter audit.Waiter = d
		if !finding.Strict() {
			waiter = adviser{}
			d.start()
		}
		c.audit.Agree(&audit.Call{Name: opIdup, Bytes: -1, Site: site.Here()}, waiter)
		pace.Resume()
	}
	mu.Unlock()
	request, finish := Driven(opIdup, fault.None, nil)
	end := beginErrand(func() {})
	go func() {
		defer end()
		finish(d.complete(started))
	}()
	if err := c.leave(opIdup, nil); err != nil {
		return nil, nil, err
	}
	return d.made, request, nil
}

// awaitIdup comes first in every collective on c. Open MPI starts the steps of an Idup one by one, as collectives on c,
// and so the ranks would place another among them differently. mu is held, and is released meanwhile.
func (c *Comm) awaitIdup() {
	if r := c.copying; r != nil {
		c.copying = nil
		_, _ = r.wait(context.Background()) // the Idup reports a failure
	}
}

// Agreed implements audit.Waiter.
func (d *duplication) Agreed(conflict string, _ bool) {
	if conflict != "" {
		d.r.finish(mismatch(conflict))
		return
	}
	d.start()
}

// start makes MPI's call. mu is held.
func (d *duplication) start() {
	libmpi.Pin(&d.r.pin, d.cell.Bytes())
	d.r.plan = &plan{open: 1} // as every collective's request has
	if d.r.started(libmpi.CommIdup(d.from.handle, &d.cell)); d.r.stage != finished {
		d.r.enlist()
	}
}

func (d *duplication) complete(started *Request) error {
	mu.Lock()
	_, err := started.wait(context.Background())
	var h libmpi.Handle
	if err = errors.Unwrap(err); err == nil {
		h, err = d.cell.Comm()
	}
	if err == nil {
		err = d.made.adopt(h)
	}
	if err == nil {
		err = d.made.inherit(d.from)
	}
	fromDirect := d.from.direct != nil || d.from.loneDirect
	d.from.release()
	mu.Unlock()
	if err != nil {
		return err
	}
	return d.made.newTally(fromDirect)
}
