package file

import (
	"hash/crc32"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/p2p"
	"github.com/weft-hpc/weft/internal/transport/shm"
)

// This file checks that the ranks open one file, in one way. The libraries do not, and a collective write then puts one
// rank's data into another's file.

// checkSameFlags is collective.
func (f *File) checkSameFlags(flags int) error {
	all, err := f.meet("OpenFile", flags)
	if other := slices.IndexFunc(all, func(theirs int) bool { return theirs != all[0] }); other >= 0 {
		return fault.New(fault.ErrMismatch, "rank 0 passes the flags %#x, and rank %d passes %#x", all[0], other, all[other])
	}
	return err
}

// identity is what a rank finds under its path.
type identity struct {
	host, device, inode uint64 // the last two are 0 if there is no file
	base                uint32 // a hash of the path's last part
}

// checkSameFile is collective. Ranks may reach a file by different paths, hosts may number its inode differently, and each
// may read a copy of its own. So it refuses only files that have different base names, or are to be written on one disk.
func (f *File) checkSameFile(path string) error {
	if f.comm == nil {
		return nil
	}
	var stat syscall.Stat_t
	_ = syscall.Stat(path, &stat) // opening the file reports the error
	all, err := p2p.Allgather(f.comm, identity{shm.HostID(), stat.Dev, stat.Ino, crc32.ChecksumIEEE([]byte(filepath.Base(path)))})
	lastOnDisk := map[[2]uint64]int{}
	for rank, id := range all {
		if id.base != all[0].base && id.inode != all[0].inode {
			return errDifferentFiles(0, rank)
		}
		disk := [2]uint64{id.host, id.device}
		if other, found := lastOnDisk[disk]; found && f.mode&libmpi.Write != 0 && id.inode != all[other].inode {
			return errDifferentFiles(other, rank)
		}
		lastOnDisk[disk] = rank
	}
	return err
}

func errDifferentFiles(one, other int) error {
	return fault.New(fault.ErrMismatch, "ranks %d and %d name different files; a rank opens a file of its own on mpi.Self()", one, other)
}
