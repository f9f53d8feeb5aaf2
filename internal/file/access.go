package file

import (
	"cmp"
	"io"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/native"
)

// step is the most bytes that go into one call. The libraries keep lengths in ints, and Linux moves under
// 2 GiB at a time.
const step = 1 << 30

// Access is a read or a write.
type Access struct {
	Write, All bool // All makes it collective
	Layout     *layout.Layout
	Buf        []byte
	View       *layout.View // of Buf
	Offset     int          // in elements of the file's view
	Err        error        // what is wrong with the arguments
}

// Access carries out a, and returns the number of elements that it moved. A short read gives io.EOF.
func (f *File) Access(op string, a Access) (count int, err error) {
	need, wanted := native.Read, 0
	if a.Write {
		need = native.Write
	}
	err = f.do(op, a.All, need, func() error {
		if a.Err != nil {
			return a.Err
		}
		size := a.Layout.Size
		if _, err := a.View.Of(a.Buf, size); err != nil {
			return err
		}
		a.View = cmp.Or(a.View, layout.Whole(len(a.Buf)/size))
		if wanted = a.View.Count; a.Offset < 0 || a.Offset > f.view.visible(layout.MaxBytes)/size-wanted {
			if a.Offset < 0 || a.Write && wanted > 0 {
				return fault.Invalid("%d elements at offset %d are outside the file's view", wanted, a.Offset)
			}
			a.View, a.Offset = layout.Whole(0), 0 // the other ranks may be waiting for this one
		}
		moved, err := f.move(&a)
		count = moved / size
		return err
	})
	if err == nil && count < wanted {
		err = io.EOF
	}
	return count, err
}

// move returns the number of bytes that it moved.
func (f *File) move(a *Access) (moved int, err error) {
	size, start := a.Layout.Size, a.Offset*a.Layout.Size
	for i, part := range a.View.Parts(max(step/size, 1)) {
		mem, _ := part.Of(a.Buf, size) // the whole has been checked
		b, shape, err := native.Shaped(mem, layout.Opaque, size, part)
		if err != nil {
			return moved, err
		}
		// Ranks have different numbers of parts, so only the first is collective.
		n, err := native.FileAccess(f.handle, a.Write, a.All && i == 0, start+moved, b)
		if shape.Release(); err != nil {
			return moved, err
		}
		if b.Size > 0 { // or else the library may not have set n
			moved += min(n, b.Size)
		}
		if n < b.Size {
			break
		}
	}
	if a.Write {
		if moved < a.View.Count*size {
			err = io.ErrShortWrite
		}
		return moved, err
	}
	// Libraries report a collective or strided read as whole, even past the end of the file.
	length, err := native.FileSize(f.handle)
	return max(min(moved, f.view.visible(length)-start), 0), err
}
