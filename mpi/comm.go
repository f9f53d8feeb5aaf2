package mpi

import (
	"strings"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/opaque"
	"github.com/weft-hpc/weft/internal/p2p"
)

// Comm is a communicator: a numbered set of ranks, whose messages are apart from those of all others.
//
// Goroutines may share a Comm. Collectives are the exception, since ranks match them by order: if two are
// called at once, both fail with [ErrConcurrent], as does every later one. Give each goroutine a [Comm.Dup].
type Comm struct{ inner p2p.Comm }

// Undefined is the color that leaves a rank out of [Comm.Split], and the rank of a process that is not in
// a communicator or group.
const Undefined = -1

func (c *Comm) core() *p2p.Comm { return opaque.Cast[p2p.Comm](c) }

func comm(c *p2p.Comm, err error) (*Comm, error) { return opaque.Cast[Comm](c), err }

// Rank returns this process's rank, from 0 to Size()-1. It is [Undefined] if c is nil.
func (c *Comm) Rank() int { return c.core().Rank() }

// Size returns the number of ranks. It is 0 if c is nil.
func (c *Comm) Size() int { return c.core().Size() }

// Dup returns a new communicator of the same ranks. It is collective.
func (c *Comm) Dup() (*Comm, error) { return comm(c.core().Dup()) }

// Idup starts a [Comm.Dup]. The new communicator must not be used, even for its rank, until the request has completed.
// Under Open MPI, the next collective on c waits until all ranks have called Idup, even if it is a non-blocking one.
func (c *Comm) Idup() (*Comm, *Request, error) {
	made, r, err := c.core().Idup()
	return opaque.Cast[Comm](made), opaque.Cast[Request](r), err
}

// Split returns a new communicator of the ranks that pass the same color, ordered by key and then by their
// rank in c. A rank that passes a negative color, such as [Undefined], gets nil. It is collective.
func (c *Comm) Split(color, key int) (*Comm, error) { return comm(c.core().Split(color, key)) }

// SplitShared returns a new communicator of the ranks that can share memory with this one, which are those
// of its host. It is collective.
func (c *Comm) SplitShared() (*Comm, error) { return comm(c.core().SplitShared()) }

// Group returns the processes of c, in rank order.
func (c *Comm) Group() (Group, error) {
	members, err := c.core().Members("Comm.Group", false)
	return Group{members}, err
}

// Create returns a new communicator of the processes in g, which must all be in c. The others get nil. It
// is collective over c. Ranks may pass different groups if those are disjoint.
func (c *Comm) Create(g Group) (*Comm, error) { return comm(c.core().Create(g.members)) }

// CreateGroup is [Comm.Create] in which only the processes in g take part. Any other gets nil at once. The
// tag keeps calls that run at once apart, and no message or receive on c may be using it.
func (c *Comm) CreateGroup(g Group, tag int) (*Comm, error) {
	return comm(c.core().CreateGroup(g.members, tag))
}

// Likeness says how much two communicators or groups have in common.
type Likeness int

// The degrees of likeness, in rising order.
const (
	Unequal   Likeness = iota
	Similar            // the same processes, in another order
	Congruent          // two communicators with the same processes in the same order
	Identical          // one communicator, or two groups with the same processes in the same order
)

// Compare returns how much c and other have in common.
func (c *Comm) Compare(other *Comm) (Likeness, error) {
	likeness, err := c.core().Compare(other.core())
	return Likeness(likeness), err
}

// Name returns c's name on this rank, which is empty unless it has been given one.
func (c *Comm) Name() (string, error) { return p2p.Local(c.core(), "Comm.Name", libmpi.CommName) }

// SetName names c on this rank, for debuggers and messages. Every library keeps a name of up to 63 bytes.
func (c *Comm) SetName(name string) error {
	_, err := p2p.Local(c.core(), "Comm.SetName", func(h libmpi.Handle) (any, error) {
		if len(name) > 63 || strings.ContainsRune(name, 0) {
			return nil, fault.Invalid("the name %.80q is longer than 63 bytes, or holds NUL", name)
		}
		return nil, libmpi.CommSetName(h, name)
	})
	return err
}

// Info returns the hints that the library goes by on c.
func (c *Comm) Info() (map[string]string, error) {
	return p2p.Local(c.core(), "Comm.Info", libmpi.CommInfo)
}

// SetInfo gives the library hints, such as "mpi_assert_no_any_tag": "true". It may ignore any. It is collective.
func (c *Comm) SetInfo(hints map[string]string) error { return c.core().SetInfo(hints) }

// Close frees c, and should be called by all its ranks. It does not wait for them. Receives that have not
// matched end with [ErrClosed], messages that nothing has received are dropped, and other operations
// complete. The world and [Self] are closed only by [Finalize].
//
// Messages that come later are dropped too. That does not hold for a communicator that has been handed to C. In a
// mixed job (see [Init]) it holds until this rank has closed 32 more, and below MPI_THREAD_MULTIPLE their senders may
// have to wait until this rank waits for a request.
func (c *Comm) Close() error { return c.core().Close() }
