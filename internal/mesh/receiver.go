package mesh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/progress"
	"github.com/weft-hpc/weft/internal/watch"
)

// A receiver that catches up with a stream holds off before it looks again. Otherwise it would take, for
// every message, the cache line that the sender is writing. A lone message or a ping-pong makes no such
// run, and a shallow channel would only stall its sender.
const (
	streamRun  = 4
	streamHold = 1500 * time.Nanosecond
)

var (
	errReceiverClosed = fault.Closed("receiver")
	errAborted        = errors.New("the sender withdrew the message")
)

// Receiver is the receiving end of one channel, or as an inbox of several.
type Receiver struct {
	lock progress.Lock
	// Guarded by lock:
	readers   []*reader
	next      int       // the reader whose turn it is
	current   *reader   // that reader, or nil
	queued    []arrival // refusals to report, and rings whose rank's earlier ring is still being read
	streaming bool      // a reader has just caught up with a stream
	lately    int       // the length of the last message, if that came in pieces from another host
	remaining int       // senders that have not ended
	failure   error     // for good, of a receiver that is not an inbox
	waiter

	news atomic.Bool // the intake has changed
	intake

	mesh *Mesh
	op   string
	address
	far       bool // a sender may be reached through the link
	layout    *layout.Layout
	closed    atomic.Bool
	closeOnce sync.Once
}

func (r *Receiver) alert() {
	r.news.Store(true)
	r.wake.Wake()
}

// Quick appends a short message to buf if the end is free, the message is there and buf has the capacity.
// It returns the message's length, or -1. It is takeWhole for a record that does not wrap, written out as
// Sender.Quick is, and is not for an inbox.
func (r *Receiver) Quick(buf []byte) int {
	if r == nil || !r.lock.TryBrief() {
		return -1
	}
	if rd := r.current; rd != nil {
		record := unsafe.Add(rd.quick.base, rd.at)
		word := atomic.LoadUint32((*uint32)(record))
		if word == 0 {
			word = rd.linger()
		}
		n := int(word >> kindBits)
		if size := span(n); word&kindMask == whole && n != 0 && n <= cap(buf)-len(buf) && rd.at+size < rd.quick.size {
			rd.at += size
			r.meter.Add(n)
			rd.consumed += oneMessage + count(size)
			move(unsafe.Add(unsafe.Pointer(unsafe.SliceData(buf)), len(buf)), unsafe.Add(record, wordSize), n)
			rd.quick.head.Store(uint64(rd.consumed))
			if rd.quick.flags.Load()&senderParked != 0 {
				r.mesh.wakeParked(rd.ring, sending)
			}
			r.lock.ReleaseBrief()
			return n
		}
	}
	r.lock.ReleaseBrief()
	return -1
}

// Recv appends a message to buf, and says which rank sent it. With an error it returns buf as it was.
func (r *Receiver) Recv(ctx context.Context, buf []byte) (msg []byte, from int, err error) {
	if r == nil || r.mesh == nil {
		return buf, fault.None, fault.Wrap("Recv", fault.None, fault.Invalid("the receiver is nil"))
	}
	if from, err = r.peer, r.lock.Acquire(ctx); err == nil {
		if msg, from, err = r.recv(ctx, buf); err == nil {
			r.meter.Add(len(msg) - len(buf))
		}
		r.lock.Release()
	}
	if err == nil {
		return msg, from, nil
	}
	if errors.Is(err, io.EOF) {
		return buf, from, err
	}
	return buf, from, fault.Wrap(r.op, from, fmt.Errorf("channel %d: %w", r.id, err))
}

func (r *Receiver) turn() { r.turnTo(r.next + 1) }

func (r *Receiver) turnTo(next int) {
	if r.next, r.current = next, nil; next >= len(r.readers) {
		r.next = 0
	}
	if len(r.readers) > 0 {
		r.current = r.readers[r.next]
	}
}

func (r *Receiver) recv(ctx context.Context, buf []byte) ([]byte, int, error) {
	for {
		if r.closed.Load() {
			return nil, r.peer, errReceiverClosed
		}
		if from, err := r.admit(); err != nil {
			return nil, from, err
		}
		msg, from, err := r.scan(buf)
		if from != fault.None && !errors.Is(err, errAborted) {
			return msg, from, err
		}
		if r.remaining == 0 {
			return nil, r.peer, io.EOF
		}
		if err := fault.Ended(ctx); err != nil {
			return nil, r.peer, err
		}
		if r.streaming {
			progress.Pause(streamHold)
		} else if err := r.mesh.await(ctx, &r.waiter, r.far, r.lately, r.ready, r.park); err != nil {
			return nil, r.peer, err
		}
	}
}

// admit starts to read the rings that have arrived, and returns the next failure to report.
func (r *Receiver) admit() (from int, err error) {
	if !r.news.Load() {
		return r.peer, r.failure
	}
	r.mesh.mu.Lock()
	r.news.Store(false)
	r.queued, r.incoming = append(r.queued, r.incoming...), nil
	r.failure = cmp.Or(r.failure, r.deserted)
	r.mesh.mu.Unlock()

	from, err = r.peer, r.failure
	r.queued = slices.DeleteFunc(r.queued, func(a arrival) bool {
		switch {
		case err != nil, slices.ContainsFunc(r.readers, func(rd *reader) bool { return rd.peer == a.from }):
			return false
		case a.err == nil:
			r.readers = append(r.readers, &reader{ring: a.ring, quick: a.ring.shortcuts(), mesh: r.mesh, waiter: &r.waiter})
			r.turnTo(r.next)
		case r.peer == anyPeer:
			from, err = a.from, a.err
			r.remaining--
			r.news.Store(true)
		default:
			r.failure, err = a.err, a.err
		}
		return true
	})
	return from, err
}

// scan gives each reader its turn, and returns the first message. from is fault.None if there is none.
func (r *Receiver) scan(buf []byte) (msg []byte, from int, err error) {
	r.streaming = false
	for range len(r.readers) {
		rd := r.current
		switch kind, n := rd.peek(rd.at); {
		case kind == whole:
			r.turn()
			r.lately = 0
			return rd.takeWhole(layout.Grow(buf, n), n), rd.peer, nil
		case kind == begin:
			r.turn()
			msg, err := r.long(rd, buf)
			if errors.Is(err, fault.ErrPeerLost) {
				r.turnTo(slices.Index(r.readers, rd))
				r.retire(err)
			}
			return msg, rd.peer, err
		case rd.drained():
			err := rd.loss()
			if r.retire(err); err != nil {
				return nil, rd.peer, err
			}
		default:
			run := rd.consumed - rd.caughtUp
			r.streaming = r.streaming || run.messages() >= streamRun && rd.depth >= backlog && rd.mirror == nil
			rd.caughtUp = rd.consumed
			r.turn()
		}
	}
	return nil, fault.None, nil
}

// retire drops the reader whose turn it is, whose peer may have been lost.
func (r *Receiver) retire(loss error) {
	if r.peer != anyPeer {
		r.failure = loss
	}
	r.mesh.mu.Lock()
	r.finish(r.current)
	r.mesh.mu.Unlock()
	r.readers = slices.Delete(r.readers, r.next, r.next+1)
	r.turnTo(r.next)
	r.remaining--
	if len(r.queued) > 0 {
		r.news.Store(true)
	}
}

// finish ends this side of a ring. The mesh's mu is held.
func (r *Receiver) finish(rd *reader) {
	rd.position = uint32(rd.at)
	r.mesh.refuse(rd.ring, refused)
}

// long receives a message that comes in pieces. Only Close, or its sender, can interrupt it.
func (r *Receiver) long(rd *reader, buf []byte) ([]byte, error) {
	size := rd.takeBegin()
	if rd.mirror != nil {
		r.lately = size
	}
	buf = layout.Grow(buf, size)
	buf = buf[:len(buf)+size]
	for rest := buf[len(buf)-size:]; len(rest) > 0; {
		switch kind, n := rd.peek(rd.at); {
		case r.closed.Load():
			return nil, errReceiverClosed
		case kind == abort:
			rd.advance(0, 0)
			return nil, errAborted
		case kind != 0:
			taken, err := rd.takePiece(kind, n, rest)
			if err != nil {
				return nil, err
			}
			rest = rest[taken:]
		case rd.loss() != nil:
			return nil, rd.loss()
		default:
			ready := func() bool { return !rd.empty() || r.closed.Load() || rd.loss() != nil }
			park := func(parked bool) { rd.setParked(receiving, parked) }
			_ = r.mesh.await(context.Background(), &r.waiter, rd.mirror != nil, size, ready, park) // fails only when the context ends
		}
	}
	return buf, nil
}

func (r *Receiver) ready() bool {
	for _, rd := range r.readers {
		if !rd.empty() || rd.flags.Load()&senderClosed != 0 {
			return true
		}
	}
	return r.news.Load() || r.closed.Load()
}

func (r *Receiver) park(parked bool) {
	for _, rd := range r.readers {
		rd.setParked(receiving, parked)
	}
}

// Close ends the calls in progress, drops what has not been read, and makes the senders fail.
func (r *Receiver) Close() {
	if r == nil || r.mesh == nil {
		return
	}
	r.closeOnce.Do(func() {
		r.closed.Store(true)
		r.wake.Wake()
		_ = r.lock.Acquire(context.Background()) // fails only when the context ends
		defer r.lock.Release()

		r.mesh.mu.Lock()
		defer r.mesh.mu.Unlock()
		for _, rd := range r.readers {
			r.finish(rd)
		}
		r.incoming = append(r.incoming, r.queued...)
		r.readers, r.current, r.queued = nil, nil, nil
		r.mesh.unbind(r)
	})
}

// Stats returns its counts.
func (r *Receiver) Stats() watch.Stats { return cmp.Or(r, new(Receiver)).meter.Read() }
