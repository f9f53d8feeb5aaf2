package file

import (
	"errors"
	"io"
	"slices"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/p2p"
)

// The library keeps the shared pointer. Where the ranks can agree, Weft has it do only three things with it: tell it, set
// it, and move data at it for one rank. An ordered access is then a collective one at offsets that Weft works out, with
// the same defences as any other.

// pointer is what Weft knows of the shared pointer. It is the same on all ranks that can agree.
type pointer struct {
	unusable error // why it cannot be used with this view
	rewound  bool  // SetView has taken it away from the end of a file that is being appended to
}

// resetPointer completes a SetView.
func (f *File) resetPointer() error {
	f.pointer = pointer{rewound: f.mode&libmpi.AppendFile != 0}
	start := f.view.start
	if f.view.tile != nil {
		start = -1
	}
	starts, err := f.meet("SetView", start)
	if err == nil && slices.Min(starts) < 0 {
		f.pointer.unusable = fault.New(errors.ErrUnsupported, "the shared pointer needs a view that has no gaps")
	} else if err == nil && slices.Min(starts) != slices.Max(starts) {
		f.pointer.unusable = fault.Invalid("the shared pointer needs the same view on all ranks")
	}
	return err
}

// Position returns the shared pointer.
func (f *File) Position() (at int, err error) {
	err = f.do("File.SharedOffset", false, 0, func() (err error) {
		if err = f.pointer.unusable; err == nil {
			at, err = libmpi.FilePosition(f.handle)
		}
		return err
	})
	return at, err
}

// Seek moves the shared pointer, together with the other ranks.
func (f *File) Seek(offset, whence int) (at int, err error) {
	const op, whences = "File.SeekShared", io.SeekEnd + 1
	err = f.do(op, true, 0, func() error {
		if whence < 0 || whence >= whences || offset < -layout.MaxBytes || offset > layout.MaxBytes {
			return fault.Invalid("the offset is %d, and whence is %d", offset, whence)
		}
		return f.together(op, offset*whences+whence, func() (err error) {
			if err = f.pointer.unusable; err == nil {
				at, err = f.seek(offset, whence)
			}
			f.pointer.rewound = f.pointer.rewound && err != nil
			return err
		})
	})
	return at, err
}

// seek is Seek once the ranks have met.
func (f *File) seek(offset, whence int) (int, error) {
	base, err := f.base(whence)
	if err != nil {
		return 0, err
	}
	at := base + offset
	if at < 0 || at > f.view.visible(layout.MaxBytes) {
		return 0, fault.Invalid("the offset %d is outside the file's view", at)
	}
	if f.agrees() {
		return at, f.agree(libmpi.FileSeek(f.handle, at, io.SeekStart))
	}
	if err := libmpi.FileSeek(f.handle, offset, whence); err != nil || whence == io.SeekStart {
		return at, err
	}
	return libmpi.FilePosition(f.handle)
}

// base returns the place from which a seek counts. Where the ranks can agree, it is the same on all.
func (f *File) base(whence int) (at int, err error) {
	switch {
	case whence == io.SeekStart:
		return 0, nil
	case whence == io.SeekEnd: // a client of a network file system may know of only its own writes
		at, err = libmpi.FileSize(f.handle)
		at = f.view.visible(at)
	case f.rank == 0 || f.comm == nil:
		at, err = libmpi.FilePosition(f.handle)
	}
	if err = f.agree(err); err != nil || f.comm == nil {
		return at, err
	}
	all, err := p2p.Allgather(f.comm, at)
	return slices.Max(all), err
}

// shared carries out an access at the shared pointer, and returns the number of bytes that it has moved.
func (f *File) shared(op string, a *Access) (moved int, err error) {
	switch {
	case f.pointer.unusable != nil:
		return 0, f.pointer.unusable
	case f.pointer.rewound && a.Write:
		return 0, fault.Invalid("the file was opened with O_APPEND, but SetView has put the shared pointer at the start; call SeekShared first")
	case a.All && f.agrees():
		return f.ordered(op, a)
	case a.bytes() > step:
		return 0, fault.Invalid("the access has %d bytes, and one at the shared pointer may have %d", a.bytes(), step)
	}
	// The access goes here or further on, which is enough to tell that a file is full or too long.
	if a.start, err = libmpi.FilePosition(f.handle); err != nil {
		return 0, err
	}
	if a.View.Gapped() == nil {
		return f.transfer(a)
	}
	// The libraries count the bytes of a read truly only if the buffer has no gaps.
	mem, _ := a.View.Of(a.Buf, a.Layout.Size) // it has been checked
	size, view, packed := a.Layout.Size, a.View, make([]byte, a.bytes())
	if a.Buf, a.View = packed, layout.Whole(view.Count); a.Write {
		for p := range layout.Pieces(view, nil, view.Count) {
			copy(packed[p.B*size:], mem[p.A*size:][:p.Len*size])
		}
		return f.transfer(a)
	}
	moved, err = f.transfer(a)
	for p := range layout.Pieces(view, nil, moved/size) {
		copy(mem[p.A*size:], packed[p.B*size:][:p.Len*size])
	}
	return moved, err
}

// ordered is shared for a collective access, where the ranks can agree.
func (f *File) ordered(op string, a *Access) (int, error) {
	lengths, err := f.meet(op, a.bytes())
	if err != nil {
		return 0, err
	}
	before, total := 0, 0
	for rank, n := range lengths {
		if rank == f.rank {
			before = total
		}
		total += n
	}
	library.RLock()
	defer library.RUnlock()
	end, err := f.seek(total, io.SeekCurrent)
	if err != nil {
		return 0, err
	}
	a.Shared, a.start = false, end-total+before
	return f.transfer(a)
}
