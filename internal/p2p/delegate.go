package p2p

import (
	"github.com/weft-hpc/weft/internal/audit"
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/watch"
)

// Delegate returns a request for work that another goroutine does on a buffer of the program's, and ends with Complete.
// subject says what the work waits for.
func Delegate(op string, buffer audit.Region, subject func() watch.Subject) (*Request, error) {
	h, _ := Driven(op, fault.None, nil)
	mu.Lock()
	defer mu.Unlock()
	u := newUse(nil)
	u.add(buffer)
	if err := u.admit(); err != nil {
		u.free()
		return nil, err
	}
	u.claim()
	u.lend(h)
	h.r.use, h.r.about = u, subject
	return h, nil
}

// Complete gives a request of Delegate's its result. It does not wrap the error.
func (h *Request) Complete(count int, err error) {
	mu.Lock()
	defer mu.Unlock()
	r := h.r
	r.status.Count = count
	if r.finish(nil); err != nil {
		r.err = err
	}
}

// Unseen returns the error of such a request, if the program has not learnt its result.
func (h *Request) Unseen() error {
	mu.Lock()
	defer mu.Unlock()
	if h.use == nil || !h.collect() {
		return nil
	}
	return h.err
}

// Running fails unless Weft is running.
func Running() error {
	transition.Lock()
	defer transition.Unlock()
	if session.world == nil {
		return ErrNotRunning
	}
	return nil
}
