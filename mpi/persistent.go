package mpi

import (
	"sync"
	"sync/atomic"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/p2p"
)

// Persistent is an operation whose arguments are checked once, and which is started many times: a send, a receive, a
// collective ([Comm.CollectiveInit]), or one side of a partitioned message ([PsendInit]). Goroutines may share it.
// Closing it is optional; see [Persistent.Close].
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

// SendInit prepares an [IsendView]. The zero [View] sends all of buf.
func SendInit[T any](c *Comm, buf []T, v View, dest, tag int) (*Persistent, error) {
	return c.persistent("SendInit", message(p2p.Standard, buf, v, dest, tag))
}

// SsendInit is [SendInit] for a synchronous send.
func SsendInit[T any](c *Comm, buf []T, v View, dest, tag int) (*Persistent, error) {
	return c.persistent("SsendInit", message(p2p.Synchronous, buf, v, dest, tag))
}

// RecvInit prepares an [IrecvView]. The zero [View] receives into all of buf.
func RecvInit[T any](c *Comm, buf []T, v View, source, tag int) (*Persistent, error) {
	return c.persistent("RecvInit", message(p2p.Receive, buf, v, source, tag))
}

// CollectiveInit prepares a persistent collective. call says which: it calls one non-blocking collective on c, and returns
// the results.
//
//	sum, err := c.CollectiveInit(func() (*mpi.Request, error) {
//		return mpi.Iallreduce(c, dst, src, mpi.Sum)
//	})
//
// call runs once, before CollectiveInit returns. The collective does not start then, and the buffers stay the program's.
// Each [Persistent.Start] uses the same buffers, with what they hold at that time.
//
// CollectiveInit is itself a collective, which all ranks call in the same order as their others. The starts are not:
// ranks may start different persistent collectives in any order and from any goroutine, beside other collectives on c.
// On a rank in another language, it matches only the persistent form, such as MPI_Allreduce_init.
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

// Start starts the operation with what the buffer holds now. It fails if the last request has not completed.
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

// Close frees what a collective or a partitioned message holds between its requests, which otherwise lasts as long as the
// communicator does. It is local, and fails if the last request has not completed. Closing twice is harmless.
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

// StartAll starts the operations in order. With an error, it returns the requests that it had started.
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
