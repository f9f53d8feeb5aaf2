package mailbox

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/rma"
)

// An Option is an option of [New].
type Option func(*settings)

type settings struct{ within time.Duration }

// FlushAfter sets how long a value may wait in a batch that is not yet full. The default is 1 ms. A longer time makes
// fuller batches when a rank has many peers.
func FlushAfter(d time.Duration) Option { return func(s *settings) { s.within = d } }

// A Box is one rank's part of a mailbox. It posts values to any rank, and runs the handler on the values that are
// posted to this rank. Goroutines may share a Box.
type Box[T any] struct {
	settings
	grid      grid
	format    format
	handle    func(out *Outbox[T], from int, v T)
	outbox    Outbox[T]
	ended     atomic.Bool // err is set, for the handler's loop, which runs without mu
	wire      wire
	batchSize int
	peers     []*peer
	row       []*peer         // those of this row, if the values hold no pointers
	ctx       context.Context // ends when the box closes
	cancel    func()
	running   sync.WaitGroup
	wake      chan struct{} // for the goroutine that handles
	room      []byte        // where that receives

	mu      sync.Mutex // guards the rest, and the peers
	changed chan struct{}
	open    []laneAt // the lanes that may have an open batch
	urgent  bool     // handlers have posted to some
	timer   *time.Timer
	timing  bool
	queued  [lanesPerPeer]int // the bytes that wait for credit
	arrived [lanesPerPeer][]arrival
	spares  [][]byte

	posted, handled int64
	epoch           uint64
	quiescing       bool
	paused          bool // Quiesce has returned, and nothing has been posted since
	handling        bool
	ready           bool  // it is not paused, and has not failed
	err             error // why it has failed, or errClosed
}

// An Outbox is what a handler uses to post further values. Each call of the handler is given one.
type Outbox[T any] struct{ box *Box[T] }

var errClosed = fmt.Errorf("the mailbox is %w", mpi.ErrClosed)

// New opens a mailbox on this rank. Every rank of the mesh must call it with the same id and T, but it does not wait
// for the others. Until the box is closed, no channel or team of the mesh may use the same id.
//
// The box calls handle with each value that is posted to this rank, and with the rank that posted it. The calls run one
// at a time, on a goroutine that belongs to the box, and may begin before New returns. handle must not call the methods
// of the Box. It posts through out instead.
//
// If T holds pointers, its values are encoded by [mpi.Binary], so it must be a type which that codec accepts.
func New[T any](m *rma.Mesh, id int, handle func(out *Outbox[T], from int, v T), opts ...Option) (*Box[T], error) {
	b, err := newBox(m.Rank(), m.Size(), handle, opts, func(peers []int) (wire, error) { return openChannels(m, id, peers) })
	return b, describe("New", err)
}

func newBox[T any](rank, size int, handle func(*Outbox[T], int, T), opts []Option, open func(peers []int) (wire, error)) (*Box[T], error) {
	b := &Box[T]{settings: settings{time.Millisecond}, handle: handle, wake: make(chan struct{}, 1), ready: true}
	for _, opt := range opts {
		if opt != nil {
			opt(&b.settings)
		}
	}
	var err error
	switch b.format, err = formatOf[T](); {
	case err != nil:
		return nil, fmt.Errorf("%w: the values cannot be sent: %w", mpi.ErrInvalid, err)
	case size == 0 || handle == nil:
		return nil, fmt.Errorf("%w: the mesh or the handler is nil", mpi.ErrInvalid)
	case b.within < 0:
		return nil, fmt.Errorf("%w: FlushAfter(%v) is negative", mpi.ErrInvalid, b.within)
	}
	b.grid, b.outbox.box = newGrid(rank, size), b
	ranks := b.grid.peers()
	for _, rank := range ranks {
		b.peers = append(b.peers, &peer{rank: rank})
	}
	if b.format.size != encoded {
		b.row = b.peers[:b.grid.inRow]
	}
	if b.wire, err = open(ranks); err != nil {
		return nil, err
	}
	b.batchSize = min(max(maxQueued/len(ranks), minBatch), maxBatch)
	b.ctx, b.cancel = context.WithCancel(context.Background())
	b.running.Add(1)
	go b.serve()
	return b, nil
}

func describe(op string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("mailbox: %s: %w", op, err)
}

// Post sends a copy of v to the handler on a rank, which may be this one. The value leaves when its batch is full, or
// after 1 ms (see [FlushAfter]), and may wait as long again on a rank that forwards it. The values that one goroutine
// posts to one rank are handled in order.
//
// Post waits while the receiving rank has too many values that it has not handled. A rank whose [Box.Quiesce] has
// returned handles nothing until its own next Post or Quiesce. So in that interval it must not wait for a rank that is
// posting to it, or the two may deadlock.
//
// Post checks ctx only once for each batch. If Post returns an error, v has not been sent.
func (b *Box[T]) Post(ctx context.Context, rank int, v T) error {
	return b.post(ctx, program, rank, v)
}

// Post is like [Box.Post], but never waits. Its values leave as soon as the handler has nothing more to do. They stay
// in order among themselves, but not with respect to the values of Box.Post.
//
// If Post returns an error, v has not been sent, and [Box.Quiesce] does not report that. A handler has no result, so it
// should keep the error for the program to read after Quiesce, or panic.
func (o *Outbox[T]) Post(rank int, v T) error {
	if o == nil || o.box == nil {
		return describe("Post", fmt.Errorf("%w: the outbox is not a handler's", mpi.ErrInvalid))
	}
	return o.box.post(context.Background(), handler, rank, v)
}

// post has the common case: a value without pointers, for a rank in this row, that fits the open batch.
func (b *Box[T]) post(ctx context.Context, by poster, rank int, v T) error {
	if b != nil && uint(rank-b.grid.start) < uint(len(b.row)) {
		l := &b.row[rank-b.grid.start].lanes[laneNumber(by, direct)]
		b.mu.Lock()
		if at, end := len(l.open), len(l.open)+int(unsafe.Sizeof(v)); end <= cap(l.open) && b.ready {
			l.open = l.open[:end]
			*(*T)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(l.open)), at)) = v
			b.posted++
			b.mu.Unlock()
			return nil
		}
		b.mu.Unlock()
	}
	return b.postSlowly(ctx, by, rank, v)
}

func (b *Box[T]) postSlowly(ctx context.Context, by poster, rank int, v T) error {
	if b == nil || uint(rank) >= uint(b.grid.size) {
		return describe("Post", b.badRank(rank))
	}
	data, err := bytesOf(&b.format, &v)
	if err != nil {
		return describe("Post", fmt.Errorf("%w: the value cannot be sent: %w", mpi.ErrInvalid, err))
	}
	number, last := b.grid.hop(rank)
	at := laneAt{b.peers[number], laneNumber(by, direct)}
	if !last {
		at.number = laneNumber(by, toRelay)
	}
	b.mu.Lock()
	if b.paused && by == program {
		b.paused = false
		b.notify()
	}
	l := at.lane()
	full := len(l.open)+b.format.roomFor(at.route(), data) > cap(l.open)
	if full && by == program {
		b.seal(at)
		if err = ctx.Err(); err == nil {
			err = b.await(ctx, func() bool { return len(l.sealed) == 0 })
		}
	}
	if err == nil {
		err = b.err
	}
	if err == nil {
		b.add(at, rank, data, b.epoch)
		b.posted++
	}
	b.mu.Unlock()
	if full && by == program {
		runtime.Gosched() // lets the batch go, and those of others be handled, on a rank that has one processor
	}
	return describe("Post", err)
}

func (b *Box[T]) badRank(rank int) error {
	if b == nil || b.grid.size == 0 {
		return errNil
	}
	return fmt.Errorf("%w: rank %d is outside 0 to %d", mpi.ErrInvalid, rank, b.grid.size-1)
}

var errNil = fmt.Errorf("%w: the box is nil", mpi.ErrInvalid)

// await waits until ready returns true, the box fails or ctx ends. mu is held, and is released meanwhile.
func (b *Box[T]) await(ctx context.Context, ready func() bool) error {
	for b.err == nil && !ready() {
		changed := b.next()
		b.mu.Unlock()
		select {
		case <-changed:
			b.mu.Lock()
		case <-ctx.Done():
			b.mu.Lock()
			return ctx.Err()
		}
	}
	return b.err
}

// next returns a channel that the next call of tell closes. mu is held.
func (b *Box[T]) next() <-chan struct{} {
	if b.changed == nil {
		b.changed = make(chan struct{})
	}
	return b.changed
}

// tell brings ready up to date, and wakes those that await. mu is held.
func (b *Box[T]) tell() {
	if b.ready = !b.paused && b.err == nil; b.changed != nil {
		close(b.changed)
		b.changed = nil
	}
}

// notify is tell that also wakes the goroutine that handles.
func (b *Box[T]) notify() {
	b.tell()
	select {
	case b.wake <- struct{}{}:
	default:
	}
}

// fail keeps the first cause. From then on the box drops what comes, so that no other rank waits for it. mu is held.
func (b *Box[T]) fail(cause error) {
	if b.err == nil {
		b.err = cause
	}
	b.ended.Store(true)
	b.notify()
}

// Quiesce waits until no work is left on any rank. It is collective. It returns once every value that any rank posted
// before its own call of Quiesce has been handled, along with every value that the handlers posted in turn.
//
// When Quiesce returns, no handler runs on this rank until its next Post or Quiesce, so the caller may read and change
// the handler's state. Values that other ranks post after their own Quiesce wait until then.
//
// Quiesce fails on every rank if, on any rank, a handler has panicked, ctx has ended, or the box has failed in another
// way. The error gives that cause, and the box can then only be closed.
func (b *Box[T]) Quiesce(ctx context.Context) error {
	if b == nil || b.grid.size == 0 {
		return describe("Quiesce", errNil)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.quiescing {
		return describe("Quiesce", fmt.Errorf("%w: another goroutine is in Quiesce", mpi.ErrConcurrent))
	}
	b.quiescing, b.paused = true, false
	b.notify()
	err := b.count(ctx)
	if b.quiescing, b.paused, b.epoch = false, true, b.epoch+1; err != nil {
		b.fail(err)
	}
	b.tell()
	for b.handling { // a value that another goroutine has posted meanwhile
		changed := b.next()
		b.mu.Unlock()
		<-changed
		b.mu.Lock()
	}
	return describe("Quiesce", err)
}

// count sums the ranks' counts in waves, until as many values had been handled in one wave as have been posted in the next. Both
// counts only grow, and no value is handled before it is posted. So between those waves every value had been handled, and
// none could lead to more. mu is held, and is released meanwhile.
func (b *Box[T]) count(ctx context.Context) error {
	for before := int64(-1); ; {
		b.sealAll()
		err := b.await(ctx, b.idle)
		if errors.Is(err, errClosed) {
			return err
		}
		mine := counts{b.posted, b.handled}
		b.mu.Unlock()
		total, err := b.wire.sum(ctx, mine, err)
		b.mu.Lock()
		if err != nil || total.posted == before {
			return err
		}
		before = total.handled
	}
}

// Close closes the box on this rank, and drops the values that have not been handled. It waits for a running call of
// the handler to return, but not for other ranks. Call [Box.Quiesce] first, and close the box on every rank, because
// posting to a closed box makes the poster's box fail. Closing the mesh also stops the box.
func (b *Box[T]) Close() error {
	if b == nil || b.grid.size == 0 {
		return nil
	}
	b.mu.Lock()
	b.err = errClosed
	b.cancel()
	b.fail(errClosed)
	b.mu.Unlock()
	err := b.wire.close()
	b.running.Wait()
	return describe("Close", err)
}
