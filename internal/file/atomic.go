package file

import (
	"fmt"
	"math"
	"syscall"

	"github.com/weft-hpc/weft/internal/libmpi"
)

// Ranks take turns in a file by locking a byte that no file has. Atomic mode needs that because Open MPI 4.1 ignores it,
// and because one access of Weft's can be several of the library's.

// turnByte is the byte that is locked.
const turnByte = math.MaxInt64 - 1

// SetAtomic turns atomic mode on or off, together with the other ranks.
func (f *File) SetAtomic(on bool) error {
	const op = "File.SetAtomic"
	argument := 0
	if on {
		argument = 1
	}
	return f.do(op, true, 0, func() error {
		return f.together(op, argument, func() error {
			err := f.agree(libmpi.FileSetAtomic(f.handle, on))
			if err == nil {
				f.atomic = on
			}
			return err
		})
	})
}

// takeTurn keeps the other ranks out of the file until endTurn, if a needs that. Outside atomic mode, a collective write
// does whose ranks write apart: to write through gaps, the libraries read what is in them and write that back.
func (f *File) takeTurn(a *Access) error {
	d, form := &f.disk, a.form()
	if d.file == nil || d.device || f.ranks == 1 || form == libmpi.AtAll || form == libmpi.AtOrdered || !f.atomic && (!a.All || !a.Write) {
		return nil
	}
	err := d.lock(syscall.F_WRLCK)
	if d.locked = err == nil; err != nil && f.atomic { // without locks, the libraries do not write gaps back
		return fmt.Errorf("atomic mode needs a file system that has locks: %w", err)
	}
	return nil
}

func (d *disk) endTurn() {
	if d.locked {
		d.locked = false
		_ = d.lock(syscall.F_UNLCK) // closing the file releases it too
	}
}

func (d *disk) lock(kind int16) error {
	return uninterrupted(func() error {
		return syscall.FcntlFlock(d.file.Fd(), syscall.F_SETLKW, &syscall.Flock_t{Type: kind, Start: turnByte, Len: 1})
	})
}
