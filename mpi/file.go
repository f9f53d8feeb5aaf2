package mpi

import (
	"github.com/weft-hpc/weft/internal/file"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/opaque"
	"github.com/weft-hpc/weft/internal/trace"
)

// File is a file that the ranks of a communicator have opened together, through MPI-IO. It implements [io.ReaderAt],
// [io.WriterAt] and [io.Writer]. Data is stored in the same representation as in memory.
//
// Goroutines may share a File, and their calls on it run one at a time. As on a [Comm], two collective calls at the
// same time are an error. MPICH allows only one call at a time across all files, so all ranks must make their
// collective calls on different files in the same order. A blocking call occupies an OS thread. A collective one first
// waits for the file's pending requests.
//
// A rank is sure to see what another has written in three cases: after [File.Sync], a barrier and a second Sync; after
// the file has been closed and opened again; and in atomic mode (see [File.SetAtomic]).
type File struct{ inner file.File }

func (f *File) core() *file.File { return opaque.Cast[file.File](f) }

// OpenFile opens a file, as MPI_File_open does. It is collective over c, and all ranks must pass the same file and
// flags; differences that Weft can see give [ErrMismatch]. Open a file that is one rank's own on [Self].
//
// flags is one of os.O_RDONLY, os.O_WRONLY and os.O_RDWR, combined with any of os.O_CREATE, os.O_EXCL, os.O_TRUNC and
// os.O_APPEND. os.O_APPEND puts the shared file pointer (see [WriteShared]) at the end of the file, and does not affect
// the calls that take an offset. hints holds MPI-IO hints such as "striping_factor", and may be nil. name is any name
// that [os.OpenFile] accepts, and may start with one of ROMIO's file system prefixes, such as "lustre:".
//
// Errors match those of package io/fs, such as [io/fs.ErrNotExist]. If some ranks cannot open the file, all ranks get
// an error that names one of them. In a mixed job (see [Init]), the library may hang instead.
func OpenFile(c *Comm, name string, flags int, hints map[string]string) (*File, error) {
	f, err := file.Open(c.core(), name, flags, hints)
	if trace.On() && err == nil {
		c.core().TraceGroup(f, "file")
	}
	return opaque.Cast[File](f), err
}

// DeleteFile deletes a file that no rank has open, as MPI_File_delete does. It is not collective, so only one rank
// should call it. The name has the same form as for [OpenFile].
func DeleteFile(name string) error { return file.Delete(name) }

// SetView sets this rank's view of the file, as MPI_File_set_view does. It is collective, and moves the shared file
// pointer to the start of the view.
//
// The view starts disp bytes into the file. From there on, the file is taken as an array of T, and this rank's reads
// and writes see only the elements that v selects. v must select them in ascending order. Its pattern repeats without
// end:
//   - A [Subarray] or [BlockCyclic] view repeats after the whole array. So if the file is a series of snapshots of that
//     array, the rank sees its own part of each.
//   - A [Strided] view repeats after count strides.
//   - An [Indexed] view repeats just after its last element.
//   - The zero [View] shows everything from disp on.
func SetView[T any](f *File, disp int64, v View) error {
	if trace.On() {
		defer trace.Enter().LeaveCollective(trace.GroupOf(f.core()).Next(0))
	}
	l, err := layout.Of[T]()
	return f.core().SetView(l, err, int(disp), v.core())
}

func describeAccess[T any](a *file.Access, buf []T, v View, offset int64) {
	a.Buf, a.View, a.Offset = layout.Bytes(buf), v.core(), int(offset)
	a.Layout, a.Err = layout.Of[T]()
}

func startAccess[T any](f *File, op string, a file.Access, buf []T, v View, offset int64) (*Request, error) {
	describeAccess(&a, buf, v, offset)
	if trace.On() {
		return request(f.core().TracedStart(op, a))
	}
	return request(f.core().Start(op, a))
}

func access[T any](f *File, op string, a file.Access, buf []T, v View, offset int64) (int, error) {
	describeAccess(&a, buf, v, offset)
	if trace.On() {
		return f.core().TracedAccess(op, a)
	}
	return f.core().Access(op, a)
}

// ReadAt reads from the file into buf, as MPI_File_read_at does, and returns the number of elements that it has read.
// It fills the elements of buf that v selects, or all of buf for the zero [View]. offset counts elements of T in the
// file's view (see [SetView]). It is not collective.
//
// If the file ends first, the error is [io.EOF], and the elements that were not read are undefined.
func ReadAt[T any](f *File, buf []T, v View, offset int64) (int, error) {
	return access(f, "ReadAt", file.Access{}, buf, v, offset)
}

// WriteAt writes elements of buf to the file, as MPI_File_write_at does, and returns their number. v and offset mean
// the same as in [ReadAt]. It is not collective.
//
// If the disk is full or a limit has been reached, the error matches syscall.ENOSPC, syscall.EDQUOT or syscall.EFBIG. A
// network file system may not report that until [File.Sync] or [File.Close].
func WriteAt[T any](f *File, buf []T, v View, offset int64) (int, error) {
	return access(f, "WriteAt", file.Access{Write: true}, buf, v, offset)
}

// ReadAtAll is the collective form of [ReadAt], which is MPI_File_read_at_all. The library can merge the ranks' pieces
// into long reads.
func ReadAtAll[T any](f *File, buf []T, v View, offset int64) (int, error) {
	return access(f, "ReadAtAll", file.Access{All: true}, buf, v, offset)
}

// WriteAtAll is the collective form of [WriteAt], which is MPI_File_write_at_all. The library may let one rank write
// the data of others. So if the write fails on any rank, all ranks get an error and a count of 0. In a mixed job (see
// [Init]), only the ranks that have seen the failure get the error.
func WriteAtAll[T any](f *File, buf []T, v View, offset int64) (int, error) {
	return access(f, "WriteAtAll", file.Access{Write: true, All: true}, buf, v, offset)
}

// IreadAt starts a [ReadAt] without waiting for it, as MPI_File_iread_at does. The request owns buf until it has
// completed. Its Status.Count is then the number of elements that were read, and its error is [io.EOF] if the file has
// ended first.
func IreadAt[T any](f *File, buf []T, v View, offset int64) (*Request, error) {
	return startAccess(f, "IreadAt", file.Access{}, buf, v, offset)
}

// IwriteAt starts a [WriteAt] without waiting for it, as MPI_File_iwrite_at does. The request owns buf until it has
// completed. If the write fails and the program has not asked the request for its result, the next [File.Sync] or
// [File.Close] returns the error.
func IwriteAt[T any](f *File, buf []T, v View, offset int64) (*Request, error) {
	return startAccess(f, "IwriteAt", file.Access{Write: true}, buf, v, offset)
}

// IreadAtAll starts a [ReadAtAll] without waiting for it, as MPI_File_iread_at_all does. It is collective, and all
// ranks must use this form. The request behaves as that of [IreadAt] does.
//
// In a mixed job (see [Init]), each rank reads independently. So a rank written in another language must not make a
// collective call to match this one.
func IreadAtAll[T any](f *File, buf []T, v View, offset int64) (*Request, error) {
	return startAccess(f, "IreadAtAll", file.Access{All: true}, buf, v, offset)
}

// IwriteAtAll starts a [WriteAtAll] without waiting for it, as MPI_File_iwrite_at_all does. It is collective, and all
// ranks must use this form. The request behaves as that of [IwriteAt] does. In a mixed job (see [Init]), each rank
// writes independently, with the same consequence as for [IreadAtAll].
func IwriteAtAll[T any](f *File, buf []T, v View, offset int64) (*Request, error) {
	return startAccess(f, "IwriteAtAll", file.Access{Write: true, All: true}, buf, v, offset)
}

// WriteShared writes at the shared file pointer and advances it, as MPI_File_write_shared does. It is not collective.
// Any ranks and goroutines may call it at the same time: the data of each call stays in one piece, and none overwrites
// another. v and the errors are as in [WriteAt].
//
// All ranks must have the same view of the file. They must also be able to create a file in its directory, because the
// pointer is kept in such a file until Close. In a mixed job (see [Init]), the file's view must have no gaps, and one
// call may move at most 1 GiB.
func WriteShared[T any](f *File, buf []T, v View) (int, error) {
	return access(f, "WriteShared", file.Access{Write: true, Shared: true}, buf, v, 0)
}

// ReadShared reads at the shared file pointer and advances it, as MPI_File_read_shared does, so no two calls get the
// same elements. It has the same requirements as [WriteShared]. If the file ends first, the error is [io.EOF], and the
// pointer still advances by the whole length that was asked for.
func ReadShared[T any](f *File, buf []T, v View) (int, error) {
	return access(f, "ReadShared", file.Access{Shared: true}, buf, v, 0)
}

// WriteOrdered is the collective form of [WriteShared], which is MPI_File_write_ordered. It writes the ranks' elements
// one after the other, in rank order. The ranks may write different numbers of elements. Errors are as in [WriteAtAll].
func WriteOrdered[T any](f *File, buf []T, v View) (int, error) {
	return access(f, "WriteOrdered", file.Access{Write: true, All: true, Shared: true}, buf, v, 0)
}

// ReadOrdered is the collective form of [ReadShared], which is MPI_File_read_ordered. The ranks read consecutive parts
// of the file, in rank order. A rank gets [io.EOF] if the file ends before the end of its part. In a mixed job (see
// [Init]), any rank may get [io.ErrUnexpectedEOF] instead if the file ends within the ranks' parts.
func ReadOrdered[T any](f *File, buf []T, v View) (int, error) {
	return access(f, "ReadOrdered", file.Access{All: true, Shared: true}, buf, v, 0)
}

// Write calls [WriteShared] on a slice of bytes. It makes a File an [io.Writer], so the loggers of all ranks can write
// to one file.
func (f *File) Write(p []byte) (int, error) { return WriteShared(f, p, View{}) }

// SeekShared moves the shared file pointer, as MPI_File_seek_shared does, and returns its new position. whence is as in
// [io.Seeker]. The offset and the result count bytes of the file's view. It is collective, and all ranks must pass the
// same arguments.
func (f *File) SeekShared(offset int64, whence int) (int64, error) {
	if trace.On() {
		defer trace.Enter().LeaveCollective(trace.GroupOf(f.core()).Next(0))
	}
	at, err := f.core().Seek(int(offset), whence)
	return int64(at), err
}

// SharedOffset returns the position of the shared file pointer, in bytes of the file's view. It corresponds to
// MPI_File_get_position_shared, and is not collective.
func (f *File) SharedOffset() (int64, error) {
	if trace.On() {
		defer trace.Enter().Leave()
	}
	at, err := f.core().Position()
	return int64(at), err
}

// ReadAt implements [io.ReaderAt]. It calls the function [ReadAt] on a slice of bytes.
func (f *File) ReadAt(p []byte, offset int64) (int, error) { return ReadAt(f, p, View{}, offset) }

// WriteAt implements [io.WriterAt]. It calls the function [WriteAt] on a slice of bytes.
func (f *File) WriteAt(p []byte, offset int64) (int, error) { return WriteAt(f, p, View{}, offset) }

// Size returns the length of the whole file in bytes, whatever the view, as MPI_File_get_size does. It is not
// collective.
func (f *File) Size() (int64, error) {
	if trace.On() {
		defer trace.Enter().Leave()
	}
	size, err := f.core().Size()
	return int64(size), err
}

// Truncate sets the length of the whole file in bytes, as MPI_File_set_size does. It is collective.
func (f *File) Truncate(size int64) error {
	if trace.On() {
		defer trace.Enter().LeaveCollective(trace.GroupOf(f.core()).Next(0))
	}
	return f.core().Truncate(int(size))
}

// Preallocate reserves storage for the first size bytes of the file, as MPI_File_preallocate does. A shorter file is
// extended with zeros. It is collective, and all ranks must pass the same size. Errors are as in [WriteAtAll].
func (f *File) Preallocate(size int64) error {
	if trace.On() {
		defer trace.Enter().LeaveCollective(trace.GroupOf(f.core()).Next(0))
	}
	return f.core().Preallocate(int(size))
}

// SetAtomic turns atomic mode on or off, as MPI_File_set_atomicity does. In that mode, accesses that overlap take
// effect as if one came after the other, and all ranks see a write once it has returned. The mode is slow, because the
// ranks access the file one at a time. The call is collective, and all ranks must pass the same value.
func (f *File) SetAtomic(on bool) error {
	if trace.On() {
		defer trace.Enter().LeaveCollective(trace.GroupOf(f.core()).Next(0))
	}
	return f.core().SetAtomic(on)
}

// Sync flushes the file's data to storage, as MPI_File_sync does. It is collective.
func (f *File) Sync() error {
	if trace.On() {
		defer trace.Enter().LeaveCollective(trace.GroupOf(f.core()).Next(0))
	}
	return f.core().Sync()
}

// Info returns the hints that the library is using for the file, as MPI_File_get_info does.
func (f *File) Info() (map[string]string, error) { return f.core().Info() }

// Close waits for the file's pending requests, and then closes it, as MPI_File_close does. It is collective, so do not
// defer it: a rank that is returning an error would wait for ranks that may never call Close. [Finalize] closes the
// files that are still open.
func (f *File) Close() error {
	if trace.On() {
		defer trace.Forget(f.core())
		defer trace.Enter().LeaveCollective(trace.GroupOf(f.core()).Next(0))
	}
	return f.core().Close()
}
