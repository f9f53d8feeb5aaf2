package mpi

import (
	"github.com/weft-hpc/weft/internal/file"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/opaque"
	"github.com/weft-hpc/weft/internal/trace"
)

// File is a file that the ranks of a communicator have opened together, through MPI-IO. It is an [io.ReaderAt]
// and an [io.WriterAt]. Data is stored as it is in memory.
//
// Goroutines may share a File, and take turns in it; two collective calls at once are an error, as on a [Comm].
// MPICH lets one call into all of its files at a time, so make collective calls on different files in one order.
// Every call holds an OS thread. One rank is sure to see another's writes after Sync, a barrier and Sync again,
// or once the file has been closed and opened.
type File struct{ inner file.File }

func (f *File) core() *file.File { return opaque.Cast[file.File](f) }

// OpenFile opens a file. It is collective over c, whose ranks must pass the same file and flags: one of
// os.O_RDONLY, os.O_WRONLY and os.O_RDWR, with any of os.O_CREATE, os.O_EXCL and os.O_TRUNC. hints, such as
// "striping_factor", may be nil. Errors match [io/fs.ErrNotExist] and its like.
//
// The name is any that [os.OpenFile] takes, or one with a prefix of ROMIO's, such as "lustre:". If some ranks cannot open
// the file, all get an error that names one of them. In a mixed job (see [Init]) the library may hang then.
func OpenFile(c *Comm, name string, flags int, hints map[string]string) (*File, error) {
	f, err := file.Open(c.core(), name, flags, hints)
	if trace.On() && err == nil {
		c.core().TraceGroup(f, "file")
	}
	return opaque.Cast[File](f), err
}

// SetView makes the file look, to this rank, like only the elements that v picks: in an array of T that starts
// disp bytes into the file, and then in each array that follows it. With a [Subarray], those are the rank's
// box in each of a series of snapshots. A [Strided] repeats after count strides, and the zero [View] shows
// everything from disp on. It is collective.
func SetView[T any](f *File, disp int64, v View) error {
	if trace.On() {
		defer trace.Enter().LeaveCollective(trace.GroupOf(f.core()).Next(0))
	}
	l, err := layout.Of[T]()
	return f.core().SetView(l, err, int(disp), v.core())
}

func access[T any](f *File, op string, a file.Access, buf []T, v View, offset int64) (int, error) {
	a.Buf, a.View, a.Offset = layout.Bytes(buf), v.core(), int(offset)
	a.Layout, a.Err = layout.Of[T]()
	if trace.On() {
		return f.core().TracedAccess(op, a)
	}
	return f.core().Access(op, a)
}

// ReadAt reads the elements that v picks in buf, or all of them for the zero [View], and returns their number.
// The offset counts elements of T in the file's view. If the file ends first, the error is [io.EOF], and the
// rest of those elements are undefined.
func ReadAt[T any](f *File, buf []T, v View, offset int64) (int, error) {
	return access(f, "ReadAt", file.Access{}, buf, v, offset)
}

// WriteAt writes elements as [ReadAt] reads them. If the disk is full or a limit is reached, the error matches
// syscall.ENOSPC, EDQUOT or EFBIG. A network file system may put it off until [File.Sync] or [File.Close].
func WriteAt[T any](f *File, buf []T, v View, offset int64) (int, error) {
	return access(f, "WriteAt", file.Access{Write: true}, buf, v, offset)
}

// ReadAtAll is a collective [ReadAt], in which the library can merge the ranks' pieces into long reads.
func ReadAtAll[T any](f *File, buf []T, v View, offset int64) (int, error) {
	return access(f, "ReadAtAll", file.Access{All: true}, buf, v, offset)
}

// WriteAtAll is a collective [WriteAt]. One rank may write the data of others, so if any fails, all get an error and a
// count of 0. In a mixed job (see [Init]) only the ranks that have seen the failure do.
func WriteAtAll[T any](f *File, buf []T, v View, offset int64) (int, error) {
	return access(f, "WriteAtAll", file.Access{Write: true, All: true}, buf, v, offset)
}

// ReadAt is [ReadAt] for bytes.
func (f *File) ReadAt(p []byte, offset int64) (int, error) { return ReadAt(f, p, View{}, offset) }

// WriteAt is [WriteAt] for bytes.
func (f *File) WriteAt(p []byte, offset int64) (int, error) { return WriteAt(f, p, View{}, offset) }

// Size returns the length of the whole file, in bytes.
func (f *File) Size() (int64, error) {
	if trace.On() {
		defer trace.Enter().Leave()
	}
	size, err := f.core().Size()
	return int64(size), err
}

// Truncate sets the length of the whole file. It is collective.
func (f *File) Truncate(size int64) error {
	if trace.On() {
		defer trace.Enter().LeaveCollective(trace.GroupOf(f.core()).Next(0))
	}
	return f.core().Truncate(int(size))
}

// Sync writes the file out to its storage. It is collective.
func (f *File) Sync() error {
	if trace.On() {
		defer trace.Enter().LeaveCollective(trace.GroupOf(f.core()).Next(0))
	}
	return f.core().Sync()
}

// Info returns the hints that the library goes by.
func (f *File) Info() (map[string]string, error) { return f.core().Info() }

// Close closes the file. It is collective, so do not defer it: a rank that is failing would wait for ranks
// that may never close. [Finalize] closes what is left.
func (f *File) Close() error {
	if trace.On() {
		defer trace.Forget(f.core())
		defer trace.Enter().LeaveCollective(trace.GroupOf(f.core()).Next(0))
	}
	return f.core().Close()
}
