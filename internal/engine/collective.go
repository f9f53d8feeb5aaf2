package engine

import (
	"errors"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/native"
)

// Collective runs f as the one collective in progress on c.
//
// When two collide, the ranks may have let different ones through, or all of them. So the one that ran
// fails too, and so does every later one, which could be paired with the wrong call on another rank.
func (c *Comm) Collective(op string, f func() error) (err error) {
	if err := c.enterCollective(op); err != nil {
		return fault.Wrap(op, fault.None, err)
	}
	defer func() {
		mu.lock()
		defer mu.Unlock()
		c.collective = ""
		c.release()
		if c.broken != nil {
			err = c.broken
		}
		err = fault.Wrap(op, fault.None, err)
	}()
	return f()
}

func (c *Comm) enterCollective(op string) error {
	mu.lock()
	defer mu.Unlock()
	if err := c.usable(); err != nil {
		return err
	}
	if c.collective != "" && c.broken == nil {
		c.broken = fault.New(fault.ErrConcurrent,
			"%s was called during %s on the same communicator, which can run no more; give each goroutine a Dup",
			op, c.collective)
	}
	if c.broken != nil {
		return c.broken
	}
	c.collective = op
	c.users++
	return nil
}

// Barrier waits for every rank.
func (c *Comm) Barrier() error {
	return c.Collective("Comm.Barrier", func() error { return native.Barrier(c.handle) })
}

// Bcast copies root's buf to every rank.
func (c *Comm) Bcast(l *layout.Layout, buf []byte, root int) error {
	return c.Collective("Bcast", func() error {
		if err := fault.CheckRank(root, c.size); err != nil {
			return err
		}
		return native.Bcast(c.handle, native.BufferOf(buf, l.Kind), root)
	})
}

// ReduceStep is the most elements that go into one reduction call. MPI's reductions take an int, and the
// predefined ones refuse the derived datatypes that get other calls round that.
const ReduceStep = 1 << 30

// Allreduce reduces every rank's src into every rank's dst.
func (c *Comm) Allreduce(l *layout.Layout, dst, src []byte, r Reducer) error {
	return c.Collective("Allreduce", func() (err error) {
		switch {
		case len(dst) != len(src):
			return fault.Invalid("dst has %d elements and src has %d", len(dst)/l.Size, len(src)/l.Size)
		case layout.Overlap(dst, src) && &dst[0] != &src[0]:
			return fault.Invalid("dst and src overlap without being the same slice")
		case r.op == native.Replace || r.op == native.NoOp:
			return fault.Invalid("Replace and NoOp are for windows")
		case r.op == native.Custom && r.custom == nil:
			return fault.Invalid("the operation is nil")
		}
		r = r.correct(l.Kind)
		op, typ := r.op.Handle(), native.BufferOf(nil, l.Kind).Type
		if r.op == native.Custom {
			var g *native.GoOp
			if g, err = native.NewGoOp(l, r.custom, r.commutes); err != nil {
				return err
			}
			defer func() {
				err = errors.Join(err, g.Free())
				if p := g.Panicked(); p != nil {
					panic(p)
				}
			}()
			op, typ = g.Op, g.Type
		}
		for {
			n := min(len(dst), ReduceStep*l.Size)
			err := native.Allreduce(c.handle, native.NewBuffer(dst[:n], n/l.Size, typ), src[:n], op)
			if dst, src = dst[n:], src[n:]; err != nil || len(dst) == 0 {
				return err
			}
		}
	})
}
