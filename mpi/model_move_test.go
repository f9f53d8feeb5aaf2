package mpi_test

// This file models the collectives that move data.

import (
	"fmt"
	"slices"

	"github.com/weft-hpc/weft/mpi"
)

func (e element[T]) playMove(s *step) {
	x, v, inPlace := e.in(s), coin(s.shared), coin(s.shared) && !s.inter()
	switch s.shared.IntN(16) {
	case 11:
		x.bcastView()
	case 12:
		x.gatherView()
	case 13:
		x.scatterView()
	case 14, 15:
		x.alltoallw(inPlace)
	case 0:
		s.either("Barrier", s.c.Barrier, s.c.Ibarrier)
	case 1, 2:
		x.bcast()
	case 3, 4:
		x.gather(v, inPlace)
	case 5, 6:
		x.scatter(v, inPlace)
	case 7, 8:
		x.allgather(v, inPlace)
	default:
		x.alltoall(v, inPlace)
	}
}

// chooseRoot returns a process, and the argument by which this rank names it as the root.
func (s *step) chooseRoot() (process, root int) {
	process = oneOf(s.shared, s.everyone()...)
	switch root = slices.Index(s.peers(), process); {
	case root >= 0:
		return process, root
	case process == s.self:
		return process, mpi.Root
	}
	return process, mpi.ProcNull
}

// block returns what one process sends to another. Two groups need not send blocks of the same length.
func (x typedStep[T]) block(from, to int, v bool) []T {
	switch {
	case v:
		return x.data(x.varied(from, to), from, to)
	case slices.Contains(x.groups[1], from) && x.salt%2 == 0:
		return x.data(x.n/2, from, to)
	}
	return x.data(x.n, from, to)
}

func formOf(name string, v, inPlace bool) string {
	if v {
		name += "v"
	}
	if inPlace {
		name += " in place"
	}
	return name
}

func (x typedStep[T]) bcast() {
	process, root := x.chooseRoot()
	var buf []T
	switch data := x.data(x.n, process); {
	case process == x.self:
		buf = x.source(data)
	case root >= 0:
		buf = x.target(data)
	default:
		buf = x.ignored(x.n)
	}
	x.either(x.describe("Bcast", "root", root),
		func() error { return mpi.Bcast(x.c, buf, root) },
		func() (*mpi.Request, error) { return mpi.Ibcast(x.c, buf, root) })
}

// collect returns a dst for the peers' blocks to a process. In place, it also returns this rank's block in it.
func (x typedStep[T]) collect(to int, v, inPlace bool) (dst []T, _ mpi.Blocks, own []T) {
	blocks := mapped(x.peers(), func(from int) []T { return x.block(from, to, v) })
	a := arrange(x.own, blocks, v)
	dst = x.target(x.fill(a, blocks))
	if me := x.c.Rank(); inPlace {
		own = dst[a.starts[me]:][:a.Counts[me]]
		copy(own, blocks[me])
	}
	return dst, a.Blocks, own
}

func (x typedStep[T]) gather(v, inPlace bool) {
	process, root := x.chooseRoot()
	dst, src, blocks := x.ignored(x.n*len(x.peers())), x.ignored(x.n), mpi.Blocks{}
	if root >= 0 {
		src = x.source(x.block(x.self, process, v))
	}
	if process == x.self {
		var own []T
		if dst, blocks, own = x.collect(process, v, inPlace); inPlace {
			src = own
		}
	}
	if name := x.describe(formOf("Gather", v, inPlace), "root", root, blocks); v {
		x.either(name,
			func() error { return mpi.Gatherv(x.c, dst, blocks, src, root) },
			func() (*mpi.Request, error) { return mpi.Igatherv(x.c, dst, blocks, src, root) })
	} else {
		x.either(name,
			func() error { return mpi.Gather(x.c, dst, src, root) },
			func() (*mpi.Request, error) { return mpi.Igather(x.c, dst, src, root) })
	}
}

func (x typedStep[T]) scatter(v, inPlace bool) {
	process, root := x.chooseRoot()
	dst, src, a := x.ignored(x.n), x.ignored(x.n*len(x.peers())), arrangement{}
	if process == x.self {
		blocks := mapped(x.peers(), func(to int) []T { return x.block(process, to, v) })
		a = arrange(x.own, blocks, v)
		src = x.source(x.fill(a, blocks))
	}
	if process == x.self && inPlace {
		dst = src[a.starts[root]:][:a.Counts[root]]
	} else if root >= 0 {
		dst = x.target(x.block(process, x.self, v))
	}
	if name := x.describe(formOf("Scatter", v, inPlace), "root", root, a.Blocks); v {
		x.either(name,
			func() error { return mpi.Scatterv(x.c, dst, src, a.Blocks, root) },
			func() (*mpi.Request, error) { return mpi.Iscatterv(x.c, dst, src, a.Blocks, root) })
	} else {
		x.either(name,
			func() error { return mpi.Scatter(x.c, dst, src, root) },
			func() (*mpi.Request, error) { return mpi.Iscatter(x.c, dst, src, root) })
	}
}

// allPeers stands for the receiver of a block that goes to every peer.
const allPeers = -1

func (x typedStep[T]) allgather(v, inPlace bool) {
	dst, blocks, src := x.collect(allPeers, v, inPlace)
	if !inPlace {
		src = x.source(x.block(x.self, allPeers, v))
	}
	if name := x.describe(formOf("Allgather", v, inPlace), len(src), blocks); v {
		x.either(name,
			func() error { return mpi.Allgatherv(x.c, dst, blocks, src) },
			func() (*mpi.Request, error) { return mpi.Iallgatherv(x.c, dst, blocks, src) })
	} else {
		x.either(name,
			func() error { return mpi.Allgather(x.c, dst, src) },
			func() (*mpi.Request, error) { return mpi.Iallgather(x.c, dst, src) })
	}
}

func (x typedStep[T]) alltoall(v, inPlace bool) {
	block := func(from, to int) []T {
		if v && inPlace { // the two blocks of a pair take each other's place
			return x.data(x.varied(min(from, to), max(from, to)), from, to)
		}
		return x.block(from, to, v)
	}
	in := mapped(x.peers(), func(from int) []T { return block(from, x.self) })
	out := mapped(x.peers(), func(to int) []T { return block(x.self, to) })
	to, from := arrange(x.own, in, v), arrange(x.own, out, v)
	dst := x.target(x.fill(to, in))
	src := dst
	if inPlace {
		from = to
		copy(src, x.fill(from, out))
	} else {
		src = x.source(x.fill(from, out))
	}
	switch name := x.describe(formOf("Alltoall", v, inPlace), to.Blocks, from.Blocks); {
	case v && inPlace:
		x.either(name,
			func() error { return mpi.AlltoallvInPlace(x.c, dst, to.Blocks) },
			func() (*mpi.Request, error) { return mpi.IalltoallvInPlace(x.c, dst, to.Blocks) })
	case v:
		x.either(name,
			func() error { return mpi.Alltoallv(x.c, dst, to.Blocks, src, from.Blocks) },
			func() (*mpi.Request, error) { return mpi.Ialltoallv(x.c, dst, to.Blocks, src, from.Blocks) })
	default:
		x.either(name,
			func() error { return mpi.Alltoall(x.c, dst, src) },
			func() (*mpi.Request, error) { return mpi.Ialltoall(x.c, dst, src) })
	}
}

// playSlices plays a Slices form, or a Value form whose values are slices.
func (e element[T]) playSlices(s *step) {
	x := e.in(s)
	process, root := s.chooseRoot()
	mine := x.source(x.block(s.self, allPeers, true))
	all := mapped(s.peers(), func(from int) []T { return x.block(from, allPeers, true) })
	out := mapped(s.peers(), func(to int) []T { return x.source(x.block(s.self, to, true)) })
	gathered, scattered := all, [][]T{x.block(process, s.self, true)}
	if process != s.self {
		gathered = nil
	}
	list := func(block []T, err error) ([][]T, error) { return [][]T{block}, err }
	forms := []struct {
		name string
		call func() ([][]T, error)
		want [][]T
	}{
		{"GatherSlices", func() ([][]T, error) { return mpi.GatherSlices(s.c, mine, root) }, gathered},
		{"ScatterSlices", func() ([][]T, error) { return list(mpi.ScatterSlices(s.c, out, root)) }, scattered},
		{"AllgatherSlices", func() ([][]T, error) { return mpi.AllgatherSlices(s.c, mine) }, all},
		{"AlltoallSlices", func() ([][]T, error) { return mpi.AlltoallSlices(s.c, out) },
			mapped(s.peers(), func(from int) []T { return x.block(from, s.self, true) })},
		{"BcastValue", func() ([][]T, error) { return list(mpi.BcastValue(s.c, mine, root)) }, all[root : root+1]},
		{"GatherValue", func() ([][]T, error) { return mpi.GatherValue(s.c, mine, root) }, gathered},
		{"ScatterValue", func() ([][]T, error) { return list(mpi.ScatterValue(s.c, out, root)) }, scattered},
		{"AllgatherValue", func() ([][]T, error) { return mpi.AllgatherValue(s.c, mine) }, all},
	}
	switch any(mine).(type) {
	case []mpi.Loc[float32], []mpi.Loc[float64]: // gob leaves out a field that equals zero, and so loses its sign
		forms = forms[:4]
	}
	form := oneOf(s.shared, forms...)
	s.begin("%s", x.describe(form.name, "root", root))
	got, err := form.call()
	s.ok(err)
	s.equal("the number of blocks", len(got), len(form.want))
	for i := range min(len(got), len(form.want)) {
		x.compare(fmt.Sprint("block ", i), got[i], form.want[i])
	}
}
