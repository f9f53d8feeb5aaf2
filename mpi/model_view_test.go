package mpi_test

// This file models the collectives whose blocks are views.

import (
	"slices"

	"github.com/weft-hpc/weft/mpi"
)

// viewsFor returns views that pick as many elements as the blocks have, and share none. They interleave, or follow each other.
func (x typedStep[T]) viewsFor(blocks [][]T) (views []modelView) {
	rng, at, total := x.own, 0, len(slices.Concat(blocks...))
	form, places := rng.IntN(4), rng.Perm(total+total/4)
	for i, b := range blocks {
		var v modelView
		switch n := len(b); {
		case form == 0:
			v, places = indexedView(places[:n], nil), places[n:]
		case form == 1:
			v = stridedView(i, n, 1, len(blocks))
		case form == 2 && len(blocks) == 1:
			v = wholeView(n)
		case form == 2 || n < 2:
			v = stridedView(at, 1, n, n)
		default: // the last of three ranks that are dealt blocks of 2
			v = cyclicView([]int{n/2*6 + n%2*5}, []int{2}, []int{3}, []int{2})
			if at > 0 {
				v = indexedView(mapped(v.picked, func(j int) int { return at + j }), nil)
			}
		}
		views, at = append(views, v), max(at, v.length)
	}
	return views
}

// through returns the contents of a buffer in which the views pick the blocks, with junk for those that are nil.
func (x typedStep[T]) through(views []modelView, blocks [][]T) []T {
	length := 0
	for _, v := range views {
		length = max(length, v.length)
	}
	buf := x.junk(length)
	for i, b := range blocks {
		for j, value := range b {
			buf[views[i].picked[j]] = value
		}
	}
	return buf
}

func plainViews(views []modelView) []mpi.View {
	return mapped(views, func(v modelView) mpi.View { return v.view })
}

// viewed lays out blocks in a source or a target.
func (x typedStep[T]) viewed(buffer func([]T) []T, blocks ...[]T) ([]T, []mpi.View) {
	views := x.viewsFor(blocks)
	return buffer(x.through(views, blocks)), plainViews(views)
}

func (x typedStep[T]) bcastView() {
	process, root := x.chooseRoot()
	buf, views := x.ignored(x.n), []mpi.View{{}}
	if data := x.data(x.n, process); process == x.self {
		buf, views = x.viewed(x.source, data)
	} else if root >= 0 {
		buf, views = x.viewed(x.target, data)
	}
	if name := x.describe("BcastView", "root", root); views[0] == (mpi.View{}) && coin(x.own) {
		x.either(name,
			func() error { return mpi.Bcast(x.c, buf, root) },
			func() (*mpi.Request, error) { return mpi.Ibcast(x.c, buf, root) })
	} else {
		x.either(name,
			func() error { return mpi.BcastView(x.c, buf, views[0], root) },
			func() (*mpi.Request, error) { return mpi.IbcastView(x.c, buf, views[0], root) })
	}
}

func (x typedStep[T]) gatherView() {
	process, root := x.chooseRoot()
	dst, to, src, from := x.ignored(x.n), []mpi.View(nil), x.ignored(x.n), []mpi.View{{}}
	if root >= 0 {
		src, from = x.viewed(x.source, x.block(x.self, process, true))
	}
	if process == x.self {
		dst, to = x.viewed(x.target, mapped(x.peers(), func(from int) []T { return x.block(from, process, true) })...)
	}
	x.either(x.describe("GatherView", "root", root),
		func() error { return mpi.GatherView(x.c, dst, to, src, from[0], root) },
		func() (*mpi.Request, error) { return mpi.IgatherView(x.c, dst, to, src, from[0], root) })
}

func (x typedStep[T]) scatterView() {
	process, root := x.chooseRoot()
	dst, to, src, from := x.ignored(x.n), []mpi.View{{}}, x.ignored(x.n), []mpi.View(nil)
	if root >= 0 {
		dst, to = x.viewed(x.target, x.block(process, x.self, true))
	}
	if process == x.self {
		src, from = x.viewed(x.source, mapped(x.peers(), func(to int) []T { return x.block(process, to, true) })...)
	}
	x.either(x.describe("ScatterView", "root", root),
		func() error { return mpi.ScatterView(x.c, dst, to[0], src, from, root) },
		func() (*mpi.Request, error) { return mpi.IscatterView(x.c, dst, to[0], src, from, root) })
}

func (x typedStep[T]) alltoallw(pairsAlike bool) {
	block := func(from, to int) []T {
		if pairsAlike { // so that each rank can choose to work in place
			return x.data(x.varied(min(from, to), max(from, to)), from, to)
		}
		return x.block(from, to, true)
	}
	in := mapped(x.peers(), func(from int) []T { return block(from, x.self) })
	out := mapped(x.peers(), func(to int) []T { return block(x.self, to) })
	views, inPlace := x.viewsFor(in), pairsAlike && coin(x.own)
	dst, to := x.target(x.through(views, in)), plainViews(views)
	src, from := dst, to
	if inPlace {
		copy(src, x.through(views, out))
	} else {
		src, from = x.viewed(x.source, out...)
	}
	x.either(x.describe(formOf("Alltoallw", false, inPlace)),
		func() error { return mpi.Alltoallw(x.c, dst, to, src, from) },
		func() (*mpi.Request, error) { return mpi.Ialltoallw(x.c, dst, to, src, from) })
}

func (x typedStep[T]) neighborAlltoallw(in, out [][]T) {
	for i, edge := range x.step.in {
		if edge.from == mpi.ProcNull {
			in[i] = nil
		}
	}
	dst, to := x.viewed(x.target, in...)
	src, from := x.viewed(x.source, out...)
	x.either(x.describe("NeighborAlltoallw"),
		func() error { return mpi.NeighborAlltoallw(x.c, dst, to, src, from) },
		func() (*mpi.Request, error) { return mpi.IneighborAlltoallw(x.c, dst, to, src, from) })
}
