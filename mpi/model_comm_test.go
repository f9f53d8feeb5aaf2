package mpi_test

// This file models communicators, and the calls that make one from another.

import (
	"cmp"
	"slices"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
)

// modelComm is a communicator, and what the model expects of it.
type modelComm struct {
	c      *mpi.Comm
	origin string   // the call that made it
	groups [2][]int // the processes in rank order; only an inter-communicator has a second group
	side   int      // which group is the local one
	modelTopology
}

func (m *modelComm) inter() bool     { return len(m.groups[1]) > 0 }
func (m *modelComm) local() []int    { return m.groups[m.side] }
func (m *modelComm) everyone() []int { return slices.Concat(m.groups[:]...) }

// peers returns the processes that sources, destinations and blocks refer to.
func (m *modelComm) peers() []int {
	if m.inter() {
		return m.groups[1-m.side]
	}
	return m.local()
}

// derive makes a communicator and checks who is in it. It returns nil on a rank that is left out.
func (s *step) derive() *modelComm {
	var m modelComm
	switch choice := s.shared.IntN(12); {
	case choice < 6 && s.isGrid:
		m = s.cartSub()
	case choice < 4 && s.inter():
		m = s.merge()
	case choice%6 == 0:
		s.begin("Dup")
		m = *s.modelComm
		m.c = s.made(s.c.Dup())
	case choice%6 == 1 || s.inter() && choice%2 == 0:
		m = s.split()
	case choice == 2 || s.inter():
		m = s.create()
	case choice%6 == 3 || choice == 8:
		m = s.cartesian()
	case choice == 4 || choice == 10 || s.c.Size() == 1:
		m = s.graph()
	default:
		m = s.intercomm()
	}
	if !slices.Contains(m.local(), s.self) {
		s.equal("being left out", m.c == nil, true)
		return nil
	}
	m.origin = s.operation
	s.equal("rank and size", []int{m.c.Rank(), m.c.Size()}, []int{slices.Index(m.local(), s.self), len(m.local())})
	s.equal("the group", s.processes(m.c.Group()), m.local())
	if m.inter() {
		s.equal("the remote group", s.processes(m.c.RemoteGroup()), m.peers())
	}
	if m.hasTopology {
		s.checkTopology(&m)
	}
	return &m
}

func (s *step) made(c *mpi.Comm, err error) *mpi.Comm {
	s.ok(err)
	return c
}

func (s *step) processes(g mpi.Group, err error) []int {
	s.ok(err)
	return g.Translate(s.world)
}

// subset returns the model of a communicator that has some of each group. It is empty if either part is.
func (s *step) subset(c *mpi.Comm, choose func(group []int) []int) modelComm {
	m := modelComm{c: c, side: s.side, groups: [2][]int{choose(s.groups[0]), choose(s.groups[1])}}
	if s.inter() && (len(m.groups[0]) == 0 || len(m.groups[1]) == 0) {
		m.groups = [2][]int{}
	}
	return m
}

func (s *step) split() modelComm {
	color := func(process int) int { return []int{mpi.Undefined, 0, 0, 0, 0, 7, 7}[mix(s.salt, process)%7] }
	key := func(process int) int { return int(mix(s.salt, process, 0)%3) - 1 }
	s.begin("Split")
	return s.subset(s.made(s.c.Split(color(s.self), key(s.self))), func(group []int) []int {
		group = slices.DeleteFunc(slices.Clone(group), func(p int) bool { return color(p) != color(s.self) || color(p) < 0 })
		slices.SortStableFunc(group, func(a, b int) int { return cmp.Compare(key(a), key(b)) })
		return group
	})
}

func (s *step) shuffled(processes []int) []int {
	return mapped(s.shared.Perm(len(processes)), func(i int) int { return processes[i] })
}

func (s *step) create() modelComm {
	var chosen []int
	m := s.subset(nil, func(group []int) []int {
		some := s.shuffled(group)[:max(len(group)-oneOf(s.shared, 0, 0, 1, 2), 0)]
		if slices.Contains(group, s.self) {
			chosen = some
		}
		return some
	})
	if g := check.Must(s.world.Include(chosen...)); s.inter() || coin(s.shared) {
		s.begin("Create")
		m.c = s.made(s.c.Create(g))
	} else {
		s.begin("CreateGroup")
		m.c = s.made(s.c.CreateGroup(g, creationTag))
	}
	return m
}

// creationTag is one that no message has.
const creationTag = 100

func (s *step) intercomm() (m modelComm) {
	all, cut := s.shuffled(s.local()), 1+s.shared.IntN(s.c.Size()-1)
	m.groups = [2][]int{all[:cut], all[cut:]}
	if slices.Contains(m.groups[1], s.self) {
		m.side = 1
	}
	leaders := [2]int{s.shared.IntN(cut), s.shared.IntN(len(all) - cut)}
	s.begin("Intercomm")
	half := s.made(s.c.Split(m.side, slices.Index(all, s.self)))
	m.c = s.made(half.Intercomm(leaders[m.side], s.c, slices.Index(s.local(), m.peers()[leaders[1-m.side]]), creationTag))
	s.ok(half.Close())
	return m
}

func (s *step) merge() modelComm {
	high := s.shared.IntN(2)
	s.begin("Merge")
	return modelComm{c: s.made(s.c.Merge(s.side == high)), groups: [2][]int{slices.Concat(s.groups[1-high], s.groups[high])}}
}
