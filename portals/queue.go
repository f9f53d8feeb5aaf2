package portals

// #include "for_go.h"
import "C"

import (
	"context"
	"unsafe"

	"github.com/weft-hpc/weft/internal/fault"
)

// A Queue is an event queue, like ptl_handle_eq_t. When it is full, a new event overwrites the oldest, unless a
// portal's [FlowControl] prevents that. The next event that is read then has Lost set.
type Queue struct {
	object
	taken  uint64
	graves []grave
}

// grave keeps the memory of an entry that has gone for the events which point into it.
type grave struct {
	link  *Link
	until uint64 // as many have been taken
}

// NewQueue returns a new queue with room for the given number of events, like PtlEQAlloc.
func (ni *NI) NewQueue(events int) (*Queue, error) {
	const op = "NI.NewQueue"
	h, err := core(ni).lock()
	if err != nil {
		return nil, wrap(op, err)
	}
	defer ni.mu.Unlock()
	var made C.ptl_handle_eq_t
	if err := cause(C.PtlEQAlloc(h, C.ptl_size_t(max(events, 0)), &made), "it must hold an event at least"); err != nil {
		return nil, wrap(op, err)
	}
	q := new(Queue)
	q.open(ni, "queue", made)
	ni.queues[q] = struct{}{}
	return q, nil
}

// Poll removes and returns the oldest event without waiting, like PtlEQGet. ok reports whether there was one.
func (q *Queue) Poll() (e Event, ok bool, err error) {
	ok, err = q.next(&e)
	return e, ok, wrap("Queue.Poll", err)
}

// Wait removes and returns the oldest event, and waits if there is none, like PtlEQWait. It holds no OS thread, and
// returns the context's error if ctx ends first. An operation that has failed is not an error of Wait, so check the
// event's Failure.
func (q *Queue) Wait(ctx context.Context) (e Event, err error) {
	if ended := await(ctx, func() (ok bool) {
		ok, err = q.next(&e)
		return ok || err != nil
	}); ended != nil {
		err = ended
	}
	return e, wrap("Queue.Wait", err)
}

func (q *Queue) next(e *Event) (bool, error) {
	h, err := core(q).lock()
	if err != nil {
		return false, err
	}
	defer q.ni.mu.Unlock()
	c := C.weft_go_next(h)
	if c.result != C.PTL_OK && c.result != C.PTL_EQ_DROPPED {
		if q.release(^uint64(0)); c.result != C.PTL_EQ_EMPTY {
			return false, fault.Closed("queue")
		}
		return false, nil
	}
	*e = Event{
		Kind: Kind(c.kind), Failure: Failure(c.failure), Token: uint64(c.token), Lost: c.result == C.PTL_EQ_DROPPED, Len: int(c.length),
		RemoteOffset: int(c.remote_offset), List: List(c.list), RequestedLen: int(c.requested), Portal: int(c.portal),
		Initiator: Process{uint32(c.nid), uint32(c.pid)}, UID: uint32(c.uid), MatchBits: uint64(c.match_bits), Header: uint64(c.header),
		Operation: Operation(c.operation),
	}
	if c.data != nil {
		e.Data = unsafe.Slice((*byte)(c.data), c.length)
	}
	q.taken++
	q.release(q.taken)
	return true, nil
}

// bury unpins an entry that has gone, once the events that q has now are over. q may be nil.
func (q *Queue) bury(l *Link) {
	if h, err := core(q).get(); err == nil {
		if held := uint64(C.weft_portals_held(h)); held > 0 {
			q.graves = append(q.graves, grave{l, q.taken + held})
			return
		}
	}
	l.pin.Unpin()
}

func (q *Queue) release(taken uint64) {
	for len(q.graves) > 0 && q.graves[0].until <= taken {
		q.graves[0].link.pin.Unpin()
		q.graves[0], q.graves = grave{}, q.graves[1:]
	}
}

// Close frees the queue, like PtlEQFree. Calls of Wait fail with [ErrClosed], and later events for the queue are
// dropped.
func (q *Queue) Close() error {
	return core(q).close("Queue.Close", func() error {
		q.free()
		return nil
	})
}

func (q *Queue) free() {
	C.PtlEQFree(q.take())
	q.release(^uint64(0))
	delete(q.ni.queues, q)
}
