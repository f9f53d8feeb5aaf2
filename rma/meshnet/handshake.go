package meshnet

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/weft-hpc/weft/rma"
)

// A connection is two channels, one for each direction. The dialling rank opens its ends, and names them in a request to
// the other rank's inbox. The rest of the handshake is messages of one byte on the connection's own channels:
//
//	dialling rank                 listening rank
//	  request    ──────>          waits until the port has had a listener
//	             <──────  offer
//	  confirm    ──────>          queues the connection for Accept
//	             <──────  accept
//
// Either side gives up by closing its ends, which the other reads as io.EOF. A request may lie in the inbox long after its
// Dial has given up, and the confirmation keeps such a connection from reaching Accept. Every request is answered by
// opening both ends, if only to close them, since the mesh remembers an end until its partner has been opened.
const (
	offer byte = iota + 1
	confirm
	accept
)

// The package's channel ids count down from inboxID.
const (
	inboxID = -0x6d65_0000_0000_0000
	probeID = inboxID - 1
)

// request asks for a connection from a port of the sender's rank to a port of the receiver's.
type request struct{ From, To int }

// ids returns those of the two channels. They are never used again, because From is not.
func (r request) ids() (toListener, toDialler int) { return inboxID - 2*r.From, inboxID - 2*r.From - 1 }

var (
	dials     atomic.Int64 // how many requests this process has made
	requestMu sync.Mutex   // lets one sender to an inbox be open at a time
)

func newRequest(port int) request { return request{From: maxPort + int(dials.Add(1)), To: port} }

// send leaves the request in a rank's inbox. It does not wait, since a new channel has room for it.
func (r request) send(m *rma.Mesh, rank int) error {
	requestMu.Lock()
	defer requestMu.Unlock()
	s, err := rma.NewSender[request](m, rank, inboxID)
	if err != nil {
		return err
	}
	return errors.Join(s.Send(context.Background(), []request{r}), s.Close())
}

// say sends a step of the handshake. It does not wait, since the channel has room for all of them.
func (c *conn) say(step byte) error { return c.out.Send(context.Background(), []byte{step}) }

// expect waits for a step of the handshake.
func (c *conn) expect(ctx context.Context, step byte) error {
	msg, err := c.in.Recv(ctx, nil)
	if err == nil && (len(msg) != 1 || msg[0] != step) {
		return fmt.Errorf("%w: the program has a channel with one of meshnet's ids", rma.ErrInUse)
	}
	return err
}
