package file

import (
	"fmt"
	"hash/fnv"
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

// hash returns a number that differs between views that do.
func (v *view) hash() int {
	h := fnv.New64a()
	if _, _ = fmt.Fprintln(h, v.start); v.tile != nil { // a hash takes every write
		_, _ = fmt.Fprintln(h, v.elemSize, v.tile.Count, v.tile.Run, v.tile.Extent, v.tile.Key)
	}
	return int(h.Sum64())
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
				run := v.tile.Run * v.elemSize
				length = min(length, run-at%run)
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
