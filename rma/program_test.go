package rma_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
	"github.com/weft-hpc/weft/rma"
)

// A random program is a row of epochs, which every rank makes up from one seed. An epoch cuts each target's
// memory into stretches, and gives each a use whose result MPI defines whatever the order of the ranks.

const programLen = 24000 // elements: enough for accesses that go as bodies

type verb int

const (
	put verb = iota
	putStrided
	get
	accumulate
	getAccumulate
	compareAndSwap
	verbs
)

type step struct {
	verb               verb
	origin, target, at int
	src, compare       []int64
	want, got          []int64 // what it fetches
}

// model is every rank's memory.
type model [][]int64

// epoch makes up one's steps, and carries them out. reaches says which origins may access which targets.
func (m model) epoch(d dice, reaches func(origin, target int) bool) (steps []step) {
	for target, mem := range m {
		for at := d.IntN(programLen); at < len(mem) && d.IntN(30) > 0; {
			n := min(1+d.IntN([]int{1, 1, 1, 8, 200, 2500, 12000}[d.IntN(7)]), len(mem)-at)
			v, first := verb(d.IntN(int(verbs))), d.IntN(len(m))
			for origin := range m {
				shared := v == get || v == accumulate
				if !reaches(origin, target) || origin != first && (!shared || d.IntN(2) == 0) {
					continue
				}
				for range 1 + int(v/accumulate)*d.IntN(3) { // one origin's accumulations are ordered
					steps = append(steps, newStep(d, step{verb: v, origin: origin, target: target, at: at}, mem[at:at+n]))
				}
			}
			at += n
		}
	}
	return steps
}

func newStep(d dice, s step, mem []int64) step {
	if s.verb == compareAndSwap {
		mem = mem[:1]
		s.compare = []int64{mem[0] + d.Int64N(2)}
	}
	s.src = check.Sequence[int64](d.IntN(1<<30), len(mem))
	if s.verb == get || s.verb >= getAccumulate {
		s.want, s.got = slices.Clone(mem), make([]int64, len(mem))
	}
	for i, v := range s.src {
		switch {
		case s.verb == put, s.verb == putStrided && i%3 == 0, s.verb == compareAndSwap && mem[i] == s.compare[0]:
			mem[i] = v
		case s.verb == accumulate, s.verb == getAccumulate:
			mem[i] += v
		}
	}
	return s
}

func (s step) run(f fixture[int64]) error {
	at := f.at(s.target, s.at)
	switch s.verb {
	case put:
		return f.Put(s.src, s.target, at)
	case putStrided:
		thirds := mpi.Strided(0, (len(s.src)+2)/3, 1, 3)
		return f.PutView(s.src, thirds, s.target, at, thirds)
	case get:
		return f.Get(s.got, s.target, at)
	case accumulate:
		return f.Accumulate(s.src, s.target, at, mpi.Sum)
	case getAccumulate:
		return f.GetAccumulate(s.got, s.src, s.target, at, mpi.Sum)
	default:
		return f.CompareAndSwap(&s.got[0], &s.compare[0], &s.src[0], s.target, at)
	}
}

// runEpoch runs this rank's part in an epoch of a random kind, and in as many more as follow a fence unbroken.
func runEpoch(t *testing.T, d dice, f fixture[int64], m model) {
	me, edges := f.comm.Rank(), d.Uint64()|d.Uint64()
	reaches := func(origin, target int) bool { return edges>>(origin*len(m)+target)&1 == 1 }
	var origins, targets []int
	for rank := range m {
		if reaches(rank, me) {
			origins = append(origins, rank)
		}
		if reaches(me, rank) {
			targets = append(targets, rank)
		}
	}
	var mine []step
	checkFetched := func() {
		for _, s := range mine {
			check.Equal(t, fmt.Sprint("fetched by verb ", s.verb), s.got, s.want)
		}
	}
	next := func() {
		checkFetched()
		mine = slices.DeleteFunc(m.epoch(d, reaches), func(s step) bool { return s.origin != me })
	}
	access := func(targets ...int) {
		for _, s := range mine {
			if slices.Contains(targets, s.target) {
				check.OK(t, s.run(f))
			}
		}
	}
	own := dice{rand.New(rand.NewPCG(d.Uint64(), uint64(me)))} // so that ranks fall behind each other
	own.dawdle()
	switch kind := d.IntN(5); kind {
	case 0, 1:
		check.OK(t, f.Fence([]rma.Assert{rma.NoPrecede}[:kind]...))
		for left := d.IntN(4); left >= 0; left-- {
			next()
			access(targets...)
			own.dawdle()
			check.OK(t, f.Fence([]rma.Assert{rma.NoSucceed}[:1-min(left, 1)]...))
		}
	case 2:
		next()
		check.OK(t, f.Post(origins), f.Start(targets))
		access(targets...)
		check.OK(t, f.Complete(), f.Wait(t.Context()))
	case 3:
		next()
		check.OK(t, f.LockAll())
		access(targets...)
		check.OK(t, f.UnlockAll())
	default:
		next()
		for _, target := range targets {
			check.OK(t, f.Lock(t.Context(), target))
			access(target)
			check.OK(t, f.FlushLocal(target), f.Unlock(target))
		}
	}
	checkFetched()
	settle(t, f)
	check.Equal(t, "memory", f.local, m[me])
	check.OK(t, f.comm.Barrier())
}

func TestRandomProgramsMatchAModel(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		for _, flavor := range []string{"Allocate", "Allocate-mpi", "Create-ofi"} {
			f, m := newFixture[int64](world, flavor, programLen), make(model, world.Size())
			for rank := range m {
				m[rank] = make([]int64, programLen)
			}
			for seed := range uint64(check.Seeds(25)) {
				if runEpoch(t, dice{rand.New(rand.NewPCG(seed, 5))}, f, m); t.Failed() {
					t.Fatalf("%s, seed %d", flavor, seed)
				}
			}
			check.OK(t, f.Close())
		}
	})
}
