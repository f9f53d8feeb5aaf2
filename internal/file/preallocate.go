package file

import (
	"cmp"
	"errors"
	"io"
	"os"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/libmpi"
)

// Preallocate allocates the first size bytes of the file, together with the other ranks.
func (f *File) Preallocate(size int) error {
	const op = "File.Preallocate"
	return f.do(op, true, libmpi.Write, func() error {
		if err := checkSize(size); err != nil {
			return err
		}
		return f.together(op, size, func() error { return f.preallocate(size) })
	})
}

// preallocate has rank 0 ask the file system, and leaves it to the library only where it cannot.
func (f *File) preallocate(size int) error {
	d, err := &f.disk, checkSizeLimit(size)
	switch {
	case f.agrees() && !f.onAnyRank(d.file == nil):
		if err == nil && f.rank == 0 && size > 0 {
			if err = d.fallocate(0, 0, size); errors.Is(err, errors.ErrUnsupported) {
				err = rewrite(throughDescriptor(d.file), size)
			}
		}
		return f.agree(err)
	case libmpi.IsOpenMPI():
		return fault.New(errors.ErrUnsupported, "Open MPI's preallocation damages the file, and Weft's needs a plain path and every rank known to run Weft")
	}
	if failure := libmpi.FilePreallocate(f.handle, size); failure != nil {
		err = cmp.Or(err, d.failed(&view{}, 0, size), failure)
	}
	if length, failure := libmpi.FileSize(f.handle); err == nil && length < size {
		err = cmp.Or(failure, io.ErrShortWrite)
	}
	return f.agreeOnWrite(err)
}

// rewrite allocates the start of a file by writing it again, with zeros past its end.
func rewrite(path string, size int) error {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return errors.Unwrap(err) // the caller names the file
	}
	buf := make([]byte, min(size, 1<<20))
	for at := 0; at < size && err == nil; at += len(buf) {
		part := buf[:min(len(buf), size-at)]
		clear(part)
		if _, err = file.ReadAt(part, int64(at)); err == nil || errors.Is(err, io.EOF) {
			_, err = file.WriteAt(part, int64(at))
		}
	}
	return errors.Unwrap(cmp.Or(err, file.Close()))
}
