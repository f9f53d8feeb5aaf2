package file

import (
	"cmp"
	"errors"
	"io"
	"slices"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/p2p"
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
	need, wanted := libmpi.Read, 0
	if a.Write {
		need = libmpi.Write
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
		move := f.read
		if a.Write {
			move = f.write
		}
		moved, err := move(&a)
		count = moved / size
		return err
	})
	if err == nil && count < wanted {
		err = io.EOF
	}
	return count, err
}

// read returns the number of bytes that it has read. Because of libmpi.OverstatesReads, it goes by the file's length.
func (f *File) read(a *Access) (int, error) {
	moved, err := f.move(a)
	if err != nil {
		return moved, err
	}
	length, err := libmpi.FileSize(f.handle)
	return max(min(moved, f.view.visible(length)-a.Offset*a.Layout.Size), 0), err
}

// write returns the number of bytes that it has written.
func (f *File) write(a *Access) (int, error) {
	start, n := a.Offset*a.Layout.Size, a.View.Count*a.Layout.Size
	refusal := f.disk.makeRoom(&f.view, start, n)
	if refusal != nil {
		a.View, n = layout.Whole(0), 0 // the other ranks may be waiting for this one
	}
	refusal = cmp.Or(refusal, f.lengthen(a, start+n))
	moved, err := f.move(a)
	if err == nil && moved < n {
		err = io.ErrShortWrite
	}
	if err != nil {
		if cause := f.disk.failed(&f.view, start, n); cause != nil && losesData(err) == nil {
			err = explain(cause, err)
		}
	}
	if err = cmp.Or(refusal, err); a.All {
		// One rank writes for others, so any rank's failure may have lost this one's data.
		if err = f.agreeOnWrite(err); err != nil {
			moved = 0
		}
	}
	if err == nil && n > 0 {
		f.disk.end = max(f.disk.end, f.view.locate(start+n-1)+1)
	}
	return moved, err
}

// lengthen works around libmpi.JunkInHoles, by writing the last byte of a before the rest. end is where a ends in the
// view. Of the ranks in a collective write, only the one that reaches furthest does so, if they can tell.
func (f *File) lengthen(a *Access, end int) error {
	if !libmpi.Has(libmpi.JunkInHoles) {
		return nil
	}
	type reach struct {
		end    int
		gapped bool
	}
	var mine reach
	if a.View.Count > 0 {
		mine = reach{f.view.locate(end-1) + 1, f.view.tile != nil || a.View.Gapped() != nil}
	}
	all, err := []reach{mine}, error(nil)
	if a.All && f.comm != nil {
		all, err = p2p.Allgather(f.comm, mine)
	}
	if err != nil || mine.end <= f.disk.end || !slices.ContainsFunc(all, func(r reach) bool { return r.gapped }) ||
		slices.ContainsFunc(all, func(r reach) bool { return r.end > mine.end }) {
		return err
	}
	mem, _ := a.View.Of(a.Buf, a.Layout.Size) // it has been checked
	// If this fails, so does the write itself.
	_, _, _ = libmpi.FileAccess(f.handle, true, false, end-1, libmpi.BufferOf(mem[len(mem)-1:], layout.Opaque))
	return nil
}

// move returns the number of bytes that the library reports.
func (f *File) move(a *Access) (moved int, err error) {
	size, start := a.Layout.Size, a.Offset*a.Layout.Size
	for i, part := range a.View.Parts(max(step/size, 1)) {
		mem, _ := part.Of(a.Buf, size) // the whole has been checked
		b, shape, err := libmpi.Shaped(mem, layout.Opaque, size, part)
		if err != nil {
			return moved, err
		}
		// Ranks have different numbers of parts, so only the first is collective.
		n, errno, err := libmpi.FileAccess(f.handle, a.Write, a.All && i == 0, start+moved, b)
		if cause := losesData(errno); a.Write && cause != nil && !errors.Is(err, cause) {
			err = explain(cause, err)
		}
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
	return moved, nil
}
