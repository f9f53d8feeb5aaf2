package p2p

import (
	"github.com/weft-hpc/weft/internal/audit"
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

	recording *recording // if set, it takes the non-blocking collectives on a communicator, which then do not start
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
func (c *Comm) Collective(op string, f func() error) error {
	return c.collective(op, shapeOf(op, ""), f)
}

// shapeOf describes a collective that moves none of the program's elements. terms shows the arguments that must be the
// same on all ranks.
func shapeOf(op, terms string) *audit.Call { return &audit.Call{Name: op, Bytes: -1, Terms: terms} }

// collective is Collective with what the ranks must agree on in check mode. That is nil if the call is going to be refused.
func (c *Comm) collective(op string, shape *audit.Call, f func() error) (err error) {
	if err := c.enter(op, 0); err != nil {
		return err
	}
	defer func() { err = c.leave(op, err) }()
	if shape != nil && (observed || watch.On()) {
		var v call
		defer v.depart()
		if err := v.attend(c, op, nil, shape); err != nil {
			return err
		}
	}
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
		c.awaitIdup()
		c.busy = pending() > 0
	}
	mu.Unlock()
	return fault.Wrap(op, fault.None, err)
}

func (c *Comm) leave(op string, err error) error {
	mu.Lock()
	peer := fault.None
	if err = c.order.Leave(err); err != nil && tolerant {
		peer, err = c.nameDead(peer, err)
	}
	collectives--
	c.release()
	mu.Unlock()
	return fault.Wrap(op, peer, err)
}
