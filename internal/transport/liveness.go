package transport

import (
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/progress"
	"github.com/weft-hpc/weft/internal/setting"
)

// The timeout is divided into ticks. They are counted by the poller, and not worked out from the clock, so a rank that
// was itself suspended or kept waiting does not blame its peers.
const (
	pingAfter = 4
	lostAfter = 16
)

// watched reports whether the peer's silence would mean that it is lost.
func (p *Peer) watched() bool {
	return p.lost == nil && (p.heard&last == 0 || p.pinged) && p.Rank != p.link.group.Rank()
}

// watch hands a new peer to a wire that notices silence by itself.
func (p *Peer) watch() {
	if w := p.link.watcher; w != nil && p.watched() {
		if err := w.Watch(p.Rank); err != nil {
			p.lose(err)
		}
	}
}

// countSilence pings the peers that have been silent for a while, and gives up on those that have not answered.
func (l *Link) countSilence() {
	now := progress.Now()
	if now-l.tick < l.timeout/lostAfter || l.broken != nil || l.watcher != nil {
		return
	}
	l.tick = now
	for _, p := range l.peers {
		if !p.watched() {
			continue
		}
		p.silence++
		if p.silence > lostAfter {
			p.lose(fault.New(fault.ErrPeerLost, "it has been silent for %v (%s)", l.timeout, setting.PeerTimeout.Name))
		} else if p.silence >= pingAfter && !p.pinged {
			p.ping()
		}
	}
}

// ping asks for a sign of life. The wire loses nothing, so one ping at a time is enough.
func (p *Peer) ping() {
	op := &Op{Peer: p.Rank, Tag: PingTag}
	p.pinged = true
	p.link.busy++
	if p.link.wire.Start(op) {
		p.link.endPing(op)
	}
}

// endPing takes a ping that has been sent, or the receive with which a Watcher reports a loss.
func (l *Link) endPing(op *Op) {
	if !op.Receive {
		l.busy--
	}
	if p := l.peers[op.Peer]; op.Err != nil && p.watched() {
		p.lose(op.Err)
	}
}
