// Package local plays the ranks of a job with goroutines, so that tests of the layers above need no MPI. It provides a
// bootstrap.Group, and a transport that copies messages in memory.
package local

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/weft-hpc/weft/internal/bootstrap"
)

// Run calls f on a goroutine for each rank, and joins their errors. hosts has the host of each.
func Run(hosts []int, f func(g bootstrap.Group) error) error {
	shared, errs := newMeeting(hosts), make([]error, len(hosts))
	var wg sync.WaitGroup
	for rank := range hosts {
		wg.Add(1)
		go func() {
			defer wg.Done()
			errs[rank] = f(&group{meeting: shared, rank: rank})
		}()
	}
	wg.Wait()
	return errors.Join(errs...)
}

// meeting is what the ranks of a group share.
type meeting struct {
	hosts []int

	mu     sync.Mutex
	rounds map[int]*round // those that some rank has yet to enter
}

// round is one collective call.
type round struct {
	values  []any
	missing int
	done    chan struct{}
}

func newMeeting(hosts []int) *meeting { return &meeting{hosts: hosts, rounds: map[int]*round{}} }

type group struct {
	*meeting
	rank, calls int
}

// enter adds this rank's value to its next round.
func (g *group) enter(value any) *round {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.calls++
	r := g.rounds[g.calls]
	if r == nil {
		r = &round{make([]any, g.Size()), g.Size(), make(chan struct{})}
		g.rounds[g.calls] = r
	}
	r.values[g.rank] = value
	if r.missing--; r.missing == 0 {
		delete(g.rounds, g.calls)
		close(r.done)
	}
	return r
}

func (g *group) exchange(value any) []any {
	r := g.enter(value)
	<-r.done
	return r.values
}

func (g *group) Rank() int      { return g.rank }
func (g *group) Size() int      { return len(g.hosts) }
func (g *group) OneJob() bool   { return true }
func (g *group) Threaded() bool { return true }

func (g *group) OnDeath(func(int, error)) func() { return func() {} }
func (g *group) Close() error                    { return nil }

func (g *group) Allgather(mine []byte) (all []byte, _ error) {
	for _, theirs := range g.exchange(slices.Clone(mine)) {
		all = append(all, theirs.([]byte)...)
	}
	return all, nil
}

func (g *group) Agree(cause error) error {
	for rank, theirs := range g.exchange(cause) {
		if theirs != nil && cause == nil {
			return fmt.Errorf("on rank %d: %w", rank, theirs.(error))
		}
	}
	return cause
}

func (g *group) Dup() (bootstrap.Group, error) {
	return &group{meeting: g.exchange(newMeeting(g.hosts))[0].(*meeting), rank: g.rank}, nil
}

func (g *group) Host() (bootstrap.Group, error) {
	var hosts []int
	rank, own := 0, g.hosts[g.rank]
	for other, host := range g.hosts {
		if other == g.rank {
			rank = len(hosts)
		}
		if host == own {
			hosts = append(hosts, host)
		}
	}
	return &group{meeting: g.exchange(newMeeting(hosts))[slices.Index(g.hosts, own)].(*meeting), rank: rank}, nil
}

func (g *group) Barrier() (func() (bool, error), error) {
	r := g.enter(nil)
	return func() (bool, error) {
		g.mu.Lock()
		defer g.mu.Unlock()
		return r.missing == 0, nil
	}, nil
}
