package p2p

import (
	"cmp"
	"context"
	"errors"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/handle"
	"github.com/weft-hpc/weft/internal/libmpi"
)

// This file shares communicators with other code: C or Fortran in this process, and MPI's own calls that
// send on one. Go then takes from MPI's queue only the messages that it has a receive for.

// Import wraps the communicator that has this value in C or Fortran, whose handles have the given size. It
// joins MPI if Weft is not running.
func Import(op string, value uintptr, size int, fortran bool) (*Comm, error) {
	transition.Lock()
	defer transition.Unlock()
	c, err := wrap(value, size, fortran)
	return c, fault.Wrap(op, fault.None, err)
}

func wrap(value uintptr, size int, fortran bool) (*Comm, error) {
	if err := joinUnasked(); err != nil {
		return nil, err
	}
	if err := CheckHandleSize(size); err != nil && !fortran {
		return nil, err
	}
	mu.Lock()
	defer mu.Unlock()
	h, err := libmpi.CommImport(value, fortran)
	if h == 0 {
		return nil, err
	}
	return borrowHandle(h)
}

// borrowHandle wraps a handle that other code frees. mu is held.
func borrowHandle(h libmpi.Handle) (*Comm, error) {
	var original *Comm
	for _, other := range handle.All[Comm]() {
		if other.handle == h {
			original = cmp.Or(other.original, other)
		}
	}
	if original != nil {
		if err := original.share(libmpi.Any); err != nil {
			return nil, err
		}
		original.exported()
	}
	c, err := adopt(h)
	if err != nil {
		return nil, err
	}
	if c.borrowed, c.sharers, c.original = true, 1, original; original != nil {
		original.ref.Acquire()
		c.order = original.order
	}
	return c, errors.Join(c.findOutsiders(), c.readAsserts())
}

// joinUnasked starts Weft in a process whose MPI other code has initialised. transition is held.
func joinUnasked() error {
	if session.world != nil {
		return nil
	}
	if libmpi.World == 0 {
		if err := libmpi.Load(""); err != nil {
			return errors.Join(errors.New("the process has no MPI library that Weft can find; link it dynamically"), err)
		}
	}
	if started, _, err := libmpi.Phase(); err != nil || !started {
		return cmp.Or(err, errors.New("MPI has not been initialised"))
	}
	session.unasked = true
	return start(Modes{})
}

// CheckHandleSize fails if C code whose MPI_Comm has this size was compiled for another library.
func CheckHandleSize(size int) error {
	if about := libmpi.Library(); size != about.HandleSize {
		return fault.Invalid("the type has %d bytes, and the MPI_Comm of %s has %d", size, about.Name, about.HandleSize)
	}
	return nil
}

// Export shares c from now on, and returns what convert makes of its handle.
func Export[T any](c *Comm, op string, convert func(libmpi.Handle) (T, error)) (T, error) {
	return Local(c, op, func(h libmpi.Handle) (T, error) {
		value, err := convert(h)
		if err == nil {
			err = c.share(libmpi.Any)
		}
		if err == nil {
			c.exported()
		}
		return value, err
	})
}

// share lets other code receive the messages that have this tag. mu is held.
func (c *Comm) share(tag int) error {
	for u := range c.matcher.Messages(pattern(libmpi.Any, tag)) {
		if u.Value.ring == nil {
			return fault.Invalid("while many receives waited, Weft took a message from rank %d with tag %d out of MPI's queue; use a Dup",
				u.Envelope.Source, u.Envelope.Tag)
		}
	}
	c.sharers++
	return nil
}

// whileShared calls f, in which MPI may send its own messages on c with this tag. If f calls awaitSharers first, as meets
// says, none of those can have come yet.
func (c *Comm) whileShared(tag int, meets bool, f func() error) error {
	mu.Lock()
	err := cmp.Or(c.usable(), checkTag(tag))
	if err == nil && meets {
		c.sharers++
	} else if err == nil {
		err = c.share(tag)
	}
	if err != nil {
		mu.Unlock()
		return err
	}
	c.ref.Acquire()
	mu.Unlock()
	defer func() {
		mu.Lock()
		defer mu.Unlock()
		c.sharers--
		c.release()
	}()
	return f()
}

// meetsForGroup reports whether CreateGroup has to call awaitSharers, and can. A direct communicator of one host takes
// nothing from MPI's queue.
func (c *Comm) meetsForGroup() bool {
	return c != nil && libmpi.Has(libmpi.GroupTakesTag) && c.AllWeft() && (c.direct == nil || !c.direct.oneHost)
}

// awaitSharers returns once all of these ranks share c. Until then, one that has many receives waiting could take MPI's own
// messages out of the queue. Its empty messages have the tag that the program has set aside for those, and go before them.
func (c *Comm) awaitSharers(ranks []int, tag int) (err error) {
	peers, modes := ranks[:1], [...]Mode{Standard, Receive}
	if c.rank == ranks[0] {
		peers, modes = ranks[1:], [...]Mode{Receive, Standard}
	}
	for _, mode := range modes {
		for i := 0; i < len(peers) && err == nil; i++ {
			mu.Lock()
			_, err = c.borrowFor("Collective", &Message{Mode: mode, Layout: byteLayout, Peer: peers[i], Tag: tag, own: true}, true).await(context.Background())
		}
	}
	return errors.Unwrap(err) // the caller names the operation
}
