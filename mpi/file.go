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
// A blocking call holds an OS thread, and a collective one first waits for the file's open requests. One rank
// is sure to see another's writes after Sync, a barrier and Sync again, once the file has been closed and opened, or
// in atomic mode.
type File struct{ inner file.File }

func (f *File) core() *file.File { return opaque.Cast[file.File](f) }

// OpenFile opens a file. It is collective over c, whose ranks must pass the same file and flags: one of
// os.O_RDONLY, os.O_WRONLY and os.O_RDWR, with any of os.O_CREATE, os.O_EXCL, os.O_TRUNC and os.O_APPEND. The last puts
// the shared pointer (see [WriteShared]) at the end of the file, and does not affect calls that take an offset. hints,
// such as "striping_factor", may be nil. Errors match [io/fs.ErrNotExist] and its like.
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

// DeleteFile deletes a file that no rank has open. One rank calls it, with a name as for [OpenFile].
func DeleteFile(name string) error { return file.Delete(name) }

// SetView makes the file look, to this rank, like only the elements that v picks: in an array of T that starts
// disp bytes into the file, and then in each array that follows it. With a [Subarray], those are the rank's
// box in each of a series of snapshots. So it is with a [BlockCyclic]. A [Strided] repeats after count strides, an
// [Indexed] view just past its last element, and the zero [View] shows everything from disp on. The elements must be in
// ascending order. It is collective, and puts the shared pointer at the start of the view.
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

// IreadAt starts a [ReadAt]. The request's Status.Count is the number of elements that were read, and its error is
// [io.EOF] if the file has ended first. The buffer belongs to the request until then.
func IreadAt[T any](f *File, buf []T, v View, offset int64) (*Request, error) {
	return startAccess(f, "IreadAt", file.Access{}, buf, v, offset)
}

// IwriteAt starts a [WriteAt], as [IreadAt] starts a read. If it fails and the program has not asked the request for
// its result, the next [File.Sync] or [File.Close] returns the error.
func IwriteAt[T any](f *File, buf []T, v View, offset int64) (*Request, error) {
	return startAccess(f, "IwriteAt", file.Access{Write: true}, buf, v, offset)
}

// IreadAtAll starts a [ReadAtAll]. All ranks must use this form. In a mixed job (see [Init]) each rank reads by
// itself, and a rank in another language must not make a collective call to match it.
func IreadAtAll[T any](f *File, buf []T, v View, offset int64) (*Request, error) {
	return startAccess(f, "IreadAtAll", file.Access{All: true}, buf, v, offset)
}

// IwriteAtAll starts a [WriteAtAll]. What [IreadAtAll] and [IwriteAt] say holds for it too.
func IwriteAtAll[T any](f *File, buf []T, v View, offset int64) (*Request, error) {
	return startAccess(f, "IwriteAtAll", file.Access{Write: true, All: true}, buf, v, offset)
}

// WriteShared writes at the file's shared pointer, and moves that past the elements. Any ranks and goroutines may do so
// at once: what each call writes stays in one piece, and none overwrites another. The ranks must have the same view,
// and be able to create a file in the same directory, which holds the pointer until Close. Errors are those of
// [WriteAt]. In a mixed job (see [Init]) the view may have no gaps, and a call may move at most 1 GiB.
func WriteShared[T any](f *File, buf []T, v View) (int, error) {
	return access(f, "WriteShared", file.Access{Write: true, Shared: true}, buf, v, 0)
}

// ReadShared reads as [WriteShared] writes, so no two calls get the same elements. If the file ends first, the error
// is [io.EOF], and the pointer still moves by all that was asked for.
func ReadShared[T any](f *File, buf []T, v View) (int, error) {
	return access(f, "ReadShared", file.Access{Shared: true}, buf, v, 0)
}

// WriteOrdered is a collective [WriteShared], which puts the ranks' elements in the order of the ranks. Their numbers may
// differ. Errors are those of [WriteAtAll].
func WriteOrdered[T any](f *File, buf []T, v View) (int, error) {
	return access(f, "WriteOrdered", file.Access{Write: true, All: true, Shared: true}, buf, v, 0)
}

// ReadOrdered reads as [WriteOrdered] writes. Each rank whose part the file lacks gets [io.EOF]. In a mixed job (see
// [Init]), any rank may get [io.ErrUnexpectedEOF] instead if the file ends within the ranks' parts.
func ReadOrdered[T any](f *File, buf []T, v View) (int, error) {
	return access(f, "ReadOrdered", file.Access{All: true, Shared: true}, buf, v, 0)
}

// Write is [WriteShared] for bytes. So a File is an [io.Writer], to which the loggers of all ranks can write.
func (f *File) Write(p []byte) (int, error) { return WriteShared(f, p, View{}) }

// SeekShared moves the shared pointer as [io.Seeker] would, and returns where it is then. Both count bytes of the view.
// It is collective, and the ranks must pass the same arguments.
func (f *File) SeekShared(offset int64, whence int) (int64, error) {
	if trace.On() {
		defer trace.Enter().LeaveCollective(trace.GroupOf(f.core()).Next(0))
	}
	at, err := f.core().Seek(int(offset), whence)
	return int64(at), err
}

// SharedOffset returns where the shared pointer is, in bytes of the view. It is not collective.
func (f *File) SharedOffset() (int64, error) {
	if trace.On() {
		defer trace.Enter().Leave()
	}
	at, err := f.core().Position()
	return int64(at), err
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

// Preallocate reserves storage for the first size bytes of the file, and lengthens it with zeros if it is shorter. It
// is collective, and the ranks must pass the same size. Errors are those of [WriteAtAll].
func (f *File) Preallocate(size int64) error {
	if trace.On() {
		defer trace.Enter().LeaveCollective(trace.GroupOf(f.core()).Next(0))
	}
	return f.core().Preallocate(int(size))
}

// SetAtomic turns atomic mode on or off. In that mode, accesses that overlap take effect as if one came after the
// other, and a write is seen by all ranks once it has returned. It is slow, since the ranks take turns. The call is
// collective, and the ranks must pass the same value.
func (f *File) SetAtomic(on bool) error {
	if trace.On() {
		defer trace.Enter().LeaveCollective(trace.GroupOf(f.core()).Next(0))
	}
	return f.core().SetAtomic(on)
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

// Close waits for the open requests, and closes the file. It is collective, so do not defer it: a rank that is failing
// would wait for ranks that may never close. [Finalize] closes what is left.
func (f *File) Close() error {
	if trace.On() {
		defer trace.Forget(f.core())
		defer trace.Enter().LeaveCollective(trace.GroupOf(f.core()).Next(0))
	}
	return f.core().Close()
}
