package mailbox

import (
	"errors"
	"fmt"
	"runtime/debug"
	"unsafe"

	"github.com/weft-hpc/weft/mpi"
)

// This file is the box's goroutine, which receives batches, passes them on, and runs the handler. The box's mutex is held in
// all of it, except where it says otherwise.

// arrival is a batch that has come.
type arrival struct {
	from  *peer
	batch []byte
}

// serve takes the mutex.
func (b *Box[T]) serve() {
	defer b.running.Done()
	for b.ctx.Err() == nil && b.receive() {
		b.mu.Lock()
		stepped := b.step()
		if !stepped && (b.quiescing || b.urgent) {
			b.sealAll()
			b.tell()
		}
		b.mu.Unlock()
		if !stepped {
			select {
			case <-b.wire.ready():
			case <-b.wake:
			}
		}
	}
}

// receive takes all that has come, which the credit bounds, and reports whether the wire is still open. It takes the mutex.
func (b *Box[T]) receive() (open bool) {
	for {
		if b.room == nil {
			b.mu.Lock()
			b.room = b.newBatch(0)
			b.mu.Unlock()
		}
		batch, from, err := b.wire.receive(b.room)
		if batch == nil && err == nil {
			return true
		}
		b.mu.Lock()
		switch number, _ := b.grid.hop(max(from, 0)); {
		case from < 0:
			b.fail(err)
			b.mu.Unlock()
			return false
		case err != nil:
			b.lose(b.peers[number], err)
		case len(batch) < headerSize || int(headerOf(batch).lane) >= lanesPerPeer:
			b.fail(fmt.Errorf("%w: rank %d uses this id for a channel", mpi.ErrType, from))
		default:
			if headerOf(batch).hash != b.format.hash {
				b.fail(fmt.Errorf("%w: rank %d has another type of value", mpi.ErrType, from))
			}
			if b.arrive(b.peers[number], batch); len(batch) > headerSize {
				b.room = nil
			}
		}
		b.mu.Unlock()
	}
}

func (b *Box[T]) arrive(from *peer, batch []byte) {
	if number := int(headerOf(batch).lane); len(batch) == headerSize {
		b.finished(laneAt{from, number})
	} else {
		b.arrived[number] = append(b.arrived[number], arrival{from, batch})
	}
}

// due reports whether the first batch that has come on a kind of lane may be dealt with now.
func (b *Box[T]) due(number int) bool {
	switch at := (laneAt{number: number}); {
	case len(b.arrived[number]) == 0:
		return false
	case b.err != nil:
		return true
	case at.route() == toRelay:
		return b.queued[laneNumber(at.poster(), relayed)] < maxQueued
	case b.paused || headerOf(b.arrived[number][0].batch).epoch > b.epoch:
		return false
	default:
		return at.poster() == handler || b.queued[laneNumber(handler, direct)]+b.queued[laneNumber(handler, toRelay)] < maxQueued
	}
}

// idle reports whether this rank has nothing to do until more comes.
func (b *Box[T]) idle() bool {
	for number := range b.arrived {
		if b.due(number) {
			return false
		}
	}
	return !b.handling
}

// step deals with one batch of each kind of lane, and reports whether there was any.
func (b *Box[T]) step() (stepped bool) {
	for number := range b.arrived {
		if !b.due(number) {
			continue
		}
		a := b.arrived[number][0]
		b.arrived[number][0], b.arrived[number], stepped = arrival{}, b.arrived[number][1:], true
		switch at := (laneAt{a.from, number}); {
		case b.err != nil:
		case at.route() == toRelay:
			b.passOn(at, a.batch)
		default:
			b.deliver(at, a.batch)
		}
		b.recycle(a.batch)
		b.giveCredit(laneAt{a.from, number})
	}
	return stepped
}

func (b *Box[T]) giveCredit(to laneAt) {
	credit := make([]byte, headerSize)
	*headerOf(credit) = header{lane: uint32(to.number), hash: b.format.hash}
	b.send(to.peer, credit)
}

func (b *Box[T]) passOn(from laneAt, batch []byte) {
	for records := batch[headerSize:]; len(records) > 0; {
		var rank int
		var data []byte
		rank, data, records = b.format.nextRecord(records, toRelay, 0)
		number, _ := b.grid.hop(rank)
		b.add(laneAt{b.peers[number], laneNumber(from.poster(), relayed)}, from.rank, data, headerOf(batch).epoch)
	}
}

// deliver runs the handler on a batch. It releases the mutex meanwhile.
func (b *Box[T]) deliver(from laneAt, batch []byte) {
	b.handling = true
	b.mu.Unlock()
	n, err, returned := 0, errors.New("runtime.Goexit"), false
	defer func() {
		p := recover()
		if p != nil {
			err = fmt.Errorf("%v", p)
		}
		if !returned {
			err = fmt.Errorf("the handler on rank %d has panicked: %w\n\n%s", b.grid.rank, err, debug.Stack())
		}
		b.mu.Lock()
		if b.handling, b.handled = false, b.handled+int64(n); err != nil {
			b.fail(err)
		}
		if b.tell(); !returned && p == nil { // this goroutine is ending
			b.running.Add(1)
			go b.serve()
			b.giveCredit(from)
			b.mu.Unlock()
		}
	}()
	n, err = b.handleAll(from, batch[headerSize:])
	returned = true
}

// handleAll runs without the mutex, and returns how many values it has handled. It stops early if the box fails or closes.
func (b *Box[T]) handleAll(from laneAt, records []byte) (n int, err error) {
	handle, out, way := b.handle, &b.outbox, from.route()
	if b.format.size != encoded && way == direct {
		values := unsafe.Slice((*T)(unsafe.Pointer(&records[0])), len(records)/b.format.size)
		for i, v := range values {
			if b.ended.Load() {
				return i, nil
			}
			handle(out, from.rank, v)
		}
		return len(values), nil
	}
	for ; len(records) > 0 && !b.ended.Load(); n++ {
		var rank int
		var data []byte
		rank, data, records = b.format.nextRecord(records, way, from.rank)
		v, err := valueOf[T](&b.format, data)
		if err != nil {
			return n, fmt.Errorf("%w: cannot decode a value from rank %d: %w", mpi.ErrType, rank, err)
		}
		handle(out, rank, v)
	}
	return n, nil
}
