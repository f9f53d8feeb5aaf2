package file

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"syscall"
	"time"

	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/p2p"
)

// This file works around libmpi.HidesFailedWrites. When a write fails, Open MPI may report it as whole, and ROMIO may
// keep a lock or leave other ranks waiting. There are three defences.
//
//  1. Where the file system is nearly full, a write allocates its space first, so that the library never meets the
//     failure. That would slow a parallel file system, and so it is not done where there is room.
//  2. The errno that the library's call leaves behind shows a failure that it has not reported, as when a quota is reached.
//  3. Sync and Close compare the file's length with the end of what was written.

const (
	// margin is the free space, beyond what the ranks may be writing, below which a file system counts as nearly full.
	margin = 4 << 30
	// keepSize is FALLOC_FL_KEEP_SIZE.
	keepSize = 1
)

// disk is this rank's own descriptor of a file that is open for writing. Without one, only the second defence is left.
type disk struct {
	file   *os.File
	device bool // it is not a regular file
	ranks  int
	room   int       // the bytes that may be written before the free space is looked at again
	looked time.Time // when it last was
	end    int       // of what this rank has written

	locking, turn bool // what takeTurn has taken
}

func (d *disk) open(path string, ranks int) {
	if file, err := os.OpenFile(path, os.O_WRONLY|syscall.O_NONBLOCK, 0); err == nil {
		info, err := file.Stat()
		*d = disk{file: file, device: err != nil || !info.Mode().IsRegular(), ranks: ranks}
	}
}

func (d *disk) fd() int { return int(d.file.Fd()) }

// close may bring the first news of a failed write, on a file system such as NFS.
func (d *disk) close() error {
	file := d.file
	if d.file = nil; file == nil {
		return nil
	}
	return errors.Unwrap(file.Close()) // the caller names the file
}

// losesData returns errno if it means that data has not been written, and otherwise nil.
func losesData(errno error) error {
	for _, cause := range [...]error{syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG, syscall.EIO} {
		if errors.Is(errno, cause) {
			return cause
		}
	}
	return nil
}

// checkSizeLimit checks a file's length against ulimit -f.
func checkSizeLimit(size int) error {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit) == nil && uint64(size) > limit.Cur {
		return fmt.Errorf("%w: it would have %d bytes, and ulimit -f allows %d", syscall.EFBIG, size, limit.Cur)
	}
	return nil
}

// makeRoom returns why n bytes cannot be written from a place in the view on, if it can tell.
func (d *disk) makeRoom(v *view, start, n int) error {
	switch {
	case d.file == nil || n == 0:
		return nil
	case d.device:
		_, err := syscall.Pwrite(d.fd(), nil, 0)
		return losesData(err)
	}
	if err := checkSizeLimit(v.locate(start+n-1) + 1); err != nil || d.hasRoom(n) {
		return err
	}
	return d.allocate(v, start, n)
}

// hasRoom reports whether the file system is far from full, even if every rank writes as many bytes.
func (d *disk) hasRoom(n int) bool {
	n = min(n, math.MaxInt/2/d.ranks) * d.ranks
	if d.room < n || time.Since(d.looked) > time.Second {
		var system syscall.Statfs_t
		_ = syscall.Fstatfs(d.fd(), &system) // with no answer, it counts as full
		d.room, d.looked = int(system.Bavail)*int(system.Bsize)-margin, time.Now()
	}
	d.room -= n
	return d.room >= 0
}

// allocate allocates the space for n bytes of the view, where the file system can.
func (d *disk) allocate(v *view, start, n int) error {
	for from, to := range v.extents(start, n, os.Getpagesize()) {
		if err := d.fallocate(keepSize, from, to); err != nil {
			return losesData(err)
		}
	}
	return nil
}

func (d *disk) fallocate(mode uint32, from, to int) error {
	for {
		if err := syscall.Fallocate(d.fd(), mode, int64(from), int64(to-from)); !errors.Is(err, syscall.EINTR) {
			return err
		}
	}
}

// failed cleans up after a write that the library has not finished, and returns the cause, if it can find one.
func (d *disk) failed(v *view, start, n int) error {
	if d.file == nil || d.device {
		return nil
	}
	// Locks belong to the process, so this releases the one that ROMIO has kept.
	_ = syscall.FcntlFlock(d.file.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_UNLCK}) // it may have none
	d.room = 0
	return d.allocate(v, start, n)
}

// verify completes a Sync or a Close, for which the library has returned err.
func (f *File) verify(err error, closing bool) error {
	if f.mode&libmpi.Write == 0 {
		return err
	}
	// A client of a network file system may know of only its own writes, so the greatest length counts.
	type lengths struct{ written, found int }
	d, mine := &f.disk, lengths{f.disk.end, math.MaxInt}
	if d.file != nil && !d.device {
		if err != nil {
			err = cmp.Or(losesData(d.file.Sync()), err)
		}
		if info, err := d.file.Stat(); err == nil && f.agrees() {
			mine.found = int(info.Size())
		}
	}
	all := []lengths{mine}
	if f.comm != nil {
		var failure error
		all, failure = p2p.Allgather(f.comm, mine)
		err = cmp.Or(err, failure)
	}
	for _, theirs := range all {
		mine.found = max(mine.found, theirs.found)
	}
	if d.end = 0; mine.found < mine.written {
		cause := cmp.Or(d.failed(&view{}, mine.found, mine.written-mine.found), io.ErrShortWrite)
		err = cmp.Or(err, fmt.Errorf("%w: the file has %d bytes, and was written up to %d", cause, mine.found, mine.written))
	}
	if err = cmp.Or(err, f.unseenFailure()); closing {
		err = cmp.Or(err, d.close())
	}
	return f.agreeOnWrite(err)
}

// agreeOnWrite is agree that prefers an error which says why data was lost. Only the rank that wrote it may know.
func (f *File) agreeOnWrite(own error) error {
	err := f.agree(own)
	if err == nil {
		return nil
	}
	if losesData(own) == nil {
		own = nil
	}
	return cmp.Or(f.agree(own), err)
}

// explain puts the cause of a loss in front of what the library has said of it, if anything.
func explain(cause, reported error) error {
	if reported == nil {
		return cause
	}
	return fmt.Errorf("%w (%w)", cause, reported)
}
