// Package collective implements package coll without its type parameter.
//
// A call becomes an operation, and that a plan of moves along the edges of a shape. A machine carries out the plans
// in the slots that package scratch allots, on a segment of the mesh. This file is who runs the machine: a blocking
// call itself if the team is idle, and otherwise the team's own goroutine.
package collective

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weft-hpc/weft/internal/channel"
	"github.com/weft-hpc/weft/internal/device"
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/handle"
	"github.com/weft-hpc/weft/internal/p2p"
	"github.com/weft-hpc/weft/internal/progress"
	"github.com/weft-hpc/weft/internal/race"
	"github.com/weft-hpc/weft/internal/watch"
)

const (
	// The default leaves room for this many teams that move long data. Beyond the bound, more is no faster on one host.
	busyTeams  = 256
	maxDefault = 1 << 20
	minScratch = minSlots * MinBody
	maxScratch = 256 << 20
	// Ranks that disagree may have no edge in common. So one that has waited for this long tells the next what for.
	probeAfter = 20 * time.Millisecond
)

var errClosed = fault.Closed("team")

// Team is one member's part in a team.
type Team struct {
	id, rank   int // rank is in the mesh
	self, size int
	direct     bool // it is a direct communicator's, so MPI has to make progress while it waits
	segment    *Segment
	meeting    *watch.Meeting // in check mode, unless it is direct
	loans      race.Loan      // of the operations that Start has begun; guarded by mu
	ref        handle.Ref
	news       atomic.Bool // incoming has grown
	overdue    atomic.Bool // the timer has fired

	// These belong to whoever drives:
	machine
	timer   *time.Timer
	timing  bool
	busy    bool   // the direct communicator's rank has requests in progress
	probed  uint64 // the first operation that has not been
	settled uint64 // the first that has not succeeded, once one has failed

	mu       sync.Mutex // guards the rest
	idle     sync.Cond
	started  uint64 // operations
	driving  bool
	blocking string // the call in progress
	own      operation
	incoming []*operation
	work     progress.Signal // for the team's goroutine, once there is one
	finished progress.Signal // own has, under that goroutine
}

// New opens this rank's part of a team, with the scratch space that has been chosen, if any.
func New(m *channel.Mesh, id int, ranks []int, chosen *int) (*Team, error) {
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
	var geometry Geometry
	t.machine, geometry = newMachine(hosts, t.self, scratchBytes)
	t.idle.L, t.finished = &t.mu, progress.NewSignal()
	t.mu.Lock() // the mesh may close as soon as it has the segment
	defer t.mu.Unlock()
	if t.segment, err = newSegment(m, id, ranks, geometry, t.Close); err != nil {
		return nil, err
	}
	t.machine.segment = t.segment
	t.meeting = m.Meeting().Named(ranks, int64(id), int64(t.segment.key.generation))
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
	case t.ref.Closed():
		err = errClosed
	case t.blocking != "":
		// Other ranks may have let the other goroutine go first.
		err = fault.New(fault.ErrConcurrent, "%s was called while another goroutine was in %s; give each a team", name, t.blocking)
		_ = t.segment.Fail(t.started-1, err)
		err = failed(err)
	case t.segment.FailsFrom() <= t.started || ctx.Err() != nil:
		err = failed(t.segment.Fail(t.started, fault.Ended(ctx)))
	default:
		return nil
	}
	t.mu.Unlock()
	return err
}

// number checks an operation, and gives it its place. One with a bad argument leaves a mistake in that place, so the
// team goes on if all ranks have erred, and fails if only some have. mu is held.
func (t *Team) number(o *operation) error {
	err := device.Refuse(o.Dst, "a team")
	if err == nil {
		err = device.Refuse(o.Src, "a team")
	}
	if err == nil {
		err = o.prepare(t.self, t.size, t.body)
	}
	if err != nil {
		o = &operation{Call: Call{Kind: mistake}, label: label{kind: mistake}, stages: 1}
	}
	o.sequence, o.number, o.rank, o.cause, o.panicked = t.started, uint16(t.started), int32(t.rank), nil, nil
	t.meeting.Enter()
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

// subject returns that of a wait for an operation. Ranks that make different calls find that out by themselves.
func (t *Team) subject(o *operation) watch.Subject {
	if t.direct { // the communicator has a meeting of its own
		return watch.Nothing
	}
	return watch.Subject{Peer: fault.None, Kind: "team", ID: t.id, Meeting: t.meeting, Number: o.sequence + 1, Form: "team", Limited: o.limited}
}

// follow has the team's goroutine carry out a blocking call, after those that it has. It unlocks mu.
func (t *Team) follow(ctx context.Context, o *operation) {
	o.finish = func(error) { t.finished.Wake() }
	t.delegate(o)
	t.mu.Unlock()
	if watch.Park(ctx, t.finished, t.subject(o)) != nil {
		_ = t.segment.Fail(o.sequence, fault.Ended(ctx))
		<-t.finished
	}
}

// Start starts a call, which the end of ctx fails.
func (t *Team) Start(ctx context.Context, name string, call *Call) (*p2p.Request, error) {
	err := t.enter(ctx, name)
	if err != nil {
		return nil, fault.Wrap(name, fault.None, t.describe(err))
	}
	defer t.mu.Unlock()
	o := &operation{Call: *call, limited: watch.On() && watch.CanEnd(ctx)}
	if err := t.number(o); err != nil {
		return nil, fault.Wrap(name, fault.None, t.describe(err))
	}
	r, finish := p2p.Driven(name, fault.None, nil)
	forget := context.AfterFunc(ctx, func() { _ = t.segment.Fail(o.sequence, fault.Ended(ctx)) })
	var dst []byte
	if race.Enabled {
		var loan race.Loan
		loan, dst = o.lend(t.self)
		r.Lend(loan)
		t.loans = t.loans.And(loan)
	}
	o.finish = func(cause error) {
		forget()
		race.Copy(dst, o.Dst)
		finish(t.describe(cause))
	}
	t.delegate(o)
	return r, nil
}

// Close ends the operations in progress, and waits for no other rank.
func (t *Team) Close() {
	if t.Size() == 0 {
		return
	}
	t.ref.CloseAndFree(func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		for t.segment.Wake(); t.driving; {
			t.idle.Wait()
		}
		if t.work != nil {
			close(t.work)
		}
		t.meeting.Close()
		t.loans.Return()
		t.segment.Close(min(t.started, t.settled))
	})
}
