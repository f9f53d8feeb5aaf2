package mpi

import (
	"github.com/weft-hpc/weft/internal/engine"
	"github.com/weft-hpc/weft/internal/fault"
)

// Comm is a communicator: a numbered set of ranks, whose messages are apart from those of all others.
//
// Goroutines may share a Comm. Collectives are the exception, since ranks match them by order: if two are
// called at once, both fail with [ErrConcurrent], as does every later one. Give each goroutine a [Comm.Dup].
type Comm engine.Comm

// Undefined is the color that leaves a rank out of [Comm.Split], and the rank of a process that is not in
// a communicator or group.
const Undefined = -1

func (c *Comm) core() *engine.Comm { return (*engine.Comm)(c) }

func comm(c *engine.Comm, err error) (*Comm, error) { return (*Comm)(c), err }

// Rank returns this process's rank, from 0 to Size()-1. It is [Undefined] if c is nil.
func (c *Comm) Rank() int { return c.core().Rank() }

// Size returns the number of ranks. It is 0 if c is nil.
func (c *Comm) Size() int { return c.core().Size() }

// Dup returns a new communicator of the same ranks. It is collective.
func (c *Comm) Dup() (*Comm, error) { return comm(c.core().Dup()) }

// Split returns a new communicator of the ranks that pass the same color, ordered by key and then by their
// rank in c. A rank that passes a negative color, such as [Undefined], gets nil. It is collective.
func (c *Comm) Split(color, key int) (*Comm, error) { return comm(c.core().Split(color, key)) }

// Group returns the processes of c, in rank order.
func (c *Comm) Group() (Group, error) {
	members, err := c.core().Members()
	return Group{members}, fault.Wrap("Comm.Group", fault.None, err)
}

// Create returns a new communicator of the processes in g, which must all be in c. The others get nil. It
// is collective over c. Ranks may pass different groups if those are disjoint.
func (c *Comm) Create(g Group) (*Comm, error) { return comm(c.core().Create(g.members)) }

// Close frees c, and should be called by all its ranks. It does not wait for them. Receives that have not
// matched end with [ErrClosed], messages that nothing has received are dropped, and other operations
// complete. The world is closed only by [Finalize].
func (c *Comm) Close() error { return c.core().Close() }
