package file

import (
	"errors"
	"fmt"
	"math"
	"os"
	"sync"
	"syscall"

	"github.com/weft-hpc/weft/internal/libmpi"
)

// Ranks take turns in a file by locking a byte that no file has. Atomic mode needs that because Open MPI 4.1 ignores it,
// and because one access of Weft's can be several of the library's.

const (
	// turnByte is the byte that is locked.
	turnByte = math.MaxInt64 - 1
	// waitForOwnLock is F_OFD_SETLKW, whose lock belongs to a descriptor and not to the process.
	waitForOwnLock = 38
)

// locking is held by an independent access that may lock a part of a file. If two threads of each of two processes did
// so at once, the kernel could take that for a deadlock, at which ROMIO ends the job.
var locking sync.Mutex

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
	if form := a.form(); form == libmpi.AtAll || form == libmpi.AtOrdered {
		return nil
	}
	d, turn := &f.disk, f.atomic || a.All && a.Write
	if d.locking = turn || a.Shared || a.Write && (f.view.tile != nil || a.View.Gapped() != nil); d.locking {
		locking.Lock()
	}
	if !turn || d.file == nil || d.device || f.ranks == 1 {
		return nil
	}
	err := d.lockTurn(syscall.F_WRLCK)
	if d.turn = err == nil; err != nil && f.atomic { // without locks, the libraries do not write gaps back
		return fmt.Errorf("atomic mode needs a file system that has locks: %w", err)
	}
	return nil
}

func (d *disk) endTurn() {
	if d.turn {
		_ = d.lockTurn(syscall.F_UNLCK) // closing the file releases it too
	}
	if d.locking {
		locking.Unlock()
	}
	d.turn, d.locking = false, false
}

func (d *disk) lockTurn(kind int16) error {
	if libmpi.IsOpenMPI() { // on NFS it locks the whole file, and would wait for a lock that is not its process's
		return lock(d.file, syscall.F_SETLKW, kind, turnByte)
	}
	return lock(d.file, waitForOwnLock, kind, turnByte)
}

// lock locks or unlocks one byte. Its holders wait for no other lock of Weft's, so a deadlock that the kernel finds is none.
func lock(file *os.File, command int, kind int16, at int64) error {
	for {
		err := syscall.FcntlFlock(file.Fd(), command, &syscall.Flock_t{Type: kind, Start: at, Len: 1})
		if !errors.Is(err, syscall.EINTR) && !errors.Is(err, syscall.EDEADLK) {
			return err
		}
	}
}
