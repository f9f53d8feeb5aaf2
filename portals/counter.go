package portals

// #include "for_go.h"
import "C"

import (
	"context"
	"sync"
)

// A Counter counts the events of descriptors and entries, which is cheaper than reporting them to a [Queue]. The
// specification calls it a counting event (ptl_handle_ct_t). It can also start operations: see [Trigger].
type Counter struct{ object }

// A Count is the value of a [Counter], like ptl_ct_event_t. It counts successes and failures separately.
type Count struct{ Success, Failure uint64 }

// A Trigger makes an operation a triggered one. The operation starts, with no further call by the program, once the
// successes and failures of Counter add up to at least Threshold. With the zero Trigger, it starts at once.
type Trigger struct {
	Counter   *Counter
	Threshold uint64
}

// NewCounter returns a new counter whose value is zero, like PtlCTAlloc.
func (ni *NI) NewCounter() (*Counter, error) {
	const op = "NI.NewCounter"
	h, err := core(ni).lock()
	if err != nil {
		return nil, wrap(op, err)
	}
	defer ni.mu.Unlock()
	var made C.ptl_handle_ct_t
	if err := cause(C.PtlCTAlloc(h, &made), ""); err != nil {
		return nil, wrap(op, err)
	}
	c := new(Counter)
	c.open(ni, "counter", made)
	ni.counters[c] = struct{}{}
	return c, nil
}

// Get returns the counter's value without waiting, like PtlCTGet.
func (c *Counter) Get() (Count, error) { return c.read("Counter.Get") }

func (c *Counter) read(op string) (Count, error) {
	var v C.ptl_ct_event_t
	err := core(c).call(op, "", func(h C.ptl_handle_any_t) C.int { return C.PtlCTGet(h, &v) })
	return Count{uint64(v.success), uint64(v.failure)}, err
}

// reading admits one counter's waiter at a time to C, where each that waited for the library's lock would hold a thread.
var reading sync.Mutex

// Wait waits until the counter has at least the given number of successes, or any failure, and returns its value, like
// PtlCTWait. A failure is not an error of Wait, so check the Failure field. Wait holds no OS thread, and returns the
// context's error if ctx ends first.
func (c *Counter) Wait(ctx context.Context, successes uint64) (n Count, err error) {
	const op = "Counter.Wait"
	if ended := await(ctx, func() bool {
		reading.Lock()
		defer reading.Unlock()
		n, err = c.read(op)
		return err != nil || n.Success >= successes || n.Failure > 0
	}); ended != nil {
		err = wrap(op, ended)
	}
	return n, err
}

// Add adds n to the counter once the trigger fires, like PtlCTInc or PtlTriggeredCTInc. Only one of the two fields of n
// may be non-zero.
func (c *Counter) Add(n Count, when Trigger) error { return c.update("Counter.Add", n, when, true) }

// Set sets the counter to n once the trigger fires, like PtlCTSet or PtlTriggeredCTSet.
func (c *Counter) Set(n Count, when Trigger) error { return c.update("Counter.Set", n, when, false) }

func (c *Counter) update(op string, n Count, when Trigger, adding bool) error {
	if _, err := core(c).get(); err != nil {
		return wrap(op, err)
	}
	trigger, err := core(when.Counter).optional(c.ni, C.PTL_CT_NONE)
	if err != nil {
		return wrap(op, err)
	}
	v, threshold := C.ptl_ct_event_t{C.ptl_size_t(n.Success), C.ptl_size_t(n.Failure)}, C.ptl_size_t(when.Threshold)
	return c.call(op, "it adds to both successes and failures", func(h C.ptl_handle_any_t) C.int {
		switch now := when.Counter == nil; {
		case now && adding:
			return C.PtlCTInc(h, v)
		case now:
			return C.PtlCTSet(h, v)
		case adding:
			return C.PtlTriggeredCTInc(h, v, trigger, threshold)
		}
		return C.PtlTriggeredCTSet(h, v, trigger, threshold)
	})
}

// CancelTriggered cancels the triggered operations that are waiting for c, like PtlCTCancelTriggered.
func (c *Counter) CancelTriggered() error {
	return core(c).call("Counter.CancelTriggered", "", func(h C.ptl_handle_any_t) C.int { return C.PtlCTCancelTriggered(h) })
}

// Close frees the counter, like PtlCTFree. It cancels the triggered operations that are waiting for c, and calls of
// Wait fail with [ErrClosed].
func (c *Counter) Close() error {
	return core(c).close("Counter.Close", func() error {
		c.free()
		return nil
	})
}

func (c *Counter) free() {
	C.PtlCTFree(c.take())
	delete(c.ni.counters, c)
}
