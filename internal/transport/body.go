package transport

import "github.com/weft-hpc/weft/internal/layout"

// A body moves between two buffers with no copy of Weft's. Its sender takes a tag, names that in a record,
// and calls Offer. The receiver reads the record and calls Take. Each side keeps its Op and buffer for as long
// as the body is pending. One that nobody waits for needs a Hold. If it fails, the peer is lost, and the network may yet touch the buffer.

// Lead returns how many bytes at the start of buf had better go in a record than in its body. AMD's processors
// copy twenty times slower to an address that is 1 to 31 bytes further into its page than the source is, and that
// is how a kernel copies a page-aligned buffer to behind a library's header.
func Lead(buf []byte) int {
	const page, lead = 4096, 256
	if (layout.Address(buf)+lead/4)%page < lead {
		return lead
	}
	return 0
}

// NextTag returns a tag for a body. It comes round again after 32,767 others.
func (p *Peer) NextTag() int {
	p.tag = p.tag%maxTag + 1
	return p.tag
}

// Offer sends what has been written to the peer, and then buf.
func (p *Peer) Offer(op *Op, tag int, buf []byte) {
	p.Flush()
	p.startBody(op, tag, buf, false)
}

// Take receives a body into buf, which has its length.
func (p *Peer) Take(op *Op, tag int, buf []byte) { p.startBody(op, tag, buf, true) }

func (p *Peer) startBody(op *Op, tag int, buf []byte, receive bool) {
	l := p.link
	op.Buf, op.Peer, op.Tag, op.Receive, op.Err, op.pending = buf, p.Rank, tag, receive, nil, true
	if tag < 1 || tag > maxTag {
		p.lose(ErrGarbled)
	}
	if p.lost != nil {
		op.conclude(p.lost)
		return
	}
	l.moving += len(buf)
	if l.bodies[op] = struct{}{}; l.wire.Start(op) {
		l.endBody(op)
	}
}

func (l *Link) endBody(op *Op) {
	if _, known := l.bodies[op]; !known {
		return
	}
	p := l.peers[op.Peer]
	if op.Err == nil && op.Receive && op.Len != len(op.Buf) {
		op.Err = ErrGarbled
	}
	if op.Err != nil {
		p.lose(op.Err)
		return
	}
	l.forget(op, nil)
}

func (l *Link) forget(op *Op, err error) {
	delete(l.bodies, op)
	l.moving -= len(op.Buf)
	op.conclude(err)
}

func (op *Op) conclude(err error) {
	if op.pending, op.Buf, op.Err = false, nil, err; op.Ended != nil {
		op.Ended()
	}
}

// abandonBodies fails those of a lost peer. The wire still has them, so one that has failed is not used again.
func (l *Link) abandonBodies(p *Peer) {
	for op := range l.bodies {
		if op.Peer == p.Rank {
			l.forget(op, p.lost)
		}
	}
}
