package p2p

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	"github.com/weft-hpc/weft/internal/job"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/setting"
	"github.com/weft-hpc/weft/internal/trace"
)

// clockTrips is how many round trips a comparison of two clocks takes the shortest of.
const clockTrips = 24

// clocks is what the ranks have found out about their clocks. Only Init and Finalize use it.
var clocks struct {
	ids  []uint64 // by rank; nil unless they have met
	wall int64    // what turns rank 0's clock into the job's, which starts as its wall clock
}

// tracer is what a rank tells the others when the trace starts.
type tracer struct {
	job, clock uint64
	wall       int64
	pid        int
	displaced  bool // a job that is still running has its file
}

// startTrace starts this rank's trace, if WEFT_TRACE asks for one. If together is set, every rank of the world calls it.
func startTrace(world *Comm, together bool) (err error) {
	dir, name := job.TraceDir(), trace.FileName(world.rank)
	if clocks.ids = nil; dir == "" {
		return nil
	}
	host, _ := os.Hostname() // the report can do without it
	rank := trace.Rank{Rank: world.rank, Size: world.size, Born: trace.Born, Host: host, Clock: trace.WallClock()}
	displaced, pid := trace.InUse(filepath.Join(dir, name)), os.Getppid()
	if together {
		all, err := Allgather(world, tracer{rand.Uint64() | 1, trace.ClockID(), rank.Clock.Offset, os.Getpid(), displaced})
		if err != nil {
			return err
		}
		rank.Job, clocks.wall, pid = all[0].job, all[0].wall, all[0].pid
		for _, t := range all {
			clocks.ids, displaced = append(clocks.ids, t.clock), displaced || t.displaced
		}
		if rank.Clock, err = compareClocks(world); err != nil {
			return err
		}
	}
	if displaced {
		if dir = job.ChildDir(dir, pid); world.rank == 0 || !together {
			job.Warn("%s: a job that is still running has that directory, so this one uses %s", setting.Trace.Name, dir)
		}
	}
	var w *trace.Writer
	if err = cmp.Or(os.MkdirAll(dir, 0o777), job.RemoveEarlier(dir, trace.FilePattern, world.size, name)); err == nil {
		w, err = trace.Create(filepath.Join(dir, name), rank)
	}
	if err != nil {
		err = fmt.Errorf("%s: cannot start the trace: %w", setting.Trace.Name, err)
	}
	if together {
		err = Agree(world, err)
	}
	switch {
	case err == nil:
		trace.Start(w, func(err error) { job.Warn("%s: the trace ends here, and the job goes on: %v", setting.Trace.Name, err) })
	case w != nil:
		err = errors.Join(err, w.Close())
	}
	return err
}

// stopTrace ends the trace, if there is one. together says that all ranks have reached Finalize. A rank whose trace has
// ended early still takes part in comparing the clocks.
func stopTrace(world *Comm, together bool) (err error) {
	var last trace.Sync
	if together && clocks.ids != nil {
		last, err = compareClocks(world)
	}
	if failure := trace.Stop(last); failure != nil { // the job's own work has not failed
		job.Warn("%s: the trace may not be whole: %v", setting.Trace.Name, failure)
	}
	return err
}

// compareClocks compares this rank's clock with the job's. The first ranks with each clock form a binary tree, in which
// each measures its clock against its parent's. So the time and the error grow with the logarithm of their number.
func compareClocks(world *Comm) (sum trace.Sync, err error) {
	var leaders []int
	places := map[uint64]int{}
	for rank, id := range clocks.ids {
		if _, seen := places[id]; !seen {
			places[id], leaders = len(leaders), append(leaders, rank)
		}
	}
	if len(leaders) == 1 {
		return trace.Sync{At: trace.Now(), Offset: clocks.wall}, nil
	}
	own, err := world.Private(false) // on which no message of the program's can be
	if err != nil {
		return trace.Sync{}, err
	}
	var step trace.Sync
	if i := slices.Index(leaders, world.rank); i >= 0 {
		if i > 0 {
			step, err = askClock(own, leaders[(i-1)/2])
		}
		for child := 2*i + 1; child < min(2*i+3, len(leaders)) && err == nil; child++ {
			err = tellClock(own, leaders[child])
		}
	}
	var steps []trace.Sync
	if err == nil {
		steps, err = Allgather(own, step)
	}
	if err = errors.Join(err, own.Close()); err != nil {
		return trace.Sync{}, err
	}
	sum = trace.Sync{At: trace.Now(), Offset: clocks.wall}
	for i := places[clocks.ids[world.rank]]; i > 0; i = (i - 1) / 2 {
		sum.Offset += steps[leaders[i]].Offset
		sum.Error += steps[leaders[i]].Error
	}
	return sum, nil
}

// askClock compares this rank's clock with a peer's, which is read somewhere within a round trip.
func askClock(c *Comm, peer int) (trace.Sync, error) {
	best, theirs := trace.Sync{Error: math.MaxInt64}, new(int64)
	for range clockTrips {
		start := trace.Now()
		for _, receive := range [...]bool{false, true} {
			if err := passVerdict(context.Background(), c, layout.One(theirs), peer, 0, receive); err != nil {
				return best, err
			}
		}
		if half := (trace.Now() - start) / 2; half < best.Error {
			best = trace.Sync{Offset: *theirs - (start + half), Error: half}
		}
	}
	return best, nil
}

// tellClock answers askClock.
func tellClock(c *Comm, peer int) error {
	now := new(int64)
	for range clockTrips {
		for _, receive := range [...]bool{true, false} {
			*now = trace.Now()
			if err := passVerdict(context.Background(), c, layout.One(now), peer, 0, receive); err != nil {
				return err
			}
		}
	}
	return nil
}

// traceCollective records the blocks that the latest collective on c sends, and returns this rank's part. k may be nil.
// mu is held.
func (c *Comm) traceCollective(k *Call, dst, src *side) trace.Collective {
	part := trace.Collective{Context: c.context(), Number: c.calls, Bytes: len(src.mem), Ranks: c.size}
	if c.inter {
		part.Ranks += c.peers
	}
	switch {
	case k == nil || k.Kind == libmpi.Barrier || kinds[k.Kind].reduces:
	case k.broadcasts():
		if c.isRoot(k.Root) {
			part.Bytes = dst.size(k.Layout.Size)
		}
	default:
		if part.Bytes = src.size(k.Layout.Size); k.InPlace {
			src = dst
		}
		for b := range c.blocksOf(k, src, false) {
			trace.Accessed(c.worldRank(b.peer), b.size, 0)
		}
	}
	return part
}

// traceWait records what a wait for u's request is for. A receive's own record says that. mu is held.
func (u *use) traceWait() {
	switch {
	case u.comm == nil || u.receive:
	case u.number > 0:
		trace.AwaitingCollective(u.comm.context(), u.number)
	default:
		trace.AwaitingSend(trace.Message{Context: u.comm.context(), Peer: u.comm.worldRank(u.peer), Tag: u.tag})
	}
}

// TraceGroup tells the trace of a mesh, a window or a file that has been made on c.
func (c *Comm) TraceGroup(key any, kind string) {
	if members, err := c.Members(kind, false); err == nil && !c.outside { // or else it stays nameless
		trace.NewGroup(key, kind, members)
	}
}
