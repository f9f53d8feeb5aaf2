package mpi

import (
	"sync"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/p2p"
)

// Persistent is a send or a receive whose arguments are checked once, and which is started many times.
// Goroutines may share it. Between its requests it holds nothing of MPI's, so it needs no closing.
type Persistent struct {
	comm    *p2p.Comm
	op      string
	message *p2p.Message

	mu   sync.Mutex // guards last
	last *p2p.Request
}

func (c *Comm) persistent(op string, m *p2p.Message) (*Persistent, error) {
	if err := c.core().Check(op, m); err != nil {
		return nil, err
	}
	return &Persistent{comm: c.core(), op: op, message: m}, nil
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

// Start starts the operation with what the buffer holds now. It fails if the last request has not completed.
func (p *Persistent) Start() (*Request, error) {
	const op = "Persistent.Start"
	if p == nil || p.message == nil {
		return nil, fault.Wrap(op, fault.None, fault.Invalid("the operation is nil"))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.last != nil {
		if _, done, _ := p.last.Test(); !done { // its error has gone to whoever holds it
			return nil, fault.Wrap(op, p.message.Peer, fault.Invalid("the last request of this %s has not completed", p.op))
		}
	}
	var err error
	p.last, err = p.comm.Start(p.op, p.message)
	return request(p.last, err)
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
