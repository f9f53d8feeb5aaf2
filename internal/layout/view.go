package layout

import (
	"encoding/binary"
	"iter"
	"math"
	"slices"

	"github.com/weft-hpc/weft/internal/fault"
)

// MaxBytes bounds every length and offset, so that sums and small multiples of them cannot overflow.
const MaxBytes = 1 << 56

// Repeat is one dimension of a View: Count copies of what lies within it, Stride apart. Unless Group is 0, a further Gap
// follows every Group of them, and the last group is short.
type Repeat struct{ Count, Stride, Group, Gap int }

// at returns how far the i-th copy lies past the first.
func (r Repeat) at(i int) int {
	if r.Group == 0 {
		return i * r.Stride
	}
	return i*r.Stride + i/r.Group*r.Gap
}

// last returns the last copy that starts no more than n past the first.
func (r Repeat) last(n int) int {
	if r.Group == 0 {
		return min(n/r.Stride, r.Count-1)
	}
	period := r.at(r.Group)
	return min(n/period*r.Group+min(n%period/r.Stride, r.Group-1), r.Count-1)
}

// View picks elements out of an array. Only one that has a List can be out of order, or pick an element twice. It is
// immutable. A nil View picks them all.
type View struct {
	Offset  int      // of the lowest element
	Run     int      // every so many elements lie side by side; Stretch may know of more
	Repeats []Repeat // of the run, innermost first; none if the elements are contiguous or listed
	List    *List    // nil if the elements follow a pattern
	Count   int      // how many there are
	Span    int      // from the lowest element to just past the highest
	Extent  int      // the length of the array, at which the view repeats in a file
	Key     string   // views that have the same Key and Run differ only in Offset and Extent
	Err     error    // what was wrong with the arguments
}

// Handle is what users hold of a View.
type Handle struct{ v *View }

// Handle returns a Handle for v.
func (v *View) Handle() Handle { return Handle{v} }

// View returns the view, which is nil for the zero Handle.
func (h Handle) View() *View { return h.v }

func badView(format string, args ...any) *View { return &View{Err: fault.Invalid(format, args...)} }

// Whole returns the view of all of n elements.
func Whole(n int) *View { return &View{Run: n, Count: n, Span: n, Extent: n} }

// Strided returns count blocks of length elements, which start at offset and are stride apart.
func Strided(offset, count, length, stride int) *View {
	switch {
	case min(offset, count, length) < 0:
		return badView("Strided has the offset %d, count %d and length %d", offset, count, length)
	case stride < length:
		return badView("Strided has a stride of %d, at which blocks of %d elements overlap", stride, length)
	case offset > MaxBytes || count > MaxBytes/max(stride, 1):
		return badView("Strided reaches too far, with %d strides of %d from %d", count, stride, offset)
	}
	return newView(offset, count*stride, []Repeat{{Count: length, Stride: 1}, {Count: count, Stride: stride}})
}

// Subarray returns a box in an array whose last index varies fastest.
func Subarray(dims, start, size []int) *View {
	if len(dims) == 0 || len(start) != len(dims) || len(size) != len(dims) {
		return badView("Subarray has %d dimensions, %d starts and %d sizes", len(dims), len(start), len(size))
	}
	offset, stride, repeats := 0, 1, make([]Repeat, 0, len(dims))
	for i, dim := range slices.Backward(dims) {
		if min(dim, start[i], size[i]) < 0 || size[i] > dim-start[i] {
			return badView("Subarray has %d elements from %d in dimension %d, which has %d", size[i], start[i], i, dim)
		}
		if dim > MaxBytes/max(stride, 1) {
			return badView("Subarray has the dimensions %v, which no array can have", dims)
		}
		repeats = append(repeats, Repeat{Count: size[i], Stride: stride})
		offset += start[i] * stride
		stride *= dim
	}
	return newView(offset, stride, repeats)
}

// BlockCyclic returns the part of an array that one place in a grid owns, when the blocks of each dimension are dealt out
// in turn. A block of 0 is the shortest that needs only one round.
func BlockCyclic(dims, blocks, grid, coords []int) *View {
	if len(dims) == 0 || len(blocks) != len(dims) || len(grid) != len(dims) || len(coords) != len(dims) {
		return badView("BlockCyclic has %d dimensions, %d blocks, a grid of %d dimensions and %d coordinates",
			len(dims), len(blocks), len(grid), len(coords))
	}
	offset, stride, repeats := 0, 1, make([]Repeat, 0, len(dims))
	for i, dim := range slices.Backward(dims) {
		block, ranks, me := blocks[i], grid[i], coords[i]
		switch {
		case dim < 0 || block < 0:
			return badView("BlockCyclic has %d elements in blocks of %d in dimension %d", dim, block, i)
		case me < 0 || me >= ranks:
			return badView("BlockCyclic has the coordinate %d in dimension %d, where the grid has %d ranks", me, i, ranks)
		case dim > MaxBytes/max(stride, 1):
			return badView("BlockCyclic has the dimensions %v, which no array can have", dims)
		case block == 0 || ranks == 1:
			block = max(dim-1, 0)/ranks + 1
		}
		var r Repeat
		if last := (dim - 1) / block; dim > 0 && me <= last {
			rounds := (last - me) / ranks // before that of this rank's last block
			r = Repeat{Count: rounds*block + min(block, dim-(rounds*ranks+me)*block), Stride: stride}
			if offset += me * block * stride; rounds > 0 {
				r.Group, r.Gap = block, (ranks-1)*block*stride
			}
		}
		repeats = append(repeats, r)
		stride *= dim
	}
	return newView(offset, stride, repeats)
}

// newView folds what is contiguous into the run.
func newView(offset, extent int, repeats []Repeat) *View {
	v := &View{Offset: offset, Run: 1, Count: 1, Span: 1, Extent: extent}
	for _, r := range repeats {
		switch {
		case r.Count == 0:
			return &View{Extent: extent}
		case r.Group == 0 || r.Count <= r.Group:
			v.repeat(Repeat{Count: r.Count, Stride: r.Stride})
		case r.Count%r.Group == 0:
			v.repeat(Repeat{Count: r.Group, Stride: r.Stride})
			v.repeat(Repeat{Count: r.Count / r.Group, Stride: r.at(r.Group)})
		default:
			v.repeat(r)
		}
	}
	key := make([]byte, 0, 64)
	for _, r := range v.Repeats {
		if n := max(r.Count/max(r.Group, 1), r.Group); n > math.MaxInt32 {
			return badView("the view has %d separate blocks in one dimension, and MPI takes %d", n, math.MaxInt32)
		}
		for _, n := range [...]int{r.Count, r.Stride, r.Group, r.Gap} {
			key = binary.AppendVarint(key, int64(n))
		}
	}
	v.Key = string(key)
	return v
}

func (v *View) repeat(r Repeat) {
	switch {
	case r.Count == 1:
	case len(v.Repeats) == 0 && r.Stride == v.Run && r.Group == 0:
		v.Run *= r.Count
	default:
		v.Repeats = append(v.Repeats, r)
	}
	v.Count *= r.Count
	v.Span += r.at(r.Count - 1)
}

// Gapped returns v, or nil if its elements are contiguous and in order.
func (v *View) Gapped() *View {
	if v == nil || len(v.Repeats) == 0 && v.List == nil {
		return nil
	}
	return v
}

// Of returns the part of buf from the lowest element of the view to its highest.
func (v *View) Of(buf []byte, elemSize int) ([]byte, error) {
	switch {
	case v == nil:
		return buf, nil
	case v.Err != nil:
		return nil, v.Err
	case v.Offset+v.Span > len(buf)/elemSize:
		return nil, fault.Invalid("the view needs %d elements, and the buffer has %d", v.Offset+v.Span, len(buf)/elemSize)
	case v.Count > v.Span && v.Count > MaxBytes/elemSize:
		return nil, fault.Invalid("the view picks %d elements, which no array can have", v.Count)
	}
	return buf[v.Offset*elemSize : (v.Offset+v.Span)*elemSize], nil
}

// AtStart returns the view of the same elements in what Of has returned.
func (v *View) AtStart() *View {
	moved := *v
	moved.Offset = 0
	return &moved
}

// Writable returns an error if v picks an element twice. MPI lets such a view be read, but not written.
func (v *View) Writable() error {
	if !v.Ascending() {
		if _, twice := v.List.sorted(); twice >= 0 {
			return fault.Invalid("the view picks element %d twice, and so cannot be written to", twice)
		}
	}
	return nil
}

// Before returns how many elements of an ascending view lie less than n past its first.
func (v *View) Before(n int) (count int) {
	if v.List != nil {
		return v.List.before(n)
	}
	inner := v.Count
	for _, r := range slices.Backward(v.Repeats) {
		inner /= r.Count
		whole := r.last(n)
		count += whole * inner
		n -= r.at(whole)
	}
	return count + min(n, v.Run)
}

// Index returns how far the i-th element of the view lies past its lowest.
func (v *View) Index(i int) int {
	at, _ := v.Stretch(i)
	return at
}

// Stretch is Index, and also returns how many elements lie side by side from there on. A nil View has no end.
func (v *View) Stretch(i int) (at, n int) {
	switch {
	case v == nil:
		return i, math.MaxInt
	case v.List != nil:
		b := v.List.blocks[v.List.find(i):]
		return b[0].at + i - b[0].before, b[1].before - i
	case len(v.Repeats) == 0:
		return i, v.Count - i
	}
	at = i % v.Run
	n, i = v.Run-at, i/v.Run
	if r := v.Repeats[0]; r.Stride == v.Run { // the runs of a group touch
		j := i % r.Count
		n += (min(r.Group-j%r.Group, r.Count-j) - 1) * v.Run
	}
	for _, r := range v.Repeats {
		at += r.at(i % r.Count)
		i /= r.Count
	}
	return at, n
}

// Runs yields each Stretch of v, in order.
func (v *View) Runs() iter.Seq2[int, int] {
	return func(yield func(at, n int) bool) {
		for i, b := 0, 0; i < v.Count; b++ {
			var at, n int
			if v.List != nil {
				at, n = v.List.Block(b)
			} else {
				at, n = v.Stretch(i)
			}
			if i += n; !yield(at, n) {
				return
			}
		}
	}
}

// Piece is a stretch of elements that is contiguous in two views, and where it lies past the lowest of each.
type Piece struct{ A, B, Len int }

// Pieces pairs up the first count elements of two views.
func Pieces(a, b *View, count int) iter.Seq[Piece] {
	return func(yield func(Piece) bool) {
		for i := 0; i < count; {
			atA, lenA := a.Stretch(i)
			atB, lenB := b.Stretch(i)
			n := min(count-i, lenA, lenB)
			if !yield(Piece{atA, atB, n}) {
				return
			}
			i += n
		}
	}
}

// Parts cuts v into views of at most n elements.
func (v *View) Parts(n int) []*View {
	if v.Count <= n {
		return []*View{v}
	}
	if v.List != nil {
		return v.listParts(n)
	}
	repeats := append([]Repeat{{Count: v.Run, Stride: 1}}, v.Repeats...)
	outer := &repeats[len(repeats)-1]
	whole, half := outer.Count, outer.Count/2
	if outer.Group > 0 {
		half = max(half/outer.Group, 1) * outer.Group
	}
	outer.Count = half
	first := newView(v.Offset, 0, repeats)
	outer.Count = whole - half
	return append(first.Parts(n), newView(v.Offset+outer.at(half), 0, repeats).Parts(n)...)
}
