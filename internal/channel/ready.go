package channel

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/weft-hpc/weft/internal/device"
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/progress"
	"github.com/weft-hpc/weft/internal/watch"
)

// This file is receiving without waiting: TryRecv, and the Go channel that Ready gives to a select.
//
// While that channel is open the receiver is parked, by the protocol of park.go, though no goroutine sleeps in it. A
// wake-up starts a short-lived goroutine, which looks as a woken Recv would, and then closes the channel or parks
// again. So a sender that has only opened, or has sent half of a message, does not end a select.
//
// A Recv that holds the lock keeps others from looking, and clears the flags that they have set. So it looks for them
// when it lets go. Ready sets armed and then tries the lock, and Recv releases the lock and then loads armed, so at
// least one of the two looks.

// selection is the state of Ready.
type selection struct {
	armed   atomic.Bool // a select may be waiting
	looking atomic.Bool // a goroutine has been started to look, and has yet to

	// mu guards the rest, and is taken before the receiver's lock. The calls that do not wait hold it throughout. So if
	// one of them finds that lock taken, it is by a call that may wait.
	mu       sync.Mutex
	ready    chan struct{} // all selects share it, so one that leaves it behind leaks nothing
	received uint64        // the count of messages at the last Ready
	offer    *watch.Wait   // of ready
	watched  bool          // the link's poller counts this receiver as parked
}

// TryRecv is Recv if that needs no wait for a sender or for another call, and otherwise returns buf and false.
func (r *Receiver) TryRecv(buf []byte) (msg []byte, from int, ok bool, err error) {
	const method = "TryRecv"
	if r == nil || r.mesh == nil {
		return buf, fault.None, false, fault.Wrap(method, fault.None, errNilReceiver)
	}
	if err := device.Refuse(buf, "a channel"); err != nil {
		return buf, r.peer, false, r.wrap(method, r.peer, err)
	}
	r.selection.mu.Lock()
	defer r.selection.mu.Unlock()
	if r.ref.Closed() {
		return buf, r.peer, false, r.wrap(method, r.peer, errReceiverClosed)
	}
	if !r.lock.Try() {
		return buf, r.peer, false, nil
	}
	defer r.lock.Release()
	if !r.poll() {
		return buf, r.peer, false, nil
	}
	if msg, from, err = r.recv(context.Background(), buf, 0); err != nil {
		return buf, from, false, r.wrap(method, from, err)
	}
	r.meter.Add(len(msg) - len(buf))
	return msg, from, true, nil
}

// Ready returns a channel that is closed once TryRecv has a message or an error to return, or another call has taken
// one.
func (r *Receiver) Ready() <-chan struct{} {
	if r == nil || r.mesh == nil {
		return progress.Closed
	}
	s := &r.selection
	s.mu.Lock()
	defer s.mu.Unlock()
	s.received = r.Stats().Messages
	if s.armed.Store(true); r.look() {
		return progress.Closed
	}
	if s.ready == nil {
		s.ready = make(chan struct{})
	}
	if watch.On() {
		s.offer = s.offer.Offer(*r.subject)
	}
	return s.ready
}

// Wake makes whatever waits for the receiver look again. Any goroutine may call it, with any lock held.
func (r *Receiver) Wake() {
	r.Signal.Wake()
	if s := &r.selection; s.armed.Load() && !s.looking.Swap(true) {
		go r.lookForSelects()
	}
}

// release ends the hold of a call that may have waited.
func (r *Receiver) release() {
	if r.lock.Release(); r.selection.armed.Load() {
		r.lookForSelects()
	}
}

func (r *Receiver) lookForSelects() {
	s := &r.selection
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.looking.Store(false); s.armed.Load() {
		r.look()
	}
}

// look ends the selects if they have anything to wake for, and reports whether it has. selection.mu is held.
func (r *Receiver) look() bool {
	s := &r.selection
	// A message that another call has taken ends them too. Otherwise a channel that no select holds any more could keep
	// the receiver parked for good, and its senders would pay for a wake-up with every message.
	over := r.ref.Closed() || r.Stats().Messages != s.received
	if r.lock.Try() {
		if over = over || !r.parkUnlessPending(); over {
			r.park(false)
		}
		r.lock.Release()
	}
	if r.watchLink(!over); over {
		if s.armed.Store(false); s.ready != nil {
			close(s.ready)
			s.offer.End()
			s.ready, s.offer = nil, nil
		}
	}
	return over
}

// parkUnlessPending asks the senders for a wake-up unless a Recv would return at once, and reports whether it has.
func (r *Receiver) parkUnlessPending() bool {
	for !r.poll() {
		if r.park(true); !r.ready() {
			return true
		}
	}
	return false
}

// watchLink tells the poller whether a select depends on it. Each time that one does, the poller hurries for a moment.
func (r *Receiver) watchLink(on bool) {
	s := &r.selection
	if !r.Remote || !on && !s.watched {
		return
	}
	r.mesh.Locked(func() {
		if s.watched {
			r.mesh.link.Unpark()
		}
		if s.watched = on; on {
			r.mesh.link.Park()
		}
	})
}

// poll is pending, after it has dealt with what has come to the rank if need be.
func (r *Receiver) poll() bool {
	if r.pending() {
		return true
	}
	if m := r.mesh; r.Remote || m.holding.Load() {
		m.Locked(m.Listen)
	} else {
		m.Locked(m.shared.receive)
	}
	return r.pending()
}

// pending reports whether recv would return without waiting. It takes in all that comes before that message or error.
func (r *Receiver) pending() bool {
	for !r.ref.Closed() && (!r.news.Load() || !r.admit()) && r.failure == nil {
		_, from, err := r.scan(context.Background(), nil, peek)
		if err != nil {
			r.mesh.Locked(func() { r.report(notice{from, false, err}) })
		}
		if from != fault.None || r.remaining == 0 {
			break
		}
		if !r.ready() {
			return false
		}
	}
	return true
}
