package mpi

import (
	"sync"
	"sync/atomic"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/p2p"
)

// Persistent is a persistent operation: its arguments are given and checked once, and it can then be started many
// times. It corresponds to a persistent MPI_Request, but each [Persistent.Start] returns a new [Request] to wait for.
//
// It may be a send ([SendInit]), a receive ([RecvInit]), a collective ([Comm.CollectiveInit]), or one side of a
// partitioned message ([PsendInit], [PrecvInit]). Goroutines may share it. Closing it is optional; see
// [Persistent.Close].
type Persistent struct {
	op    string
	peer  int
	inner restartable

	mu     sync.Mutex // guards last
	last   *p2p.Request
	closed atomic.Bool
}

// restartable is what a Persistent starts.
type restartable interface {
	Start() (*p2p.Request, error)
	Close() error
}

// plainMessage holds nothing of MPI's between its requests.
type plainMessage struct {
	comm    *p2p.Comm
	op      string
	message *p2p.Message
}

func (m *plainMessage) Start() (*p2p.Request, error) { return m.comm.Start(m.op, m.message) }
func (*plainMessage) Close() error                   { return nil }

func (c *Comm) persistent(op string, m *p2p.Message) (*Persistent, error) {
	if err := c.core().Check(op, m); err != nil {
		return nil, err
	}
	return &Persistent{op: op, peer: m.Peer, inner: &plainMessage{c.core(), op, m}}, nil
}

// SendInit creates a persistent send, as MPI_Send_init does. Each [Persistent.Start] then works like an [IsendView]
// with these arguments. Pass the zero [View] to send all of buf.
func SendInit[T any](c *Comm, buf []T, v View, dest, tag int) (*Persistent, error) {
	return c.persistent("SendInit", message(p2p.Standard, buf, v, dest, tag))
}

// SsendInit is like [SendInit], but the send is synchronous, as with MPI_Ssend_init.
func SsendInit[T any](c *Comm, buf []T, v View, dest, tag int) (*Persistent, error) {
	return c.persistent("SsendInit", message(p2p.Synchronous, buf, v, dest, tag))
}

// RecvInit creates a persistent receive, as MPI_Recv_init does. Each [Persistent.Start] then works like an [IrecvView]
// with these arguments. Pass the zero [View] to receive into all of buf.
func RecvInit[T any](c *Comm, buf []T, v View, source, tag int) (*Persistent, error) {
	return c.persistent("RecvInit", message(p2p.Receive, buf, v, source, tag))
}

// CollectiveInit creates a persistent collective. It takes the place of MPI_Allreduce_init, MPI_Bcast_init and the
// rest. The function call says which collective is meant: it must call one non-blocking collective on c, and return its
// results.
//
//	sum, err := c.CollectiveInit(func() (*mpi.Request, error) {
//		return mpi.Iallreduce(c, dst, src, mpi.Sum)
//	})
//
// CollectiveInit runs call once, and records the collective without starting it. So the program may still use the
// buffers. Each [Persistent.Start] runs the collective on those buffers, with the contents that they have at that time.
//
// CollectiveInit is itself a collective, so all ranks must call it at the same point in their sequence of collectives.
// The starts need no such order: ranks may start different persistent collectives in any order and from any goroutine,
// even while other collectives run on c. A rank written in another language must use the persistent form too, such as
// MPI_Allreduce_init.
func (c *Comm) CollectiveInit(call func() (*Request, error)) (*Persistent, error) {
	var start func() (*p2p.Request, error)
	if call != nil {
		start = func() (*p2p.Request, error) {
			r, err := call()
			return r.core(), err
		}
	}
	inner, err := c.core().CollectiveInit(start)
	if err != nil {
		return nil, err
	}
	return &Persistent{op: "collective", peer: fault.None, inner: inner}, nil
}

var (
	errNilPersistent    = fault.Invalid("the operation is nil")
	errPersistentClosed = fault.Closed("persistent operation")
)

func (p *Persistent) usable(op string) error {
	switch {
	case p == nil || p.inner == nil:
		return fault.Wrap(op, fault.None, errNilPersistent)
	case p.closed.Load():
		return fault.Wrap(op, p.peer, errPersistentClosed)
	}
	return nil
}

// idle fails if p is closed, or if its last request has not completed. p.mu is held.
func (p *Persistent) idle(op string) error {
	if p.last != nil {
		if _, done, _ := p.last.Test(); !done { // its error has gone to whoever holds it
			return fault.Wrap(op, p.peer, fault.Invalid("the last request of this %s has not completed", p.op))
		}
	}
	return p.usable(op)
}

// Start starts the operation with the current contents of its buffers, as MPI_Start does. The request owns the buffers
// until it has completed. Start fails if the request of the previous Start has not completed.
func (p *Persistent) Start() (*Request, error) {
	const op = "Persistent.Start"
	if p == nil {
		return nil, p.usable(op)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	err := p.idle(op)
	if err != nil {
		return nil, err
	}
	p.last, err = p.inner.Start()
	return request(p.last, err)
}

// Close frees the resources of a persistent collective or a partitioned message, as MPI_Request_free does. Without it,
// they last as long as the communicator. It is not collective. It fails if the request of the last Start has not
// completed. Closing twice is harmless.
func (p *Persistent) Close() error {
	const op = "Persistent.Close"
	if p == nil {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.inner == nil || p.closed.Load() {
		return nil
	}
	if err := p.idle(op); err != nil {
		return err
	}
	err := p.inner.Close()
	p.closed.Store(err == nil)
	return fault.Wrap(op, p.peer, err)
}

// StartAll starts the operations in order, as MPI_Startall does, and returns their requests. If one cannot be started,
// it returns that error together with the requests of those before it.
func StartAll(operations ...*Persistent) ([]*Request, error) {
	requests := make([]*Request, 0, len(operations))
	for _, p := range operations {
		r, err := p.Start()
		if err != nil {
			return requests, err
		}
		requests = append(requests, r)
	}
	return requests, nil
}
