package local

import (
	"slices"
	"sync"
	"time"

	"github.com/weft-hpc/weft/internal/bootstrap"
	"github.com/weft-hpc/weft/internal/transport"
)

// Network is a transport between the ranks of one Run. As in a real one, a long message stays in its sender's buffer
// until it is received, and moves only while that sender is heard. The zero value is ready.
type Network struct {
	mu     sync.Mutex // guards its wires too
	silent map[int]bool
}

// Silence stops all that a rank sends, as if it were suspended or cut off, or lets that go on again.
func (n *Network) Silence(rank int, silent bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.silent == nil {
		n.silent = map[int]bool{}
	}
	n.silent[rank] = silent
}

// Open implements transport.Transport.
func (n *Network) Open(g bootstrap.Group, _ time.Duration) (transport.Wire, error) {
	w := &wire{Network: n, rank: g.Rank()}
	for _, peer := range g.(*group).exchange(w) {
		w.peers = append(w.peers, peer.(*wire))
	}
	return w, nil
}

type message struct {
	from, tag int
	data      []byte
	send      *transport.Op // if the message is long
	answer    bool          // it answers a ping, and so comes only once that ping has got through
}

type wire struct {
	*Network
	rank     int
	peers    []*wire
	messages []message
	receives []*transport.Op
	sent     []*transport.Op
}

func (w *wire) FrameSize() int { return 16 << 10 }
func (w *wire) Close() error   { return nil }

func (w *wire) Start(op *transport.Op) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if op.Receive {
		w.receives = append(w.receives, op)
		return false
	}
	m, to := message{from: w.rank, tag: op.Tag, data: op.Buf, send: op}, w.peers[op.Peer]
	if op.Tag == transport.PingTag {
		w.messages = append(w.messages, message{from: op.Peer, data: transport.Pong[:], answer: true})
		return true
	}
	if len(op.Buf) <= w.FrameSize() {
		m.data, m.send = slices.Clone(op.Buf), nil
	}
	to.messages = append(to.messages, m)
	return m.send == nil
}

func (w *wire) Poll(ended []*transport.Op) ([]*transport.Op, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	ended, w.sent = append(ended, w.sent...), nil
	w.receives = slices.DeleteFunc(w.receives, func(op *transport.Op) bool {
		i := slices.IndexFunc(w.messages, func(m message) bool {
			heard := !w.silent[m.from] && (!m.answer || !w.silent[w.rank])
			return heard && m.tag == op.Tag && (op.Peer == m.from || op.Peer == transport.AnyPeer)
		})
		if i < 0 {
			return false
		}
		m := w.messages[i]
		if w.messages = slices.Delete(w.messages, i, i+1); len(w.messages) == 0 {
			w.messages = nil // so that a backlog does not look like a leak
		}
		if op.Peer, op.Len = m.from, copy(op.Buf, m.data); m.send != nil {
			w.peers[m.from].sent = append(w.peers[m.from].sent, m.send)
		}
		ended = append(ended, op)
		return true
	})
	return ended, nil
}
