package file

import (
	"cmp"
	"errors"
	"io"
	"slices"

	"github.com/weft-hpc/weft/internal/device"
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
	Shared     bool // it goes to the shared pointer, and has no Offset
	Layout     *layout.Layout
	Buf        []byte
	View       *layout.View // of Buf
	Offset     int          // in elements of the file's view
	Err        error        // what is wrong with the arguments

	start   int   // in bytes of the file's view
	wanted  int   // elements, before View was emptied
	apart   bool  // it is collective, but each rank moves its own data
	alone   bool  // nor do the ranks agree on its result
	refusal error // why this rank takes part with nothing
}

func (a *Access) need() libmpi.Mode {
	if a.Write {
		return libmpi.Write
	}
	return libmpi.Read
}

func (a *Access) bytes() int { return a.View.Count * a.Layout.Size }

// check checks what does not depend on the file.
func (a *Access) check() error {
	if a.Err != nil {
		return a.Err
	}
	if _, err := a.View.Of(a.Buf, a.Layout.Size); err != nil {
		return err
	}
	if err := device.Refuse(a.Buf, "a file"); err != nil {
		return err
	}
	if !a.Write {
		if err := a.View.Writable(); err != nil {
			return err
		}
	}
	a.View = cmp.Or(a.View, layout.Whole(len(a.Buf)/a.Layout.Size))
	if a.wanted = a.View.Count; a.Offset < 0 {
		return a.outside()
	}
	return nil
}

func (a *Access) outside() error {
	return fault.Invalid("%d elements at offset %d are outside the file's view", a.wanted, a.Offset)
}

// place sets a.start from a.Offset.
func (a *Access) place(v *view) error {
	if a.Offset <= v.visible(layout.MaxBytes)/a.Layout.Size-a.wanted {
		a.start = a.Offset * a.Layout.Size
		return nil
	}
	return a.empty()
}

// empty makes an access that lies beyond the view move nothing, since the other ranks may be waiting for this one.
func (a *Access) empty() error {
	if a.View = layout.Whole(0); a.Write && a.wanted > 0 {
		return a.outside()
	}
	return nil
}

// result turns the bytes that have been moved into elements. A short read gives io.EOF.
func (a *Access) result(moved int, err error) (int, error) {
	count := 0
	if moved > 0 {
		count = moved / a.Layout.Size
	}
	if err == nil && count < a.wanted {
		err = io.EOF
	}
	return count, err
}

// Access carries out a, and returns the number of elements that it moved.
func (f *File) Access(op string, a Access) (int, error) {
	moved := 0
	err := f.do(op, a.All, a.need(), func() (err error) {
		if err := a.check(); err != nil {
			return err
		}
		if a.All && f.atomic && !f.agrees() && libmpi.IsOpenMPI() {
			return fault.New(errors.ErrUnsupported, "unless every rank is known to run Weft, Open MPI has no atomic collective access")
		}
		if a.Shared {
			moved, err = f.shared(op, &a)
			return err
		}
		if err := a.place(&f.view); err != nil {
			return err
		}
		if !a.All {
			moved, err = f.transfer(&a)
			return err
		}
		return f.together(op, 0, func() (err error) {
			moved, err = f.transfer(&a)
			return err
		})
	})
	return a.result(moved, err)
}

// transfer carries out an access that has been placed, and returns the number of bytes that it has moved.
func (f *File) transfer(a *Access) (moved int, err error) {
	a.apart = a.apart || f.atomic && f.comm != nil
	if err := f.takeTurn(a); err != nil {
		a.refusal, a.View = err, layout.Whole(0)
	}
	if a.Write {
		moved, err = f.write(a)
	} else {
		moved, err = f.read(a)
	}
	f.disk.endTurn()
	if err = cmp.Or(a.refusal, err); a.Write && a.All && f.comm != nil && !a.alone {
		// One rank writes for others, so any rank's failure may have lost this one's data.
		err = f.agreeOnWrite(err)
	}
	if err != nil && a.Write && a.All {
		moved = 0
	}
	if err == nil && a.Write && moved > 0 {
		f.disk.end = max(f.disk.end, f.view.locate(a.start+moved-1)+1)
	}
	return moved, err
}

// form returns the call of the library's that a begins with.
func (a *Access) form() libmpi.FileForm {
	switch together := a.All && !a.apart; {
	case a.Shared && together:
		return libmpi.AtOrdered
	case a.Shared:
		return libmpi.AtShared
	case together:
		return libmpi.AtAll
	}
	return libmpi.At
}

// read returns the number of bytes that it has read. Because of libmpi.OverstatesReads, it goes by the file's length.
func (f *File) read(a *Access) (int, error) {
	moved, err := f.move(a)
	if err != nil {
		return moved, err
	}
	length, err := libmpi.FileSize(f.handle)
	return max(min(moved, f.view.visible(length)-a.start), 0), err
}

// write returns the number of bytes that it has written.
func (f *File) write(a *Access) (int, error) {
	start, n := a.start, a.bytes()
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
	return moved, cmp.Or(refusal, err)
}

// lengthen works around libmpi.JunkInHoles, by writing the last byte of a before the rest. end is where a ends in the
// view. Of the ranks in a collective write, only the one that reaches furthest does so, if they can tell.
func (f *File) lengthen(a *Access, end int) error {
	if !libmpi.Has(libmpi.JunkInHoles) || a.Shared {
		return nil
	}
	type reach struct {
		end    int
		gapped bool
	}
	var mine reach
	if a.View.Count > 0 {
		// A collective write has gaps between the ranks' pieces.
		mine = reach{f.view.locate(end-1) + 1, a.form() == libmpi.AtAll || f.view.tile != nil || a.View.Gapped() != nil}
	}
	all, err := []reach{mine}, error(nil)
	if a.form() == libmpi.AtAll && f.comm != nil {
		all, err = p2p.Allgather(f.comm, mine)
	}
	if err != nil || mine.end <= f.disk.end || !slices.ContainsFunc(all, func(r reach) bool { return r.gapped }) ||
		slices.ContainsFunc(all, func(r reach) bool { return r.end > mine.end }) {
		return err
	}
	mem, _ := a.View.Of(a.Buf, a.Layout.Size) // it has been checked
	// If this fails, so does the write itself.
	_, _, _ = libmpi.FileAccess(f.handle, true, libmpi.At, end-1, libmpi.BufferOf(mem[(a.View.Index(a.View.Count-1)+1)*a.Layout.Size-1:][:1], layout.Opaque))
	return nil
}

// move returns the number of bytes that the library reports.
func (f *File) move(a *Access) (moved int, err error) {
	size, form := a.Layout.Size, a.form()
	for _, part := range a.View.Parts(max(step/size, 1)) {
		mem, _ := part.Of(a.Buf, size) // the whole has been checked
		b, shape, err := libmpi.Shaped(mem, layout.Opaque, size, part)
		if err != nil {
			return moved, err
		}
		n, errno, err := libmpi.FileAccess(f.handle, a.Write, form, a.start+moved, b)
		form = libmpi.At // ranks have different numbers of parts, so only the first is collective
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
