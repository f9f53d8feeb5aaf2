package layout

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"strconv"
	"sync"
	"sync/atomic"
)

// Integer is the type of an index.
type Integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr
}

// List is the blocks of a view that follows no pattern, in the order in which they travel. There are at least two.
type List struct {
	blocks    []block // and then one more, whose before is the view's Count
	ascending bool
	sorted    func() (set *View, twice int) // unless it is ascending: the same elements, and one that is picked twice or -1
}

// block starts at some distance past the view's lowest element, and has some of its elements before it.
type block struct{ at, before int }

// Len returns the number of blocks.
func (l *List) Len() int { return len(l.blocks) - 1 }

// Block returns how far a block lies past the view's lowest element, and its length, which fits an int32.
func (l *List) Block(i int) (at, length int) {
	return l.blocks[i].at, l.blocks[i+1].before - l.blocks[i].before
}

// find returns the block that has the i-th element.
func (l *List) find(i int) int {
	return sort.Search(l.Len(), func(b int) bool { return l.blocks[b+1].before > i })
}

// before is View.Before.
func (l *List) before(n int) int {
	b := max(sort.Search(l.Len(), func(b int) bool { return l.blocks[b].at > n })-1, 0)
	at, length := l.Block(b)
	return l.blocks[b].before + min(n-at, length)
}

// Indexed returns the blocks that start at offsets. They have one element each, or all the one length, or each its own.
func Indexed[I Integer](offsets, lengths []I) *View {
	if len(lengths) > 1 && len(lengths) != len(offsets) {
		return badView("Indexed has %d offsets and %d lengths", len(offsets), len(lengths))
	}
	b := builder{blocks: make([]block, 0, len(offsets)+1)}
	for i, at := range offsets {
		length := I(1)
		if len(lengths) > 0 {
			length = lengths[min(i, len(lengths)-1)]
		}
		switch {
		case at < 0 || length < 0 || uint64(at) > MaxBytes:
			return badView("block %d of Indexed has %d elements at offset %d", i, length, at)
		case uint64(length) > math.MaxInt32:
			return badView("block %d of Indexed has %d elements, and MPI takes %d", i, length, math.MaxInt32)
		}
		b.add(int(at), int(length))
	}
	return b.view()
}

// builder makes a view from blocks, and joins those that follow each other.
type builder struct {
	blocks     []block
	count, end int // end is that of the last block
}

func (b *builder) add(at, length int) {
	if length == 0 {
		return
	}
	if n := len(b.blocks); n == 0 || at != b.end || b.end+length-b.blocks[n-1].at > math.MaxInt32 {
		b.blocks = append(b.blocks, block{at, b.count})
	}
	b.count, b.end = b.count+length, at+length
}

var lists atomic.Int64 // how many have been made

func (b *builder) view() *View {
	switch n := len(b.blocks); {
	case n == 0:
		return &View{}
	case n == 1:
		return newView(b.blocks[0].at, b.end, []Repeat{{Count: b.count, Stride: 1}})
	case n > math.MaxInt32:
		return badView("the view has %d separate blocks, and MPI takes %d", n, math.MaxInt32)
	case n < cap(b.blocks)/2:
		b.blocks = slices.Clone(b.blocks)
	}
	l := &List{blocks: append(b.blocks, block{before: b.count}), ascending: true}
	v := &View{Offset: math.MaxInt, Run: 1, List: l, Count: b.count, Key: "\x00" + strconv.FormatInt(lists.Add(1), 36)}
	for i := range l.Len() {
		at, length := l.Block(i)
		l.ascending = l.ascending && at >= v.Extent
		v.Offset, v.Extent = min(v.Offset, at), max(v.Extent, at+length)
	}
	for i := range l.Len() {
		l.blocks[i].at -= v.Offset
	}
	if v.Span = v.Extent - v.Offset; !l.ascending {
		l.sorted = sync.OnceValues(v.sort) // a view that is only sent need not pay for it
	}
	return v
}

// sort is List.sorted.
func (v *View) sort() (set *View, twice int) {
	type span struct{ start, end int }
	spans := make([]span, v.List.Len())
	for i := range spans {
		at, length := v.List.Block(i)
		spans[i] = span{v.Offset + at, v.Offset + at + length}
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	b := builder{blocks: make([]block, 0, len(spans)+1)}
	twice = -1
	for _, s := range spans {
		if s.start < b.end && twice < 0 {
			twice = s.start
		}
		start := max(s.start, b.end)
		b.add(start, max(s.end-start, 0))
	}
	return b.view(), twice
}

// Ascending reports whether each element of v lies past the one before it.
func (v *View) Ascending() bool { return v == nil || v.List == nil || v.List.ascending }

// set returns an ascending view of the same elements.
func (v *View) set() *View {
	if !v.Ascending() {
		v, _ = v.List.sorted()
	}
	return v
}

// listParts is Parts for a view that has a List.
func (v *View) listParts(n int) (parts []*View) {
	var b builder
	for at, length := range v.Runs() {
		for length > 0 {
			if b.count == n {
				parts, b = append(parts, b.view()), builder{}
			}
			taken := min(length, n-b.count)
			b.add(v.Offset+at, taken)
			at, length = at+taken, length-taken
		}
	}
	return append(parts, b.view())
}
