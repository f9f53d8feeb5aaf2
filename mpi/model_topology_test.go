package mpi_test

// This file models grids, graphs and the neighbour collectives.

import (
	"slices"

	"github.com/weft-hpc/weft/mpi"
)

type modelTopology struct {
	hasTopology, isGrid bool
	dims                []int
	weighted            bool
	periodic            []bool
	in, out             []modelEdge // this rank's, in the order of their blocks
}

// modelEdge joins two ranks, either of which may be ProcNull. The label tells apart edges with the same ends.
type modelEdge struct{ from, to, label int }

func (e modelEdge) source() int { return e.from }
func (e modelEdge) dest() int   { return e.to }

func weightOf(from, to int) int { return 10*from + to }

func coordsIn(dims []int, rank int) []int {
	coords := make([]int, len(dims))
	for i, dim := range slices.Backward(dims) {
		coords[i], rank = rank%dim, rank/dim
	}
	return coords
}

// grid returns the model of a grid of the given processes.
func (s *step) grid(c *mpi.Comm, processes, dims []int, periodic []bool) modelComm {
	m := modelComm{c: c, groups: [2][]int{processes}}
	m.hasTopology, m.isGrid, m.dims, m.periodic = true, true, dims, periodic
	me, stride := slices.Index(processes, s.self), len(processes)
	for i, at := range coordsIn(dims, me) {
		stride /= dims[i]
		for up, to := range []int{at - 1, at + 1} {
			neighbor := me + ((to+dims[i])%dims[i]-at)*stride
			if !periodic[i] && (to < 0 || to == dims[i]) {
				neighbor = mpi.ProcNull
			}
			// The label is the dimension, and the way along it that the data goes.
			m.in, m.out = append(m.in, modelEdge{neighbor, me, 2*i + 1 - up}), append(m.out, modelEdge{me, neighbor, 2*i + up})
		}
	}
	return m
}

func (s *step) cartesian() modelComm {
	var dims []int
	var periodic []bool
	size := 1
	for range oneOf(s.shared, 0, 1, 1, 2, 2, 2, 3, 3) {
		room := s.c.Size() / size
		dim := min(oneOf(s.shared, 1, 2, 2, 3, room), room)
		dims, periodic, size = append(dims, dim), append(periodic, coin(s.shared)), size*dim
	}
	asked := slices.Clone(dims)
	if size == s.c.Size() && len(dims) > 0 && coin(s.shared) {
		asked[s.shared.IntN(len(dims))] = 0
	}
	s.begin("Cartesian(%v, %v)", asked, periodic)
	return s.grid(s.made(s.c.Cartesian(asked, periodic, false)), s.local()[:size], dims, periodic)
}

func (s *step) cartSub() modelComm {
	var dims []int
	var keep, periodic []bool
	processes, here := slices.Clone(s.local()), coordsIn(s.dims, s.c.Rank())
	for i, dim := range s.dims {
		if keep = append(keep, s.shared.IntN(3) > 0); keep[i] {
			dims, periodic = append(dims, dim), append(periodic, s.periodic[i])
			continue
		}
		processes = slices.DeleteFunc(processes, func(p int) bool { return coordsIn(s.dims, slices.Index(s.local(), p))[i] != here[i] })
	}
	s.begin("CartSub(%v) of %v %v", keep, s.dims, s.periodic)
	return s.grid(s.made(s.c.CartSub(keep...)), processes, dims, periodic)
}

// graph makes a graph that may have repeated edges, edges from a rank to itself, and ranks with none.
func (s *step) graph() modelComm {
	var all, given []mpi.Edge
	var sources, dests []int
	me, size := s.c.Rank(), s.c.Size()
	for range s.shared.IntN(3*size + 1) {
		e := mpi.Edge{From: s.shared.IntN(size), To: s.shared.IntN(size)}
		if all = append(all, e); s.shared.IntN(size) == me {
			given = append(given, e)
		}
		if e.To == me {
			sources = append(sources, e.From)
		}
		if e.From == me {
			dests = append(dests, e.To)
		}
	}
	m := modelComm{groups: s.groups, modelTopology: modelTopology{hasTopology: true}}
	if m.weighted = coin(s.shared); coin(s.shared) {
		if s.begin("DistGraphAdjacent(%v), weighted %v", all, m.weighted); m.weighted {
			m.c = s.made(s.c.DistGraphAdjacentWeighted(sources, mapped(sources, func(from int) int { return weightOf(from, me) }),
				dests, mapped(dests, func(to int) int { return weightOf(me, to) }), false))
		} else {
			m.c = s.made(s.c.DistGraphAdjacent(sources, dests, false))
		}
	} else { // the library chooses the order of the neighbours
		if s.begin("DistGraph(%v), weighted %v", all, m.weighted); m.weighted {
			m.c = s.made(s.c.DistGraphWeighted(given, mapped(given, func(e mpi.Edge) int { return weightOf(e.From, e.To) }), false))
		} else {
			m.c = s.made(s.c.DistGraph(given, false))
		}
		in, out, err := m.c.Neighbors()
		s.ok(err)
		sorted := func(list []int) []int { return slices.Sorted(slices.Values(list)) }
		s.equal("the neighbours", [][]int{sorted(in), sorted(out)}, [][]int{sorted(sources), sorted(dests)})
		sources, dests = in, out
	}
	// The k-th block that is sent to a rank arrives in the k-th block from that sender.
	received, sent := map[int]int{}, map[int]int{}
	for _, from := range sources {
		m.in = append(m.in, modelEdge{from, me, received[from]})
		received[from]++
	}
	for _, to := range dests {
		m.out = append(m.out, modelEdge{me, to, sent[to]})
		sent[to]++
	}
	return m
}

func (s *step) checkTopology(m *modelComm) {
	sources, dests, err := m.c.Neighbors()
	s.equal("Neighbors", []any{sources, dests, err}, []any{mapped(m.in, modelEdge.source), mapped(m.out, modelEdge.dest), nil})
	in, out, err := m.c.NeighborWeights()
	s.equal("whether there are weights", []any{in != nil, out != nil, err}, []any{m.weighted, m.weighted, nil})
	if weight := func(e modelEdge) int { return weightOf(e.from, e.to) }; m.weighted {
		s.equal("NeighborWeights", [][]int{in, out}, [][]int{mapped(m.in, weight), mapped(m.out, weight)})
	}
	if !m.isGrid {
		return
	}
	dims, periodic, err := m.c.CartDims()
	s.equal("CartDims", []any{dims, periodic, err}, []any{m.dims, m.periodic, nil})
	for rank := range m.local() {
		coords, err := m.c.CartCoords(rank)
		s.equal("CartCoords", []any{coords, err}, []any{coordsIn(m.dims, rank), nil})
		back, err := m.c.CartRank(coords...)
		s.equal("CartRank", []any{back, err}, []any{rank, nil})
	}
	for i := range m.dims {
		source, dest, err := m.c.CartShift(i, 1)
		s.equal("CartShift", []any{source, dest, err}, []any{m.in[2*i].from, m.out[2*i+1].to, nil})
	}
}

func (e element[T]) playNeighbors(s *step) {
	x, v, gather := e.in(s), coin(s.shared), s.shared.IntN(3) == 0
	block := func(edge modelEdge) []T {
		if gather {
			edge.to, edge.label = allPeers, 0
		}
		if v {
			return x.data(x.varied(edge.from, edge.to, edge.label), edge.from, edge.to, edge.label)
		}
		return x.data(x.n, edge.from, edge.to, edge.label)
	}
	in, out := mapped(s.in, block), mapped(s.out, block)
	if v && !gather && coin(s.shared) {
		x.neighborAlltoallw(in, out)
		return
	}
	if gather {
		out = [][]T{block(modelEdge{from: s.c.Rank()})}
	}
	to, from := arrange(s.own, in, v), arrange(s.own, out, v && !gather)
	for i, edge := range s.in {
		if edge.from == mpi.ProcNull {
			in[i] = nil
		}
	}
	dst, src := x.target(x.fill(to, in)), x.source(x.fill(from, out))
	describe := func(name string) string { return x.describe(name, to.Blocks, from.Blocks) }
	switch {
	case gather && v:
		s.either(describe("NeighborAllgatherv"),
			func() error { return mpi.NeighborAllgatherv(s.c, dst, to.Blocks, src) },
			func() (*mpi.Request, error) { return mpi.IneighborAllgatherv(s.c, dst, to.Blocks, src) })
	case gather:
		s.either(describe("NeighborAllgather"),
			func() error { return mpi.NeighborAllgather(s.c, dst, src) },
			func() (*mpi.Request, error) { return mpi.IneighborAllgather(s.c, dst, src) })
	case v:
		s.either(describe("NeighborAlltoallv"),
			func() error { return mpi.NeighborAlltoallv(s.c, dst, to.Blocks, src, from.Blocks) },
			func() (*mpi.Request, error) { return mpi.IneighborAlltoallv(s.c, dst, to.Blocks, src, from.Blocks) })
	default:
		s.either(describe("NeighborAlltoall"),
			func() error { return mpi.NeighborAlltoall(s.c, dst, src) },
			func() (*mpi.Request, error) { return mpi.IneighborAlltoall(s.c, dst, src) })
	}
}
