package window

import (
	"context"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/libmpi"
)

// This file is a software window's synchronisation calls, apart from the fence.

// fleeting is an assertion of Weft's own, which libraries never see: the lock is let go before any other is
// taken, so its request need not be waited for.
const fleeting libmpi.Assert = 1 << 16

func (d *softDriver) sync(kind libmpi.Sync, target int, group []int, asserts libmpi.Assert) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.failure != nil {
		return d.failure
	}
	err := d.synchronise(kind, target, group, asserts)
	if asserts&fleeting == 0 {
		d.link.Flush()
	}
	return err
}

func (d *softDriver) synchronise(kind libmpi.Sync, target int, group []int, asserts libmpi.Assert) error {
	switch kind {
	case libmpi.Fence:
		return d.finishEpoch(asserts)
	case libmpi.Post:
		d.post(group)
	case libmpi.Start:
		for _, rank := range group {
			d.group = append(d.group, d.partner(rank))
			d.request(d.partner(rank), record{verb: accessStarted}, 0)
		}
	case libmpi.Complete:
		for _, p := range d.group {
			d.request(p, record{verb: accessCompleted}, 0)
		}
		d.group = d.group[:0]
		return d.endAll(false)
	case libmpi.LockShared, libmpi.LockExclusive:
		return d.acquire(d.partner(target), kind, asserts)
	case libmpi.LockAll:
		d.lazy = asserts&libmpi.NoCheck == 0
		return d.acquire(d.partner(d.rank), libmpi.LockShared, asserts)
	case libmpi.UnlockAll:
		d.lazy = false
		for _, p := range d.active {
			d.unlock(p)
		}
		return d.endAll(true)
	case libmpi.Unlock:
		d.unlock(d.partner(target))
		return d.complete(d.partner(target), true)
	case libmpi.Flush, libmpi.FlushLocal:
		return d.complete(d.partner(target), kind == libmpi.Flush)
	case libmpi.FlushAll, libmpi.FlushLocalAll:
		return d.completeAll(kind == libmpi.FlushAll)
	case libmpi.SyncMemory: // a program that calls it in a loop is waiting for an access
		d.link.Poll()
	}
	return nil
}

func (d *softDriver) lock(p *partner, verb uint8) {
	p.locked = true
	d.request(p, record{verb: verb}, 0)
}

func (d *softDriver) unlock(p *partner) {
	if p.locked {
		p.locked = false
		d.request(p, record{verb: unlocked}, 0)
	}
}

func (d *softDriver) acquire(p *partner, kind libmpi.Sync, asserts libmpi.Assert) error {
	if asserts&libmpi.NoCheck != 0 {
		return nil
	}
	if kind == libmpi.LockExclusive {
		d.lock(p, lockExclusive)
	} else if d.lock(p, lockShared); asserts&fleeting != 0 && p.Rank != d.rank { // its own accesses pass no gate
		return nil
	}
	p.mark()
	sent := p.sent
	return d.until(func() bool { return p.reached >= sent })
}

// complete waits until the accesses to a target are complete here, and if asked to, there.
func (d *softDriver) complete(p *partner, there bool) error {
	if there {
		p.mark()
	}
	err := d.until(func() bool { return p.settled() && (!there || p.reached == p.sent) })
	if err == nil && d.missed {
		d.missed, err = false, errDetached
	}
	return err
}

// completeAll is complete for every target.
func (d *softDriver) completeAll(there bool) error {
	for i := 0; there && i < len(d.active); i++ {
		d.active[i].mark()
	}
	for _, p := range d.active {
		if err := d.complete(p, there); err != nil {
			return err
		}
	}
	return nil
}

// endAll is completeAll for the end of an epoch, after which no flush has to look at its targets.
func (d *softDriver) endAll(there bool) error {
	err := d.completeAll(there)
	for _, p := range d.active {
		p.active = false
	}
	d.active = d.active[:0]
	return err
}

func (d *softDriver) post(origins []int) {
	d.posted = len(origins)
	for _, rank := range origins {
		p := d.partner(rank)
		p.exposed = true
		d.resume(p)
	}
}

func (d *softDriver) test(int) (bool, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.posted > 0 {
		d.link.Poll()
	}
	return d.posted == 0 && d.failure == nil, d.failure
}

func (d *softDriver) awaitExposure(ctx context.Context, op string, probe func(tries int) (bool, error)) error {
	for {
		d.mu.Lock()
		wakes := d.wakes
		d.mu.Unlock()
		if ended, err := probe(1); ended || err != nil {
			return fault.Wrap(op, fault.None, err)
		}
		d.mu.Lock()
		err := d.link.Await(ctx, func() bool { return d.posted == 0 || d.failure != nil || d.wakes != wakes })
		d.mu.Unlock()
		if err != nil {
			return fault.Wrap(op, fault.None, err)
		}
	}
}

func (d *softDriver) wake() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.wakes++
	d.link.Wake()
}
