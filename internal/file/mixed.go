package file

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/handle"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
)

// In a mixed job the shared pointer is the library's, which ranks in other languages can share. It is refused where it
// would lose data or end the job.

// maxPointerBase is the longest last part of a name to which ROMIO can add what makes the name of its hidden file.
const maxPointerBase = 230

// checkPointer returns why the shared pointer cannot be used.
func (f *File) checkPointer() error {
	switch {
	case f.agrees():
		return f.pointer.unusable
	case f.view.tile != nil:
		return fault.New(errors.ErrUnsupported, "unless every rank is known to run Weft, the shared pointer needs a view that has no gaps")
	case f.namesake.Load():
		return fault.New(errors.ErrUnsupported, "unless every rank is known to run Weft, Open MPI has one shared pointer for "+
			"the files whose names end alike, and another of them has been open; give each its own communicator")
	}
	return checkPointerName(f.name)
}

func checkPointerName(name string) error {
	if len(filepath.Base(name)) > maxPointerBase {
		return fault.Invalid("unless every rank is known to run Weft, the shared pointer takes %d bytes after a name's last slash", maxPointerBase)
	}
	return nil
}

// findNamesakes marks the files to which Open MPI has given the same shared pointer as to f.
func (f *File) findNamesakes() {
	if f.agrees() || !libmpi.IsOpenMPI() {
		return
	}
	for _, other := range handle.All[File]() {
		if other.parent == f.parent && filepath.Base(other.name) == filepath.Base(f.name) {
			other.namesake.Store(true)
			f.namesake.Store(true)
		}
	}
}

func (f *File) libraryPosition() (int, error) {
	locking.Lock()
	defer locking.Unlock()
	return libmpi.FilePosition(f.handle)
}

// librarySeek moves the library's pointer to what this rank has found to be at.
func (f *File) librarySeek(at, offset, whence int) (int, error) {
	if whence == io.SeekEnd && libmpi.IsOpenMPI() { // which would count from the start of the file, and not of the view
		offset, whence = at, io.SeekStart
	}
	if err := libmpi.FileSeek(f.handle, offset, whence); err != nil || whence == io.SeekStart {
		return offset, err
	}
	return f.libraryPosition()
}

// libraryShared carries out an access at the library's pointer, and returns the number of bytes that it has moved.
func (f *File) libraryShared(a *Access) (moved int, err error) {
	if a.bytes() > step { // two calls would not lie side by side
		return 0, fault.Invalid("the access has %d bytes; unless every rank is known to run Weft, one at the shared pointer may have %d", a.bytes(), step)
	}
	// The access goes here or further on, which is enough to tell that a file is full or too long.
	if a.start, err = f.libraryPosition(); err != nil {
		return 0, err
	}
	if moved, err = f.transferPacked(a); err != nil || a.Write || !a.All || moved == 0 {
		return moved, err
	}
	// A collective read may count as whole, and only the library knows where this rank's part begins.
	end, err := f.libraryPosition()
	length, failure := libmpi.FileSize(f.handle)
	if err = cmp.Or(err, failure); err == nil && end > f.view.visible(length) {
		return 0, fmt.Errorf("%w: the file ends within the ranks' parts, and the library does not tell in which", io.ErrUnexpectedEOF)
	}
	return moved, err
}

// transferPacked is transfer through a buffer that has no gaps, since only then do the libraries count a read truly.
func (f *File) transferPacked(a *Access) (moved int, err error) {
	if a.View.Gapped() == nil {
		return f.transfer(a)
	}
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
