package meshnet

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"syscall"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/rma"
)

// firstFreePort is where the ports begin that Listen chooses from.
const firstFreePort = 49152

// ports is the listening side of one rank in one mesh. It answers the requests in the rank's inbox.
type ports struct {
	mesh *rma.Mesh

	mu        sync.Mutex        // is taken before any lock of a connection's
	listeners map[int]*listener // has nil for a port whose listener has closed, and is nil once the mesh has closed
	chosen    int               // how many ports Listen has tried for port 0
	news      context.Context   // ends when a port gets its first listener
	announce  context.CancelFunc
}

var (
	meshesMu sync.Mutex
	meshes   = map[*rma.Mesh]*ports{} // the open ones on which this process has listened
)

// portsOf returns the ports of a mesh that is open.
func portsOf(m *rma.Mesh) (*ports, error) {
	meshesMu.Lock()
	defer meshesMu.Unlock()
	if p := meshes[m]; p != nil {
		// The mesh may have closed a moment ago. An inbox for no senders finds that out, and leaves no trace.
		probe, err := rma.NewInboxFrom[request](m, probeID, nil)
		if err != nil {
			return nil, err
		}
		return p, probe.Close()
	}
	inbox, err := rma.NewInbox[request](m, inboxID, math.MaxInt)
	if err != nil {
		return nil, err
	}
	p := &ports{mesh: m, listeners: map[int]*listener{}}
	p.news, p.announce = context.WithCancel(context.Background())
	meshes[m] = p
	go p.serve(inbox)
	return p, nil
}

func (p *ports) listen(port int) (*listener, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	const choices = maxPort + 1 - firstFreePort
	for last := p.chosen + choices; port == 0 && p.chosen < last; p.chosen++ {
		if next := firstFreePort + p.chosen%choices; p.listeners[next] == nil {
			port = next
		}
	}
	previous, known := p.listeners[port]
	switch {
	case p.listeners == nil:
		return nil, errMeshClosed
	case port == 0:
		return nil, fmt.Errorf("%w: every port from %d up has a listener", syscall.EADDRINUSE, firstFreePort)
	case previous != nil:
		return nil, syscall.EADDRINUSE
	case !known:
		p.announce()
		p.news, p.announce = context.WithCancel(context.Background())
	}
	l := &listener{addr: Addr{p.mesh.Rank(), port}, ports: p}
	l.changed.L = &p.mu
	p.listeners[port] = l
	return l, nil
}

// serve takes requests until the mesh closes. Each gets a goroutine, so that a stalled caller holds up nobody else.
func (p *ports) serve(inbox *rma.Inbox[request]) {
	for {
		// Any other error concerns one rank, whose connections report it themselves.
		requests, from, err := inbox.Recv(context.Background(), nil)
		if errors.Is(err, mpi.ErrClosed) {
			p.close()
			return
		}
		for _, r := range requests {
			go p.answer(from, r)
		}
	}
}

// answer is the listening rank's part in the handshake.
func (p *ports) answer(from int, r request) {
	inID, outID := r.ids()
	c, err := open(p.mesh, Addr{p.mesh.Rank(), r.To}, Addr{from, r.From}, inID, outID)
	if err != nil {
		return
	}
	if !p.awaitListener(c) || c.say(offer) != nil || c.expect(context.Background(), confirm) != nil || !p.enqueue(c) {
		c.shut()
	}
}

// awaitListener waits until the port of c has had a listener, or the caller has given up. It reports whether the port has
// a listener now.
func (p *ports) awaitListener(c *conn) bool {
	for {
		p.mu.Lock()
		l, known := p.listeners[c.local.Port]
		news := p.news
		p.mu.Unlock()
		if known {
			return l != nil
		}
		// The caller sends nothing before the offer, so this ends only with news or with the channel.
		if _, err := c.in.Recv(news, nil); !errors.Is(err, context.Canceled) {
			return false
		}
	}
}

// enqueue ends the handshake and gives c to its port's listener. It reports whether it could.
func (p *ports) enqueue(c *conn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	l := p.listeners[c.local.Port]
	if l == nil || c.say(accept) != nil {
		return false
	}
	l.queue = append(l.queue, c)
	l.changed.Signal()
	return true
}

// close closes the listeners of a mesh that has closed, and forgets the mesh.
func (p *ports) close() {
	meshesMu.Lock()
	delete(meshes, p.mesh)
	meshesMu.Unlock()

	p.mu.Lock()
	defer p.mu.Unlock()
	for _, l := range p.listeners {
		if l != nil {
			l.closeLocked(errMeshClosed)
		}
	}
	p.listeners = nil
}
