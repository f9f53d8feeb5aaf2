package mpi_test

// This file makes the model's data, buffers and views, and checks buffers afterwards.

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
)

// typedStep is a step with elements of type T.
type typedStep[T any] struct {
	*step
	element[T]
	n int // the usual length of a block
}

func (e element[T]) in(s *step) typedStep[T] {
	return typedStep[T]{s, e, randomLength(s.shared, int(reflect.TypeFor[T]().Size()))}
}

// randomLength is mostly short. Otherwise it lies near a power of two bytes, where libraries change algorithm.
func randomLength(rng *rand.Rand, elemSize int) int {
	switch choice := rng.IntN(40); {
	case choice < 5:
		return 0
	case choice < 24:
		return 1 + rng.IntN(9)
	case choice < 39:
		return 64<<rng.IntN(10)/elemSize + rng.IntN(3) - 1
	}
	return 64<<10<<rng.IntN(5)/elemSize + rng.IntN(3) - 1
}

func (x typedStep[T]) describe(name string, details ...any) string {
	return fmt.Sprintf("%s of %v, n %d %v", name, reflect.TypeFor[T](), x.n, details)
}

// data returns n elements that a process sends. The labels tell its blocks apart.
func (x typedStep[T]) data(n, from int, labels ...int) []T {
	list, seed := make([]T, n), mix(mix(x.salt, from), labels...)
	for i := range list {
		list[i] = x.of(mix(seed+uint64(i))<<3 | uint64(from&7))
	}
	return list
}

// junk returns what a buffer holds where nothing has been received.
func (x typedStep[T]) junk(n int) []T { return x.data(n, -1) }

// varied returns the length of a block of a v form, which is often 0.
func (x typedStep[T]) varied(labels ...int) int {
	return []int{0, 0, min(x.n, 1), x.n / 2, x.n, x.n + x.n/3}[mix(x.salt, labels...)%6]
}

// buffer returns a copy of before, which must equal after when the step is over. Nothing past its end may
// change. If after is shorter, the rest is undefined.
func (x typedStep[T]) buffer(what string, before, after []T) []T {
	if len(before) == 0 && coin(x.own) {
		return nil
	}
	guard := x.junk(4)
	buf := slices.Concat(before, guard)
	x.checks = append(x.checks, func() {
		x.compare(what, buf[:len(after)], after)
		x.compare("the memory after "+what, buf[len(before):], guard)
	})
	return buf[:len(before)]
}

// source returns a buffer that must not change.
func (x typedStep[T]) source(data []T) []T { return x.buffer("src", data, data) }

// target returns a buffer that must come to hold want.
func (x typedStep[T]) target(want []T) []T { return x.buffer("dst", x.junk(len(want)), want) }

// ignored returns nil or n elements, for an argument that this rank has no use for.
func (x typedStep[T]) ignored(n int) []T {
	junk := x.junk(n * x.own.IntN(2))
	return x.buffer("an ignored buffer", junk, junk)
}

func (x typedStep[T]) compare(what string, got, want []T) {
	if len(got) != len(want) {
		x.t.Errorf("%v: %s has %d elements, want %d", x.step, what, len(got), len(want))
		return
	}
	for i := range got {
		if !x.same(got[i], want[i]) {
			end := min(i+4, len(got))
			x.t.Errorf("%v: %s, from element %d of %d, has %v, want %v", x.step, what, i, len(got), got[i:end], want[i:end])
			return
		}
	}
}

// arrangement is where the blocks lie in a buffer.
type arrangement struct {
	mpi.Blocks
	starts []int // the offsets, even if Blocks leaves them out
	length int
}

// arrange lays blocks end to end. For a v form, it may shuffle them and leave gaps instead.
func arrange[T any](rng *rand.Rand, blocks [][]T, v bool) arrangement {
	a := arrangement{starts: make([]int, len(blocks))}
	a.Counts = mapped(blocks, func(b []T) int { return len(b) })
	order, gaps := check.Sequence[int](0, len(blocks)), 1
	if v && coin(rng) {
		order, gaps, a.Offsets = rng.Perm(len(blocks)), 3, a.starts
	}
	for _, i := range order {
		a.starts[i] = a.length + rng.IntN(gaps)
		a.length = a.starts[i] + a.Counts[i] + rng.IntN(gaps)
	}
	return a
}

// fill returns the contents of a buffer that holds the blocks, with junk for those that are nil.
func (x typedStep[T]) fill(a arrangement, blocks [][]T) []T {
	buf := x.junk(a.length)
	for i, b := range blocks {
		copy(buf[a.starts[i]:], b)
	}
	return buf
}

// modelView is a view, and the indices that it picks.
type modelView struct {
	view   mpi.View
	name   string
	picked []int
	length int // of a buffer that it fits
	period int // after which it repeats in a file
}

func wholeView(n int) modelView {
	return modelView{name: fmt.Sprint("all ", n), picked: check.Sequence[int](0, n), length: n, period: n}
}

func stridedView(offset, count, length, stride int) modelView {
	v := modelView{view: mpi.Strided(offset, count, length, stride), length: offset + count*stride, period: count * stride}
	v.name = fmt.Sprintf("Strided(%d, %d, %d, %d)", offset, count, length, stride)
	for i := range count {
		v.picked = append(v.picked, check.Sequence[int](offset+i*stride, length)...)
	}
	return v
}

func subarrayView(dims, start, size []int) modelView {
	v := modelView{view: mpi.Subarray(dims, start, size), name: fmt.Sprint("Subarray", dims, start, size), picked: []int{0}, length: 1}
	for i, dim := range dims {
		v.picked = slices.Concat(mapped(v.picked, func(at int) []int { return check.Sequence[int](at*dim+start[i], size[i]) })...)
		v.length *= dim
	}
	v.period = v.length
	return v
}

// cyclicView deals out each index by the definition.
func cyclicView(dims, blocks, grid, coords []int) modelView {
	v := modelView{view: mpi.BlockCyclic(dims, blocks, grid, coords), picked: []int{0}, length: 1}
	v.name = fmt.Sprint("BlockCyclic", dims, blocks, grid, coords)
	for i, dim := range dims {
		block := cmp.Or(blocks[i], (dim+grid[i]-1)/grid[i])
		v.picked = slices.Concat(mapped(v.picked, func(at int) []int {
			return slices.DeleteFunc(check.Sequence[int](at*dim, dim), func(j int) bool { return j%dim/block%grid[i] != coords[i] })
		})...)
		v.length *= dim
	}
	v.period = v.length
	return v
}

func indexedView(offsets, lengths []int) modelView {
	v := modelView{view: mpi.Indexed(offsets, lengths...), name: fmt.Sprintf("Indexed(%.60s, %.60s)", fmt.Sprint(offsets), fmt.Sprint(lengths))}
	for i, at := range offsets {
		length := 1
		if len(lengths) > 0 {
			length = lengths[i%len(lengths)]
		}
		if v.picked = append(v.picked, check.Sequence[int](at, length)...); length > 0 {
			v.length = max(v.length, at+length)
		}
	}
	v.period = v.length
	return v
}

// order is how far from ascending a view may be.
type order int

const (
	ascending order = iota
	shuffled
	repeating
)

// anyList returns an Indexed view of n blocks, in any of its three forms. Some have no gaps.
func anyList(rng *rand.Rand, n int, o order) modelView {
	offsets, lengths := make([]int, n), make([]int, n)
	form, gaps, at := rng.IntN(3), 1+rng.IntN(3), rng.IntN(3)
	for i := range n {
		offsets[i], lengths[i] = at, []int{1, 3, rng.IntN(4)}[form]
		at += lengths[i] + rng.IntN(gaps)
	}
	if o >= shuffled {
		rng.Shuffle(n, func(i, j int) {
			offsets[i], offsets[j], lengths[i], lengths[j] = offsets[j], offsets[i], lengths[j], lengths[i]
		})
	}
	if o == repeating && n > 1 {
		offsets[rng.IntN(n)] = offsets[rng.IntN(n)]
	}
	return indexedView(offsets, [][]int{nil, {3}, lengths}[form])
}

// viewIn is anyView, or else a list that is in the given order.
func viewIn(rng *rand.Rand, o order) modelView {
	if rng.IntN(3) > 0 {
		return anyView(rng)
	}
	return anyList(rng, rng.IntN(oneOf(rng, 4, 4, 16, 64, 900)), o)
}

// anyView is ascending, mostly small, and sometimes empty.
func anyView(rng *rand.Rand) modelView {
	limit := oneOf(rng, 4, 4, 8, 8, 8, 30)
	switch rng.IntN(5) {
	case 3:
		return anyList(rng, rng.IntN(limit*limit), ascending)
	case 4:
		var dims, blocks, grid, coords []int
		for i := range 1 + rng.IntN(3) {
			dims, blocks, grid = append(dims, 1+rng.IntN(limit+8)), append(blocks, rng.IntN(4)), append(grid, 1+rng.IntN(3))
			coords = append(coords, rng.IntN(grid[i]))
		}
		return cyclicView(dims, blocks, grid, coords)
	case 0:
		return wholeView(rng.IntN(limit * limit))
	case 1:
		length := rng.IntN(limit)
		return stridedView(rng.IntN(limit), rng.IntN(limit*limit), length, length+rng.IntN(limit))
	}
	var dims, start, size []int
	for i := range 1 + rng.IntN(3) {
		dims = append(dims, 1+rng.IntN(limit))
		start = append(start, rng.IntN(dims[i])*rng.IntN(2))
		size = append(size, dims[i]-start[i]-rng.IntN(dims[i]-start[i]+1)*rng.IntN(2))
	}
	return subarrayView(dims, start, size)
}
