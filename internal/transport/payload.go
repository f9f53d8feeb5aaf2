package transport

import "github.com/weft-hpc/weft/internal/layout"

// A rendezvous payload moves between two buffers without being copied by Weft. The sender gets a tag from NextTag,
// announces it in a record, and calls Offer. The receiver reads that record and calls Take. Each side keeps its Op and
// its buffer while the payload is pending, and calls Hold if it is not going to wait. If a payload fails, the peer is
// lost, and the network may still touch the buffer.

// Lead returns how many bytes at the start of buf had better go in a record than in its payload. AMD's processors
// copy twenty times slower to an address that is 1 to 31 bytes further into its page than the source is, and that
// is how a kernel copies a page-aligned buffer to behind a library's header.
func Lead(buf []byte) int {
	const page, lead = 4096, 256
	if (layout.Address(buf)+lead/4)%page < lead {
		return lead
	}
	return 0
}

// NextTag returns a tag for a payload. It comes round again after 32,765 others.
func (p *Peer) NextTag() int {
	p.tag = p.tag%(PingTag-1) + 1
	return p.tag
}

// Offer sends what has been written to the peer, and then buf.
func (p *Peer) Offer(op *Op, tag int, buf []byte) {
	p.Flush()
	p.startPayload(op, tag, buf, false)
}

// Take receives a payload into buf, which must have exactly its length.
func (p *Peer) Take(op *Op, tag int, buf []byte) { p.startPayload(op, tag, buf, true) }

func (p *Peer) startPayload(op *Op, tag int, buf []byte, receive bool) {
	l := p.link
	op.Buf, op.Peer, op.Tag, op.Receive, op.Err, op.pending = buf, p.Rank, tag, receive, nil, true
	if tag < 1 || tag >= PingTag {
		p.lose(ErrGarbled)
	}
	if p.lost != nil {
		op.conclude(p.lost)
		return
	}
	if l.moving += len(buf); l.counted && receive {
		traffic.taking.Add(1)
	}
	if l.payloads[op] = struct{}{}; l.wire.Start(op) {
		l.endPayload(op)
	}
}

func (l *Link) endPayload(op *Op) {
	if _, known := l.payloads[op]; !known {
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
	delete(l.payloads, op)
	if l.moving -= len(op.Buf); l.counted && op.Receive {
		traffic.taking.Add(-1)
	}
	op.conclude(err)
}

func (op *Op) conclude(err error) {
	if op.pending, op.Buf, op.Err = false, nil, err; op.Ended != nil {
		op.Ended()
	}
}

// abandonPayloads fails those of a lost peer. The wire still holds them, so an Op that has failed must not be used again.
func (l *Link) abandonPayloads(p *Peer) {
	for op := range l.payloads {
		if op.Peer == p.Rank {
			l.forget(op, p.lost)
		}
	}
}
