package p2p

import (
	"context"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/watch"
)

// Order lets one collective at a time run on a handle. Its owner guards it.
//
// When two collide, the ranks may have let different ones through, or all of them. So the one that ran
// fails too, and so does every later one, which could be paired with the wrong call on another rank.
type Order struct {
	current string
	broken  error
}

// Enter begins a collective. advice completes the error's "on the same".
func (o *Order) Enter(op, advice string) error {
	if o.current != "" && o.broken == nil {
		o.broken = fault.New(fault.ErrConcurrent, "%s was called during %s on the same %s", op, o.current, advice)
	}
	if o.broken == nil {
		o.current = op
	}
	return o.broken
}

// Leave ends the collective, and returns its result.
func (o *Order) Leave(err error) error {
	if o.current = ""; o.broken != nil {
		return o.broken
	}
	return err
}

// Collective runs f as the one collective in progress on c.
func (c *Comm) Collective(op string, f func() error) (err error) {
	if watch.On() {
		defer watch.Begin(context.Background(), watch.Nothing).End()
	}
	if err := c.enter(op, 0); err != nil {
		return err
	}
	defer func() { err = c.leave(op, err) }()
	return f()
}

func (c *Comm) enter(op string, bytes int) error {
	mu.LockFor(bytes)
	err := c.usable()
	if err == nil {
		err = c.order.Enter(op, "communicator, which can run no more; give each goroutine a Dup")
	}
	if err == nil {
		c.ref.Acquire()
		collectives++
		c.busy = pending() > 0
	}
	mu.Unlock()
	return fault.Wrap(op, fault.None, err)
}

func (c *Comm) leave(op string, err error) error {
	mu.Lock()
	err = c.order.Leave(err)
	collectives--
	c.release()
	mu.Unlock()
	return fault.Wrap(op, fault.None, err)
}
