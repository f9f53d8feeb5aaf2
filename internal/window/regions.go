package window

import (
	"errors"
	"runtime"
	"sync"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/p2p"
)

// An offset in a dynamic window is made of a serial number, a slot in its rank's table, and an index.
const (
	indexBits = 40
	slotBits  = 10
	slots     = min(1<<slotBits, libmpi.MaxRegions)
	serials   = 1<<(63-slotBits-indexBits) - 1
)

// region is an entry in the table. Its offset is 0 while the slot is free.
type region struct {
	offset int
	extent // its start is an address
}

type attachment struct {
	offset int
	memory []byte
	pin    runtime.Pinner
}

// regions lets any rank check an access to a dynamic window. Each rank keeps a table of what it has
// attached in a second window, where an origin reads the entry, once between two synchronisation calls.
type regions struct {
	table *Window

	mu       sync.Mutex // guards the rest
	attached map[int]*attachment
	next     int // counts attachments, and so gives each its slot and serial number
	seen     map[[2]int]region
	seenAt   uint64 // the window's count of synchronisation calls
	transfer region
}

func newRegions(comm *p2p.Comm, s Spec) (*regions, error) {
	l, err := layout.Of[region]()
	table, err := build(comm, Spec{Flavor: libmpi.Allocate, Layout: l, Len: slots, Software: s.Software, Transport: s.Transport, Err: err})
	if err != nil {
		return nil, err
	}
	r := &regions{table: table, attached: map[int]*attachment{}, seen: map[[2]int]region{}}
	return r, table.LockAll(libmpi.NoCheck)
}

func slotOf(offset int) int { return offset >> indexBits & (slots - 1) }

// move reads or writes one entry, atomically, through r.transfer.
func (r *regions) move(a libmpi.Access, slot int) error {
	err := r.table.Access("Window", a, slot)
	if err == nil {
		err = r.table.Flush("Window", libmpi.Flush, a.Target)
	}
	return errors.Unwrap(err) // the caller names the operation
}

func (r *regions) publish(slot int, entry region) error {
	r.transfer = entry
	clear(r.seen)
	return r.move(libmpi.Access{Verb: libmpi.Accumulate, Op: libmpi.Replace, Src: layout.One(&r.transfer), Target: r.table.rank}, slot)
}

// find returns the region of a rank in which an offset lies.
func (r *regions) find(rank, offset int, syncs uint64) (region, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if syncs != r.seenAt {
		clear(r.seen)
		r.seenAt = syncs
	}
	key := [2]int{rank, offset >> indexBits << indexBits}
	if entry, ok := r.seen[key]; ok {
		return entry, nil
	}
	read := libmpi.Access{Verb: libmpi.GetAccumulate, Op: libmpi.NoOp, Dst: layout.One(&r.transfer), Target: rank}
	if err := r.move(read, slotOf(offset)); err != nil {
		return region{}, err
	}
	if key[1] == 0 || r.transfer.offset != key[1] {
		return region{}, fault.New(fault.ErrBounds, "offset %d is in no region that the target has attached", offset)
	}
	r.seen[key] = r.transfer
	return r.transfer, nil
}

var errNotDynamic = fault.Invalid("the window was not made by CreateDynamic")

// Attach adds memory to a dynamic window, and returns the offset of its first element.
func (w *Window) Attach(mem []byte) (offset int, err error) {
	err = w.withRegions("Window.Attach", func(r *regions) error {
		if err := w.traits.admitMemory(mem); err != nil {
			return err
		}
		if len(r.attached) == slots {
			return fault.Invalid("a rank can have %d regions attached", slots)
		}
		for _, other := range r.attached {
			if layout.Overlap(mem, other.memory) {
				return fault.Invalid("the memory overlaps the region at offset %d", other.offset)
			}
		}
		for r.attached[r.next%slots] != nil {
			r.next++
		}
		slot, serial := r.next%slots, r.next/slots%serials+1
		a := &attachment{offset: (serial<<slotBits | slot) << indexBits, memory: mem}
		if len(mem) > 0 {
			libmpi.Pin(&a.pin, mem)
			if err := w.driver.attach(mem); err != nil {
				a.pin.Unpin()
				return err
			}
		}
		r.attached[slot], offset = a, a.offset
		r.next++
		return r.publish(slot, region{offset, extent{int(layout.Address(mem)), len(mem) / w.layout.Size}})
	})
	return offset, err
}

// Detach removes the region for which Attach returned offset.
func (w *Window) Detach(offset int) error {
	return w.withRegions("Window.Detach", func(r *regions) error {
		a := r.attached[slotOf(offset)]
		if a == nil || a.offset != offset {
			return fault.Invalid("no region is attached at offset %d", offset)
		}
		if err := r.publish(slotOf(offset), region{}); err != nil {
			return err
		}
		return r.detach(w.driver, a)
	})
}

func (w *Window) withRegions(op string, f func(*regions) error) error {
	return w.do(op, fault.None, func() error {
		if w.regions == nil {
			return errNotDynamic
		}
		w.regions.mu.Lock()
		defer w.regions.mu.Unlock()
		return f(w.regions)
	})
}

func (r *regions) detach(d driver, a *attachment) error {
	if len(a.memory) > 0 {
		if err := d.detach(a.memory); err != nil {
			return err
		}
	}
	a.pin.Unpin()
	delete(r.attached, slotOf(a.offset))
	return nil
}

// close detaches everything and frees the table, together with the other ranks.
func (r *regions) close(d driver) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	var errs []error
	for _, a := range r.attached {
		errs = append(errs, r.detach(d, a))
	}
	r.table.markClosed()
	_, err := r.table.quiesce(false)
	return errors.Join(errors.Join(errs...), r.table.free(err))
}
