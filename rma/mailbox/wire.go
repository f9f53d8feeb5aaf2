package mailbox

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/rma"
	"github.com/weft-hpc/weft/rma/coll"
)

// wire is what a box needs of the other ranks. A mesh provides it, and so does a test that plays thousands of ranks.
type wire interface {
	// send sends a peer a message. One goroutine at a time calls it for each.
	send(ctx context.Context, rank int, message []byte) error
	// receive appends the next message to buf, or returns nil. The rank is -1 if there is none, unless the error is one peer's.
	receive(buf []byte) (message []byte, rank int, err error)
	// ready returns a channel that is closed when receive has something.
	ready() <-chan struct{}
	// sum is collective. If any rank has a cause, it returns that of one of them.
	sum(ctx context.Context, mine counts, cause error) (counts, error)
	close() error
}

type counts struct{ posted, handled int64 }

// channels is the wire of a mesh.
type channels struct {
	rank    int
	senders map[int]*rma.Sender[byte]
	inbox   *rma.Inbox[byte]
	team    *coll.Team
}

func openChannels(m *rma.Mesh, id int, peers []int) (_ wire, err error) {
	c := &channels{rank: m.Rank(), senders: map[int]*rma.Sender[byte]{}}
	if c.team, err = coll.NewTeam(m, id, nil); err != nil {
		return nil, err
	}
	// The inbox waits for this rank too, which never sends, so that it lasts until the mesh closes.
	c.inbox, err = rma.NewInboxFrom[byte](m, id, peers)
	for _, rank := range peers {
		if err == nil {
			c.senders[rank], err = rma.NewSender[byte](m, rank, id)
		}
	}
	if err != nil {
		return nil, errors.Join(err, c.close())
	}
	return c, nil
}

func (c *channels) send(ctx context.Context, rank int, message []byte) error {
	return c.senders[rank].Send(ctx, message)
}

func (c *channels) receive(buf []byte) ([]byte, int, error) {
	message, rank, ok, err := c.inbox.TryRecv(buf)
	switch {
	case ok:
		return message, rank, nil
	case err == nil || errors.Is(err, mpi.ErrClosed) || errors.Is(err, io.EOF):
		rank = -1
	}
	return nil, rank, err
}

func (c *channels) ready() <-chan struct{} { return c.inbox.Ready() }

func (c *channels) sum(ctx context.Context, mine counts, cause error) (counts, error) {
	sums := []int64{mine.posted, mine.handled, 0}
	if cause != nil {
		sums[2] = 1
	}
	if err := coll.Allreduce(ctx, c.team, sums, sums, mpi.Sum); err != nil || sums[2] == 0 {
		return counts{sums[0], sums[1]}, errors.Join(cause, err)
	}
	return counts{}, c.spread(ctx, cause)
}

// spread gives the cause of the first rank that has one to those that have none.
func (c *channels) spread(ctx context.Context, cause error) error {
	data, _ := mpi.Binary{}.Marshal(&cause) // it takes every error that a box makes
	first := []int{c.team.Size(), len(data)}
	if cause != nil {
		first[0] = c.rank
	}
	err := coll.Allreduce(ctx, c.team, first[:1], first[:1], mpi.Min)
	if err == nil {
		err = coll.Bcast(ctx, c.team, first[1:], first[0])
	}
	if c.rank != first[0] {
		data = make([]byte, first[1])
	}
	if err == nil {
		err = coll.Bcast(ctx, c.team, data, first[0])
	}
	if err == nil && cause == nil {
		if err = (mpi.Binary{}).Unmarshal(data, &cause); err == nil {
			cause = fmt.Errorf("on rank %d: %w", first[0], cause)
		}
	}
	return errors.Join(cause, err)
}

func (c *channels) close() error {
	errs := []error{c.inbox.Close(), c.team.Close()}
	for _, s := range c.senders {
		// An inbox does not say which sender has closed, unless that gives an error.
		errs = append(errs, s.CloseWithError(fmt.Errorf("the mailbox is %w", rma.ErrPeerClosed)))
	}
	return errors.Join(errs...)
}
