// Package team implements package coll without its type parameter.
//
// A call becomes an operation, and that a plan of moves along the edges of a shape. A machine carries out the plans
// in the slots that package scratch allots, on a board of the mesh. This file is who runs the machine: a blocking
// call itself if the team is idle, and otherwise the team's own goroutine.
package team

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weft-hpc/weft/internal/engine"
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/mesh"
	"github.com/weft-hpc/weft/internal/wait"
	"github.com/weft-hpc/weft/internal/watch"
)

const (
	// The default leaves room for this many teams that move long data. Beyond the bound, more is no faster on one host.
	busyTeams  = 256
	maxDefault = 1 << 20
	minScratch = minSlots * mesh.MinBody
	maxScratch = 256 << 20
	// Ranks that disagree may have no edge in common. So one that has waited for this long tells the next what for.
	probeAfter = 20 * time.Millisecond
)

var errClosed = fault.Closed("team")

// Team is one member's part in a team.
type Team struct {
	id, rank   int // rank is in the mesh
	self, size int
	board      *mesh.Board
	closed     atomic.Bool
	closeOnce  sync.Once
	news       atomic.Bool // incoming has grown
	overdue    atomic.Bool // the timer has fired

	// These belong to whoever drives:
	machine
	timer   *time.Timer
	timing  bool
	probed  uint64 // the first operation that has not been
	settled uint64 // the first that has not succeeded, once one has failed

	mu       sync.Mutex // guards the rest
	idle     sync.Cond
	started  uint64 // operations
	driving  bool
	blocking string // the call in progress
	own      operation
	incoming []*operation
	work     wait.Signal // for the team's goroutine, once there is one
	finished wait.Signal // own has, under that goroutine
}

// New opens this rank's part of a team, with the scratch space that has been chosen, if any.
func New(m *mesh.Mesh, id int, ranks []int, chosen *int) (*Team, error) {
	size, err := m.Size()
	if err != nil {
		return nil, err
	}
	if ranks = slices.Clone(ranks); ranks == nil {
		for rank := range size {
			ranks = append(ranks, rank)
		}
	}
	scratchBytes := min(max(m.Room()/busyTeams, minScratch), maxDefault)
	if chosen != nil {
		scratchBytes = *chosen
	}
	t := &Team{id: id, rank: m.Rank(), self: slices.Index(ranks, m.Rank()), size: len(ranks), settled: ^uint64(0)}
	switch err := fault.CheckRanks(ranks, size); {
	case err != nil:
		return nil, err
	case t.self < 0:
		return nil, fault.Invalid("this rank is not among the team's")
	case scratchBytes < minScratch || scratchBytes > maxScratch:
		return nil, fault.Invalid("Scratch(%d) is outside %d to %d bytes", scratchBytes, minScratch, maxScratch)
	}
	hosts := make([]int, len(ranks))
	for i, rank := range ranks {
		hosts[i] = m.Host(rank)
	}
	var geometry mesh.Geometry
	t.machine, geometry = newMachine(hosts, t.self, scratchBytes)
	t.idle.L, t.finished = &t.mu, wait.NewSignal()
	t.mu.Lock() // the mesh may close as soon as it has the board
	defer t.mu.Unlock()
	if t.board, err = m.NewBoard(id, ranks, geometry, t.Close); err != nil {
		return nil, err
	}
	t.machine.board = t.board
	return t, nil
}

// Rank returns this member's number, or -1 if there is no team.
func (t *Team) Rank() int {
	if t.Size() == 0 {
		return fault.None
	}
	return t.self
}

// Size returns the number of members.
func (t *Team) Size() int {
	if t == nil {
		return 0
	}
	return t.size
}

func (t *Team) describe(cause error) error {
	if cause == nil || t.Size() == 0 {
		return cause
	}
	return fmt.Errorf("team %d: %w", t.id, cause)
}

func failed(cause error) error { return fmt.Errorf("%w: %w", fault.ErrFailed, cause) }

// enter locks the team, unless it can take no call now.
func (t *Team) enter(ctx context.Context, name string) error {
	if t.Size() == 0 {
		return fault.Invalid("the team is nil")
	}
	t.mu.Lock()
	var err error
	switch {
	case t.closed.Load():
		err = errClosed
	case t.blocking != "":
		// Other ranks may have let the other goroutine go first.
		err = fault.New(fault.ErrConcurrent, "%s was called while another goroutine was in %s; give each a team", name, t.blocking)
		_ = t.board.Fail(t.started-1, err)
		err = failed(err)
	case t.board.FailsFrom() <= t.started || ctx.Err() != nil:
		err = failed(t.board.Fail(t.started, ctx.Err()))
	default:
		return nil
	}
	t.mu.Unlock()
	return err
}

// number checks an operation, and gives it its place. One with a bad argument leaves a mistake in that place, so the
// team goes on if all ranks have erred, and fails if only some have. mu is held.
func (t *Team) number(o *operation) error {
	err := o.prepare(t.self, t.size, t.body)
	if err != nil {
		o = &operation{Call: Call{Kind: mistake}, label: label{kind: mistake}, stages: 1}
	}
	o.sequence, o.number, o.rank, o.cause, o.panicked = t.started, uint16(t.started), int32(t.rank), nil, nil
	if t.started++; err != nil {
		t.delegate(o)
	}
	return err
}

// Run carries out a call.
func (t *Team) Run(ctx context.Context, name string, call *Call) error {
	if err := t.run(ctx, name, call); err != nil {
		return fault.Wrap(name, fault.None, t.describe(err))
	}
	return nil
}

func (t *Team) run(ctx context.Context, name string, call *Call) error {
	if err := t.enter(ctx, name); err != nil {
		return err
	}
	o := &t.own
	o.Call, o.finish = *call, nil
	if err := t.number(o); err != nil {
		t.mu.Unlock()
		return err
	}
	t.blocking = name
	drives := !t.driving
	if drives {
		t.driving = true
		t.mu.Unlock()
		t.enqueue(o)
		t.drive(ctx)
	} else {
		t.follow(ctx, o)
	}
	cause, panicked := o.cause, o.panicked
	o.Dst, o.Src = nil, nil
	clear(o.moves)

	t.mu.Lock()
	if t.blocking = ""; drives {
		t.rest()
	}
	if t.mu.Unlock(); panicked != nil {
		panic(panicked)
	}
	return cause
}

// follow has the team's goroutine carry out a blocking call, after those that it has. It unlocks mu.
func (t *Team) follow(ctx context.Context, o *operation) {
	o.finish = func(error) { t.finished.Wake() }
	t.delegate(o)
	t.mu.Unlock()
	if watch.On() {
		defer watch.Begin(watch.Subject{Peer: fault.None, Kind: "team", ID: t.id}).End()
	}
	select {
	case <-t.finished:
	case <-ctx.Done():
		_ = t.board.Fail(o.sequence, ctx.Err())
		<-t.finished
	}
}

// Start starts a call, which the end of ctx fails.
func (t *Team) Start(ctx context.Context, name string, call *Call) (*engine.Request, error) {
	err := t.enter(ctx, name)
	if err != nil {
		return nil, fault.Wrap(name, fault.None, t.describe(err))
	}
	defer t.mu.Unlock()
	o := &operation{Call: *call}
	if err := t.number(o); err != nil {
		return nil, fault.Wrap(name, fault.None, t.describe(err))
	}
	r, finish := engine.Driven(name, fault.None, nil)
	forget := context.AfterFunc(ctx, func() { _ = t.board.Fail(o.sequence, ctx.Err()) })
	o.finish = func(cause error) {
		forget()
		finish(t.describe(cause))
	}
	t.delegate(o)
	return r, nil
}

// delegate gives an operation to the team's goroutine. mu is held, and no blocking call drives.
func (t *Team) delegate(o *operation) {
	t.incoming = append(t.incoming, o)
	t.news.Store(true)
	if t.work == nil {
		t.work = wait.NewSignal()
		go t.serve()
	}
	if t.driving {
		t.board.Wake()
	} else {
		t.driving = true
		t.work.Wake()
	}
}

func (t *Team) serve() {
	for range t.work {
		for t.mu.Lock(); len(t.incoming) > 0; t.mu.Lock() {
			t.admitNews()
			t.mu.Unlock()
			t.drive(context.Background())
		}
		t.rest()
		t.mu.Unlock()
	}
}

// admitNews and rest are called with mu held.
func (t *Team) admitNews() {
	for _, o := range t.incoming {
		t.enqueue(o)
	}
	clear(t.incoming)
	t.incoming = t.incoming[:0]
	t.news.Store(false)
}

func (t *Team) rest() {
	if t.driving = false; t.closed.Load() {
		t.idle.Broadcast()
	}
}

// drive runs the machine until its queue is empty.
func (t *Team) drive(ctx context.Context) {
	for t.poll(); t.first != nil; {
		_ = t.board.Await(ctx, t.first.bytes, t.poll, t.parking) // fails only when the context ends
		if t.first != nil && ctx.Err() != nil {
			t.fail(t.first.sequence, ctx.Err())
		}
	}
	if t.timing {
		t.timing = false
		t.timer.Stop()
		t.overdue.Store(false)
	}
}

// poll reports whether it has achieved anything.
func (t *Team) poll() bool {
	if t.first == nil {
		return true
	}
	if t.news.Load() {
		t.mu.Lock()
		t.admitNews()
		t.mu.Unlock()
	}
	if t.closed.Load() {
		t.fail(t.first.sequence, errClosed)
		return true
	}
	if from := t.board.FailsFrom(); from <= t.last.sequence {
		t.fail(from, nil)
		return true
	}
	moved, stuck := t.advance()
	if t.board.Flush(); stuck != nil {
		t.fail(stuck.sequence, stuck.cause)
	} else if !moved && t.overdue.Load() {
		return t.compare()
	}
	return moved || stuck != nil
}

// fail ends the operations from one on, here and on the other ranks. cause is nil if the board has it.
func (t *Team) fail(from uint64, cause error) {
	if first := t.board.Fail(from, cause); cause == nil {
		cause = first
	}
	t.settled = min(t.settled, max(from, t.first.sequence))
	t.abandon(from, failed(cause))
}

func (t *Team) parking() {
	if t.timing {
		return
	}
	if t.timing = true; t.timer == nil {
		t.timer = time.AfterFunc(probeAfter, func() {
			t.overdue.Store(true)
			t.board.Wake()
		})
	} else {
		t.timer.Reset(probeAfter)
	}
}

// compare holds the oldest operation against that of the members on either side, and reports whether it has failed.
func (t *Team) compare() bool {
	o := t.first
	if o.sequence >= t.probed {
		t.probed = o.sequence + 1
		t.board.Probe(o.sequence, o.raw())
	}
	p := t.board.Probed()
	if theirs := labelOf(&p.Label); p.Valid && p.Operation == o.sequence && !o.matches(theirs) {
		t.fail(o.sequence, disagreement(o.label, theirs))
		return true
	}
	return false
}

// Close ends the operations in progress, and waits for no other rank.
func (t *Team) Close() {
	if t.Size() == 0 {
		return
	}
	t.closeOnce.Do(func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.closed.Store(true)
		for t.board.Wake(); t.driving; {
			t.idle.Wait()
		}
		if t.work != nil {
			close(t.work)
		}
		t.board.Close(min(t.started, t.settled))
	})
}
