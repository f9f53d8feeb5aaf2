package file

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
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
		if !f.agrees() && libmpi.IsOpenMPI() && f.view.elemSize != 0 {
			return fault.New(errors.ErrUnsupported, "unless every rank is known to run Weft, Open MPI preallocates only before SetView")
		}
		return f.together(op, size, func() error { return f.preallocate(size) })
	})
}

// preallocate has rank 0 ask the file system. Open MPI would read the file and write it again, through the view.
func (f *File) preallocate(size int) error {
	d, err := &f.disk, checkSizeLimit(size)
	if err == nil && f.rank == 0 && d.file != nil && size > 0 {
		if err = d.fallocate(0, 0, size); errors.Is(err, errors.ErrUnsupported) {
			if err = nil; f.agrees() { // or else another rank may still be writing
				err = rewrite(throughDescriptor(d.file), size)
			}
		}
	}
	if f.agrees() && !f.onAnyRank(d.file == nil) {
		return f.agree(err)
	}
	err = cmp.Or(err, libmpi.FilePreallocate(f.handle, size))
	if errors.Is(err, fs.ErrPermission) && f.mode&libmpi.Read == 0 {
		err = fmt.Errorf("%w: the library preallocates only a file that is open for reading too", err)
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
