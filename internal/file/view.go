package file

import (
	"iter"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
)

// view is the part of a file that this rank sees. The zero value is all of it.
type view struct {
	start    int          // in bytes
	tile     *layout.View // repeats from there on; nil if that is every byte
	elemSize int
}

// SetView makes the file look like the elements that v picks, in arrays that lie end to end from disp on.
func (f *File) SetView(l *layout.Layout, cause error, disp int, v *layout.View) error {
	return f.do("SetView", true, 0, func() (err error) {
		switch {
		case cause != nil:
			return cause
		case v != nil && v.Err != nil:
			return v.Err
		case !v.Ascending():
			return fault.Invalid("the elements of a file's view must be in ascending order, and none may come twice")
		case disp < 0 || disp > layout.MaxBytes:
			return fault.Invalid("the displacement is %d", disp)
		case v != nil && max(v.Offset, v.Extent) > layout.MaxBytes/l.Size:
			return fault.Invalid("the view reaches too far")
		}
		next := view{start: disp, elemSize: l.Size}
		var shape *libmpi.Shape
		if v != nil {
			if next.start += v.Offset * l.Size; v.Count != v.Extent || v.Count == 0 {
				next.tile = v
			}
		}
		if next.tile != nil && v.Count > 0 {
			if shape, err = libmpi.NewShape(layout.Opaque, l.Size, v, v.Extent); err != nil {
				return err
			}
			defer shape.Release()
		}
		return f.together("SetView", 0, func() error {
			if err := libmpi.FileSetView(f.handle, next.start, shape); err != nil {
				return err
			}
			f.view = next
			return f.resetPointer()
		})
	})
}

// hashed is about how many of a view's elements go into its hash.
const hashed = 1 << 12

// hash returns a number that is the same for views that are, and seldom for others.
func (v *view) hash() int {
	hash := 0
	add := func(numbers ...int) {
		for _, n := range numbers {
			hash = (hash ^ n) * 0x100000001b3 // as in FNV
		}
	}
	add(v.start)
	if t := v.tile; t != nil {
		add(v.elemSize, t.Count, t.Extent)
		for i := 0; i < t.Count; i += 1 + t.Count/hashed {
			add(t.Index(i))
		}
	}
	return hash
}

// visible returns how many bytes the view shows of a file of the given size.
func (v *view) visible(size int) int {
	size = max(size-v.start, 0)
	if v.tile == nil {
		return size
	}
	if v.tile.Count == 0 {
		return 0
	}
	elements := size / v.elemSize
	return (elements/v.tile.Extent*v.tile.Count + v.tile.Before(elements%v.tile.Extent)) * v.elemSize
}

// locate returns where a byte of the view lies in the file.
func (v *view) locate(at int) int {
	if v.tile == nil {
		return v.start + at
	}
	i := at / v.elemSize
	return v.start + (i/v.tile.Count*v.tile.Extent+v.tile.Index(i%v.tile.Count))*v.elemSize + at%v.elemSize
}

// extents yields the start and the end of each part of the file that n bytes of the view cover. Parts that are no more
// than gap apart count as one.
func (v *view) extents(start, n, gap int) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		from := v.locate(start)
		to := from
		for at, end := start, start+n; at < end; {
			length := end - at
			if v.tile != nil {
				_, run := v.tile.Stretch(at / v.elemSize % v.tile.Count)
				length = min(length, run*v.elemSize-at%v.elemSize)
			}
			next := v.locate(at)
			if next-to > gap {
				if !yield(from, to) {
					return
				}
				from = next
			}
			to, at = next+length, at+length
		}
		yield(from, to)
	}
}
