package meshnet

import (
	"context"
	"runtime"
	"sync"
)

// piece is the longest message of a connection. It is the size of io.Copy's buffer, which so takes each message whole.
const piece = 32 << 10

// yieldsPerWrite is for how many messages after a Write the reader makes way. An answer may come as several.
const yieldsPerWrite = 4

// stores holds what Reads had no room for, so that an idle connection keeps no buffer.
var stores = sync.Pool{New: func() any { return new([piece]byte) }}

// Write implements net.Conn. A channel takes a message whole or not at all, so the count is exact after an error too.
func (c *conn) Write(p []byte) (n int, err error) {
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	ctx := c.writeBy.context()
	if len(p) == 0 && (ctx.Err() != nil || c.writeClosed.Load()) {
		return 0, c.failure("write", ctx.Err())
	}
	if !c.wrote.Load() {
		c.wrote.Store(true)
	}
	for n < len(p) {
		msg := p[n:min(n+piece, len(p))]
		if err := c.out.Send(ctx, msg); err != nil {
			return n, c.failure("write", err)
		}
		n += len(msg)
	}
	return n, nil
}

// Read implements net.Conn. It returns bytes of one message at most.
func (c *conn) Read(p []byte) (n int, err error) {
	c.readMu.Lock()
	defer c.readMu.Unlock()
	ctx := c.readBy.context()
	switch err = ctx.Err(); {
	case err != nil, len(p) == 0:
	case len(c.rest) > 0:
		n = c.takeRest(p)
	default:
		c.makeWay()
		n, err = c.receive(ctx, p)
		if c.wrote.Load() && c.wrote.Swap(false) {
			c.yields = yieldsPerWrite
		}
	}
	if err != nil {
		return 0, c.failure("read", err)
	}
	return n, nil
}

// makeWay lets other goroutines run before Read waits, if one of them is likely to have work from the last Read.
//
// Packages such as net/rpc read on one goroutine, which hands each message to another and reads again. A channel spins
// before it parks, and would keep the processor from the goroutine whose Write the peer is waiting for. Yielding may wake
// a thread, so it is left out where nothing has been written lately, and where the answer has been written already.
func (c *conn) makeWay() {
	if c.yields > 0 && !c.wrote.Load() {
		c.yields--
		runtime.Gosched()
	}
}

// receive takes the next message, and keeps what does not fit in p.
func (c *conn) receive(ctx context.Context, p []byte) (n int, err error) {
	if len(p) >= piece {
		p, err = c.in.Recv(ctx, p[:0:len(p)])
		return len(p), err
	}
	err = c.in.RecvFunc(ctx, func(msg []byte) error {
		n = copy(p, msg)
		c.keepRest(msg[n:])
		return nil
	})
	return n, err
}

func (c *conn) keepRest(rest []byte) {
	if len(rest) > 0 {
		c.store = stores.Get().(*[piece]byte)
		c.rest = c.store[:copy(c.store[:], rest)]
	}
}

func (c *conn) takeRest(p []byte) int {
	n := copy(p, c.rest)
	if c.rest = c.rest[n:]; len(c.rest) == 0 {
		stores.Put(c.store)
		c.rest, c.store = nil, nil
	}
	return n
}
