package mpi_test

// This file models the reductions.

import (
	"slices"

	"github.com/weft-hpc/weft/mpi"
)

// reducingStep is a step that reduces.
type reducingStep[T any] struct {
	typedStep[T]
	modelOp[T]
	inPlace bool
}

func (e element[T]) playReduction(s *step) {
	x := reducingStep[T]{e.in(s), oneOf(s.shared, e.ops...), coin(s.shared) && !s.inter()}
	switch choice, me := s.shared.IntN(13), s.c.Rank(); {
	case choice == 0:
		s.begin("%s", x.describe("AllreduceOne", x.name))
		got, err := mpi.AllreduceOne(s.c, x.data(1, s.self)[0], x.op)
		s.ok(err)
		x.compare("the result", []T{got}, x.fold(1, s.peers()))
	case choice < 3 && !s.inter():
		x.unrooted("Scan", mpi.Scan, mpi.Iscan, x.n, x.fold(x.n, s.peers()[:me+1]))
	case choice < 5 && !s.inter():
		want := x.junk(x.n) // rank 0's dst stays as it is
		if me > 0 || x.inPlace {
			want = x.fold(x.n, s.peers()[:max(me, 1)])
		}
		x.unrooted("Exscan", mpi.Exscan, mpi.Iexscan, x.n, want)
	case choice%4 == 0:
		x.unrooted("Allreduce", mpi.Allreduce, mpi.Iallreduce, x.n, x.fold(x.n, s.peers()))
	case choice%4 == 1:
		x.reduce()
	case choice%4 == 2:
		total := x.n * len(s.groups[0]) * max(len(s.groups[1]), 1) // both groups must be able to divide it
		n := total / s.c.Size()
		x.unrooted("ReduceScatter", mpi.ReduceScatter, mpi.IreduceScatter, total, x.fold(total, s.peers())[me*n:][:n])
	default:
		x.reduceScatterv()
	}
}

// fold reduces n elements of each of the processes, from left to right.
func (x reducingStep[T]) fold(n int, processes []int) []T {
	result := x.data(n, processes[0])
	for _, from := range processes[1:] {
		for i, v := range x.data(n, from) {
			result[i] = x.model(result[i], v)
		}
	}
	return result
}

// operands returns buffers for a reduction to which this rank gives n elements.
func (x reducingStep[T]) operands(n int, want []T) (dst, src []T) {
	if x.inPlace {
		src = x.buffer("dst", x.data(n, x.self), want)
		return src[:len(want)], src
	}
	return x.target(want), x.source(x.data(n, x.self))
}

func (x reducingStep[T]) unrooted(
	name string,
	blocking func(*mpi.Comm, []T, []T, mpi.Op[T]) error,
	start func(*mpi.Comm, []T, []T, mpi.Op[T]) (*mpi.Request, error),
	n int, want []T,
) {
	dst, src := x.operands(n, want)
	x.either(x.describe(formOf(name, false, x.inPlace), x.name),
		func() error { return blocking(x.c, dst, src, x.op) },
		func() (*mpi.Request, error) { return start(x.c, dst, src, x.op) })
}

func (x reducingStep[T]) reduce() {
	process, root := x.chooseRoot()
	dst, src := x.ignored(x.n), x.ignored(x.n)
	switch {
	case root == mpi.Root:
		dst = x.target(x.fold(x.n, x.peers()))
	case process == x.self:
		dst, src = x.operands(x.n, x.fold(x.n, x.peers()))
	case root >= 0:
		src = x.source(x.data(x.n, x.self))
	}
	x.either(x.describe(formOf("Reduce", false, x.inPlace), x.name, "root", root),
		func() error { return mpi.Reduce(x.c, dst, src, x.op, root) },
		func() (*mpi.Request, error) { return mpi.Ireduce(x.c, dst, src, x.op, root) })
}

// reduceScatterv cuts n elements into a block for each rank. Each of two groups cuts them in its own way.
func (x reducingStep[T]) reduceScatterv() {
	cuts, me := []int{0, x.n}, x.c.Rank()
	for _, process := range x.local()[1:] {
		cuts = append(cuts, int(mix(x.salt, process)%7)*x.n/6)
	}
	slices.Sort(cuts)
	counts := make([]int, x.c.Size())
	for i := range counts {
		counts[i] = cuts[i+1] - cuts[i]
	}
	dst, src := x.operands(x.n, x.fold(x.n, x.peers())[cuts[me]:cuts[me+1]])
	x.either(x.describe(formOf("ReduceScatter", true, x.inPlace), x.name, counts),
		func() error { return mpi.ReduceScatterv(x.c, dst, src, counts, x.op) },
		func() (*mpi.Request, error) { return mpi.IreduceScatterv(x.c, dst, src, counts, x.op) })
}
