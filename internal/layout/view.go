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

// Repeat is one dimension of a View.
type Repeat struct{ Count, Stride int }

// View picks elements out of an array, in ascending order. It is immutable. A nil View picks them all.
type View struct {
	Offset  int      // of the first element
	Run     int      // how many lie side by side
	Repeats []Repeat // of the run, innermost first; none if the elements are contiguous
	Count   int      // how many there are
	Span    int      // from the first element to just past the last
	Extent  int      // the length of the array, at which the view repeats in a file
	Key     string   // the same for views that differ only in Offset and Extent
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
	return newView(offset, count*stride, []Repeat{{length, 1}, {count, stride}})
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
		repeats = append(repeats, Repeat{size[i], stride})
		offset += start[i] * stride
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
		case r.Count == 1:
		case len(v.Repeats) == 0 && r.Stride == v.Run:
			v.Run *= r.Count
		case r.Count > math.MaxInt32:
			return badView("the view has %d separate blocks in one dimension, and MPI takes %d", r.Count, math.MaxInt32)
		default:
			v.Repeats = append(v.Repeats, r)
		}
		v.Count *= r.Count
		v.Span += (r.Count - 1) * r.Stride
	}
	key := make([]byte, 0, 64)
	for _, r := range v.Repeats {
		key = binary.AppendVarint(binary.AppendVarint(key, int64(r.Count)), int64(r.Stride))
	}
	v.Key = string(key)
	return v
}

// Gapped returns v, or nil if its elements are contiguous.
func (v *View) Gapped() *View {
	if v == nil || len(v.Repeats) == 0 {
		return nil
	}
	return v
}

// Of returns the part of buf from the first element of the view to its last.
func (v *View) Of(buf []byte, elemSize int) ([]byte, error) {
	switch {
	case v == nil:
		return buf, nil
	case v.Err != nil:
		return nil, v.Err
	case v.Offset+v.Span > len(buf)/elemSize:
		return nil, fault.Invalid("the view needs %d elements, and the buffer has %d", v.Offset+v.Span, len(buf)/elemSize)
	}
	return buf[v.Offset*elemSize : (v.Offset+v.Span)*elemSize], nil
}

// Before returns how many elements of the view lie less than n past its first.
func (v *View) Before(n int) (count int) {
	inner := v.Count
	for _, r := range slices.Backward(v.Repeats) {
		inner /= r.Count
		whole := min(n/r.Stride, r.Count-1)
		count += whole * inner
		n -= whole * r.Stride
	}
	return count + min(n, v.Run)
}

// Index returns how far the i-th element of the view lies past its first.
func (v *View) Index(i int) int {
	if v.Gapped() == nil {
		return i
	}
	at := i % v.Run
	i /= v.Run
	for _, r := range v.Repeats {
		at += i % r.Count * r.Stride
		i /= r.Count
	}
	return at
}

// Piece is a stretch of elements that is contiguous in two views, and where it lies past the first of each.
type Piece struct{ A, B, Len int }

// Pieces pairs up the first count elements of two views.
func Pieces(a, b *View, count int) iter.Seq[Piece] {
	return func(yield func(Piece) bool) {
		for i := 0; i < count; {
			n := count - i
			for _, v := range [...]*View{a, b} {
				if v.Gapped() != nil {
					n = min(n, v.Run-i%v.Run)
				}
			}
			if !yield(Piece{a.Index(i), b.Index(i), n}) {
				return
			}
			i += n
		}
	}
}

// Meet reports whether two views share an element, given the memory that each spans.
func Meet(memA, memB []byte, a, b *View, elemSize int) bool {
	if !Overlap(memA, memB) {
		return false
	}
	if a.Gapped() == nil || b.Gapped() != nil && a.Count/a.Run < b.Count/b.Run {
		memA, memB, a, b = memB, memA, b, a // so that b has the fewer runs
	}
	if a.Gapped() == nil {
		return true
	}
	run, count := len(memB)/elemSize, len(memB)/elemSize
	if b.Gapped() != nil {
		run, count = b.Run, b.Count
	}
	shift := (int(Address(memB)) - int(Address(memA))) / elemSize
	if b.Gapped() != nil && a.Key == b.Key && len(a.Repeats) == 1 { // columns of one array need no search
		stride := a.Repeats[0].Stride
		if at := (shift%stride + stride) % stride; at >= a.Run && at+b.Run <= stride {
			return false
		}
	}
	for i := 0; i < count; i += run {
		if at := shift + b.Index(i); a.Before(max(at+run, 0)) > a.Before(max(at, 0)) {
			return true
		}
	}
	return false
}

// Parts cuts v into views of at most n elements.
func (v *View) Parts(n int) []*View {
	if v.Count <= n {
		return []*View{v}
	}
	repeats := append([]Repeat{{v.Run, 1}}, v.Repeats...)
	outer := &repeats[len(repeats)-1]
	whole, half := outer.Count, outer.Count/2
	outer.Count = half
	first := newView(v.Offset, 0, repeats)
	outer.Count = whole - half
	return append(first.Parts(n), newView(v.Offset+half*outer.Stride, 0, repeats).Parts(n)...)
}
