package mpi

import (
	"strings"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/opaque"
	"github.com/weft-hpc/weft/internal/p2p"
)

// Comm is a communicator: a group of processes with ranks from 0 up, whose messages never match those of another
// communicator. A nil *Comm corresponds to MPI_COMM_NULL.
//
// Goroutines may send and receive on one Comm at the same time. They must not call collectives on it at the same time,
// because MPI matches collectives by their order. If two calls overlap, both fail with [ErrConcurrent], and so does
// every later collective on that Comm. Give each goroutine its own [Comm.Dup].
type Comm struct{ inner p2p.Comm }

// Undefined is MPI_UNDEFINED. As a color, it leaves a rank out of [Comm.Split]. It is also the rank of a process that
// is not in a communicator or group, and the index that [WaitAny] returns when no request has completed.
const Undefined = -1

func (c *Comm) core() *p2p.Comm { return opaque.Cast[p2p.Comm](c) }

func comm(c *p2p.Comm, err error) (*Comm, error) { return opaque.Cast[Comm](c), err }

// Rank returns this process's rank in c, from 0 to c.Size()-1. It returns [Undefined] if c is nil.
func (c *Comm) Rank() int { return c.core().Rank() }

// Size returns the number of ranks in c. It returns 0 if c is nil.
func (c *Comm) Size() int { return c.core().Size() }

// Dup returns a new communicator with the same ranks as c, as MPI_Comm_dup does. It is collective.
func (c *Comm) Dup() (*Comm, error) { return comm(c.core().Dup()) }

// Idup starts a [Comm.Dup] without waiting for it, as MPI_Comm_idup does. Do not use the new communicator until the
// request has completed, even to ask for its rank. Under Open MPI, the next collective on c waits until all ranks have
// called Idup, even if that collective is a non-blocking one.
func (c *Comm) Idup() (*Comm, *Request, error) {
	made, r, err := c.core().Idup()
	return opaque.Cast[Comm](made), opaque.Cast[Request](r), err
}

// Split returns a new communicator of the ranks that pass the same color, as MPI_Comm_split does. They are ordered by
// key, and then by their rank in c. A rank that passes a negative color, such as [Undefined], gets nil. It is
// collective.
func (c *Comm) Split(color, key int) (*Comm, error) { return comm(c.core().Split(color, key)) }

// SplitShared returns a new communicator of the ranks of c that can share memory with this one, which are those on the
// same host. It is MPI_Comm_split_type with MPI_COMM_TYPE_SHARED, and is collective.
func (c *Comm) SplitShared() (*Comm, error) { return comm(c.core().SplitShared()) }

// Group returns the processes of c in rank order, as MPI_Comm_group does. It is not collective.
func (c *Comm) Group() (Group, error) {
	members, err := c.core().Members("Comm.Group", false)
	return Group{members}, err
}

// Create returns a new communicator of the processes in g, as MPI_Comm_create does. They must all be in c, and the
// ranks that are not in g get nil. It is collective over all of c. Ranks may pass different groups if those are
// disjoint.
func (c *Comm) Create(g Group) (*Comm, error) { return comm(c.core().Create(g.members)) }

// CreateGroup is like [Comm.Create], but is collective only over the processes in g, as MPI_Comm_create_group is. Any
// other process gets nil at once. The tag distinguishes calls that run at the same time. No message or receive on c may
// be using that tag.
func (c *Comm) CreateGroup(g Group, tag int) (*Comm, error) {
	return comm(c.core().CreateGroup(g.members, tag))
}

// Likeness is the result of comparing two communicators or two groups.
type Likeness int

// The results of a comparison, from the least alike to the most. They correspond to MPI_UNEQUAL, MPI_SIMILAR,
// MPI_CONGRUENT and MPI_IDENT.
const (
	Unequal   Likeness = iota // different processes
	Similar                   // the same processes, in another order
	Congruent                 // two communicators with the same processes in the same order
	Identical                 // one communicator, or two groups with the same processes in the same order
)

// Compare reports whether c and other have the same processes, and in the same order, as MPI_Comm_compare does. It is
// not collective.
func (c *Comm) Compare(other *Comm) (Likeness, error) {
	likeness, err := c.core().Compare(other.core())
	return Likeness(likeness), err
}

// Name returns the name that c has on this rank, as MPI_Comm_get_name does. The library names the predefined
// communicators, such as "MPI_COMM_WORLD". The name of one that the program has created is empty until [Comm.SetName]
// is called.
func (c *Comm) Name() (string, error) { return p2p.Local(c.core(), "Comm.Name", libmpi.CommName) }

// SetName names c on this rank, for debuggers and messages, as MPI_Comm_set_name does. The name may have up to 63
// bytes, which is what every library can store.
func (c *Comm) SetName(name string) error {
	_, err := p2p.Local(c.core(), "Comm.SetName", func(h libmpi.Handle) (any, error) {
		if len(name) > 63 || strings.ContainsRune(name, 0) {
			return nil, fault.Invalid("the name %.80q is longer than 63 bytes, or holds NUL", name)
		}
		return nil, libmpi.CommSetName(h, name)
	})
	return err
}

// Info returns the hints that the library is using for c, as MPI_Comm_get_info does.
func (c *Comm) Info() (map[string]string, error) {
	return p2p.Local(c.core(), "Comm.Info", libmpi.CommInfo)
}

// SetInfo gives the library hints for c, such as "mpi_assert_no_any_tag": "true", as MPI_Comm_set_info does. The
// library may ignore any of them. It is collective.
func (c *Comm) SetInfo(hints map[string]string) error { return c.core().SetInfo(hints) }

// Close frees c, as MPI_Comm_free does. All ranks of c should call it, but it does not wait for them. Closing twice is
// harmless. The world and [Self] cannot be closed; [Finalize] does that.
//
// Receives that have not matched a message end with [ErrClosed], and other operations in progress still complete.
// Messages that have not been received are discarded.
//
// Messages that arrive after Close are discarded too, with two exceptions. They are not discarded if c has been handed
// to C with [ToC]. In a mixed job (see [Init]), they are discarded only until this rank has closed 32 more
// communicators, and below MPI_THREAD_MULTIPLE their senders may block until this rank waits for a request.
func (c *Comm) Close() error { return c.core().Close() }
