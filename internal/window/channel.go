package window

import (
	"context"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/p2p"
	"github.com/weft-hpc/weft/internal/progress"
	"github.com/weft-hpc/weft/internal/watch"
)

// Channel implements rma.EpochChannel. Nothing else uses its window, so its epochs need few of the window's
// checks, each of which would lengthen the round trip that every message waits for.
type Channel struct {
	window          *Window
	memory          []byte
	size            int // of a message
	sends, receives bool
	peer            [1]int

	lock progress.Lock

	// To the deadlock detector, each message is a collective of the two ranks.
	meeting *watch.Meeting
	epoch   watch.Subject // guarded by lock
}

// NewChannel makes a channel for messages of the given length, as one collective on c.
func NewChannel(c *p2p.Comm, l *layout.Layout, sender, receiver, length int) (*Channel, error) {
	const op, maxSize = "NewEpochChannel", 1 << 36
	if err := fault.CheckRanks([]int{sender, receiver}, c.Size()); err != nil && c.Size() > 0 {
		return nil, fault.Wrap(op, fault.None, err)
	}
	if length < 0 || length > maxSize/l.Size {
		return nil, fault.Wrap(op, fault.None, fault.Invalid("the length is %d", length))
	}
	ch := &Channel{size: length * l.Size, sends: c.Rank() == sender, receives: c.Rank() == receiver, peer: [1]int{receiver}}
	spec := Spec{Flavor: libmpi.Create, Layout: l, Foreign: []int{length}}
	if ch.receives {
		raw := make([]byte, ch.size+baseAlign)
		ch.memory, ch.peer[0] = raw[-layout.Address(raw)%baseAlign:][:ch.size], sender
		spec.Memory, spec.Len = ch.memory, length
	}
	var err error
	if ch.window, err = New(op, c, spec); err != nil {
		return nil, err
	}
	ch.meeting = ch.window.meeting.Named([]int{sender, receiver}, 0)
	ch.lock.Init(ch)
	return ch, nil
}

// Queue implements progress.Owner.
func (ch *Channel) Queue(ctx context.Context) interface{ End() } {
	if !watch.On() {
		return (*watch.Wait)(nil)
	}
	return watch.Begin(ctx, watch.Subject{Peer: ch.peer[0], Ranks: ch.window.meeting.World(ch.peer[:])})
}

// next begins the epoch of the next message.
func (ch *Channel) next() {
	if watch.On() {
		ch.epoch = ch.meeting.Next("message")
		ch.epoch.Peer = ch.peer[0]
	}
}

// Send sends one message.
func (ch *Channel) Send(msg []byte) error {
	const op = "EpochChannel.Send"
	if ch == nil || !ch.sends {
		return fault.Wrap(op, fault.None, fault.Invalid("this rank is not the channel's sender"))
	}
	w := ch.window
	if len(msg) != ch.size {
		return fault.Wrap(op, ch.peer[0], fault.Invalid("the message has %d elements, not %d", len(msg)/w.layout.Size, ch.size/w.layout.Size))
	}
	if err := w.traits.admitMemory(msg); err != nil {
		return fault.Wrap(op, ch.peer[0], err)
	}
	_ = ch.lock.Acquire(context.Background()) // fails only when the context ends
	defer ch.lock.Release()
	return w.do(op, ch.peer[0], func() error {
		return w.unlocked(nil, func() error {
			if ch.next(); watch.On() {
				defer watch.Begin(context.Background(), ch.epoch).End()
			}
			return w.driver.putEpoch(ch.peer[0], libmpi.BufferOf(msg, w.layout.Kind))
		})
	})
}

// Recv receives one message, and passes it to keep, which must copy it.
func (ch *Channel) Recv(ctx context.Context, keep func(msg []byte)) error {
	const op = "EpochChannel.Recv"
	if ch == nil || !ch.receives {
		return fault.Wrap(op, fault.None, fault.Invalid("this rank is not the channel's receiver"))
	}
	if err := ch.lock.Acquire(ctx); err != nil {
		return fault.Wrap(op, ch.peer[0], err)
	}
	defer ch.lock.Release()

	ended, err := ch.expose()
	if err != nil {
		return fault.Wrap(op, ch.peer[0], err)
	}
	if !ended {
		if watch.On() {
			defer watch.Begin(ctx, ch.epoch).End()
		}
		if err := ch.window.driver.awaitExposure(ctx, op, ch.window.exposure.probe); err != nil {
			return err
		}
	}
	keep(ch.memory)
	return nil
}

// expose posts an epoch, and reports whether a brief spin saw it end.
func (ch *Channel) expose() (ended bool, err error) {
	w, e := ch.window, &ch.window.exposure
	e.mu.Lock()
	if e.closed {
		err = errClosed
	} else if !e.open { // or else the last Recv was cancelled
		err = w.driver.sync(libmpi.Post, 0, ch.peer[:], 0)
		e.open = err == nil
		ch.next()
	}
	if err == nil && progress.Alone() {
		ended, err = w.testOpenExposure(p2p.LoneTries)
	}
	e.mu.Unlock()
	return ended, err
}

// Close closes the window.
func (ch *Channel) Close() error {
	if ch == nil {
		return nil
	}
	defer ch.meeting.Close()
	return ch.window.Close()
}
