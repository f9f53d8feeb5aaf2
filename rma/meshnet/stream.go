package meshnet

import "sync"

// piece is the longest message of a connection. It is the size of io.Copy's buffer, which so takes each message whole.
const piece = 32 << 10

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
	case len(p) >= piece:
		p, err = c.in.Recv(ctx, p[:0:len(p)])
		n = len(p)
	default:
		err = c.in.RecvFunc(ctx, func(msg []byte) error {
			n = copy(p, msg)
			c.keepRest(msg[n:])
			return nil
		})
	}
	if err != nil {
		return 0, c.failure("read", err)
	}
	return n, nil
}

func (c *conn) keepRest(rest []byte) {
	if len(rest) > 0 {
		c.store = stores.Get().(*[piece]byte)
		c.rest = append(c.store[:0], rest...)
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
