package mailbox

import (
	"errors"
	"fmt"
	"time"

	"github.com/weft-hpc/weft/rma"
)

// This file fills batches, and sends them. The box's mutex is held in all of it, except where it says otherwise.

// peer is a rank that this one sends to, which may be itself.
type peer struct {
	rank    int
	lanes   [lanesPerPeer]lane
	out     [][]byte // what its goroutine is to send
	sending bool     // it has one
	gone    error    // why it takes nothing more
}

// laneAt names a lane, or where a batch has come from.
type laneAt struct {
	*peer
	number int
}

func (at laneAt) lane() *lane    { return &at.lanes[at.number] }
func (at laneAt) route() route   { return route(at.number % int(routes)) }
func (at laneAt) poster() poster { return poster(at.number / int(routes)) }

// maxSpares is how many batches are kept for reuse.
const maxSpares = 16

func (b *Box[T]) newBatch(size int) (batch []byte) {
	if last := len(b.spares) - 1; last >= 0 && size <= b.batchSize {
		batch, b.spares = b.spares[last], b.spares[:last]
		return batch
	}
	return make([]byte, 0, max(size, b.batchSize))
}

func (b *Box[T]) recycle(batch []byte) {
	if cap(batch) == b.batchSize && len(b.spares) < maxSpares {
		b.spares = append(b.spares, batch[:0])
	}
}

// add adds a record to a lane.
func (b *Box[T]) add(at laneAt, rank int, data []byte, epoch uint64) {
	l, room := at.lane(), b.format.roomFor(at.route(), data)
	if len(l.open)+room > cap(l.open) {
		b.seal(at)
		l.open = b.newBatch(headerSize + room)[:headerSize]
		*headerOf(l.open) = header{uint32(at.number), b.format.hash, epoch}
		if !l.listed {
			l.listed, b.open = true, append(b.open, at)
		}
		b.urgent = b.urgent || at.poster() == handler
		b.startTimer()
	}
	h := headerOf(l.open)
	h.epoch, l.open = max(h.epoch, epoch), b.format.appendRecord(l.open, at.route(), rank, data)
}

func (b *Box[T]) startTimer() {
	if b.timing {
		return
	}
	if b.timing = true; b.timer != nil {
		b.timer.Reset(b.within)
		return
	}
	b.timer = time.AfterFunc(b.within, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.timing = false
		b.sealAll()
	})
}

// sealAll sends the open batches, as far as their lanes have credit. The others go on filling, until finished brings some.
func (b *Box[T]) sealAll() {
	for _, at := range b.open {
		if at.lane().listed = false; at.lane().sent < window {
			b.seal(at)
		}
	}
	b.open, b.urgent = b.open[:0], false
}

// seal ends a lane's open batch, and sends what the lane has credit for.
func (b *Box[T]) seal(at laneAt) {
	if l := at.lane(); l.open != nil {
		b.queued[at.number] += len(l.open)
		l.sealed, l.open = append(l.sealed, l.open), nil
	}
	b.release(at)
}

func (b *Box[T]) release(at laneAt) {
	l := at.lane()
	for len(l.sealed) > 0 && (l.sent < window || at.gone != nil) {
		batch := l.sealed[0]
		l.sealed[0], l.sealed, l.sent = nil, l.sealed[1:], l.sent+1
		if b.queued[at.number] -= len(batch); at.gone != nil {
			b.fail(at.gone)
		} else {
			b.send(at.peer, batch)
		}
	}
}

// finished takes back one credit of a lane.
func (b *Box[T]) finished(at laneAt) {
	l := at.lane()
	if l.sent--; !l.listed && len(l.sealed) == 0 { // sealAll has passed its batch over
		b.seal(at)
	}
	b.release(at)
	b.tell()
}

// send sends a batch, or a header that gives credit back.
func (b *Box[T]) send(p *peer, batch []byte) {
	switch {
	case errors.Is(b.err, errClosed) || p.gone != nil:
	case p.rank == b.grid.rank:
		b.arrive(p, batch)
		b.notify()
	default:
		if p.out = append(p.out, batch); !p.sending {
			p.sending = true
			b.running.Add(1)
			go b.sendAll(p)
		}
	}
}

// sendAll is a peer's goroutine, so that a slow one holds up no other. It takes the mutex.
func (b *Box[T]) sendAll(p *peer) {
	defer b.running.Done()
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(p.out) > 0 {
		batch := p.out[0]
		p.out[0], p.out = nil, p.out[1:]
		b.mu.Unlock()
		err := b.wire.send(b.ctx, p.rank, batch)
		b.mu.Lock()
		// A rank may close once Quiesce has returned there, and needs no more credit then.
		if b.recycle(batch); err != nil && (len(batch) > headerSize || !errors.Is(err, rma.ErrPeerClosed)) {
			b.fail(fmt.Errorf("sending to rank %d: %w", p.rank, err))
		}
	}
	p.sending = false
}

// lose notes that a peer has closed, or has been lost.
func (b *Box[T]) lose(p *peer, cause error) {
	if p.gone = cause; !errors.Is(cause, rma.ErrPeerClosed) {
		b.fail(cause)
	}
	for number := range p.lanes {
		b.seal(laneAt{p, number})
	}
	b.tell()
}
