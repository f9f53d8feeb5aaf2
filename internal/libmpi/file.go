package libmpi

// #include "weft_mpi.h"
import "C"

import "syscall"

// Mode says how a file is opened.
type Mode int

// The parts of a Mode.
const (
	Read       Mode = C.WEFT_READ
	Write      Mode = C.WEFT_WRITE
	CreateFile Mode = C.WEFT_CREATE_FILE
	Exclusive  Mode = C.WEFT_EXCLUSIVE
	AppendFile Mode = C.WEFT_APPEND_FILE
)

// FileForm says where an access goes, and who takes part.
type FileForm int

// The forms, named as in MPI. The last two go to the shared pointer.
const (
	At        FileForm = C.WEFT_AT
	AtAll     FileForm = C.WEFT_AT_ALL
	AtShared  FileForm = C.WEFT_AT_SHARED
	AtOrdered FileForm = C.WEFT_AT_ORDERED
)

// FileOpen opens a file, together with the other ranks of comm.
func FileOpen(comm Handle, name string, mode Mode, hints Hints) (file Handle, err error) {
	err = withInfo(hints, func(info C.weft_handle) (err error) {
		file, err = made(C.weft_mpi_file_open(C.weft_handle(comm), cString(name), C.int(mode), info))
		return err
	})
	// The parameter exists once a file has been opened.
	if sieve := Parameter[bool]("fbtl_posix_read_datasieving"); Has(SievesReadsWrongly) && sieve != nil {
		*sieve = false
	}
	return file, err
}

// FileClose closes a file, together with the other ranks.
func FileClose(file Handle) error { return failure(C.weft_mpi_file_close(C.weft_handle(file))) }

// FileInfo returns the hints that a file goes by.
func FileInfo(file Handle) (Hints, error) { return readInfo(C.weft_mpi_file_info(C.weft_handle(file))) }

// FileSize returns a file's length.
func FileSize(file Handle) (int, error) {
	r := C.weft_mpi_file_size(C.weft_handle(file))
	return int(r.value), check(r.err)
}

// FileResize sets a file's length, together with the other ranks.
func FileResize(file Handle, size int) error {
	return failure(C.weft_mpi_file_resize(C.weft_handle(file), C.int64_t(size)))
}

// FilePreallocate allocates the start of a file, together with the other ranks.
func FilePreallocate(file Handle, size int) error {
	return failure(C.weft_mpi_file_preallocate(C.weft_handle(file), C.int64_t(size)))
}

// FileDelete deletes a file.
func FileDelete(name string) error { return failure(C.weft_mpi_file_delete(cString(name))) }

// FileSetAtomic turns atomic mode on or off, together with the other ranks.
func FileSetAtomic(file Handle, atomic bool) error {
	return failure(C.weft_mpi_file_set_atomic(C.weft_handle(file), flag(atomic)))
}

// FileSeek moves the shared pointer, together with the other ranks. whence is one of package io's.
func FileSeek(file Handle, offset, whence int) error {
	return failure(C.weft_mpi_file_seek(C.weft_handle(file), C.int64_t(offset), C.int(whence)))
}

// FilePosition returns the shared pointer, in bytes of the view.
func FilePosition(file Handle) (int, error) {
	r := C.weft_mpi_file_position(C.weft_handle(file))
	return int(r.value), check(r.err)
}

// FileSync writes a file out, together with the other ranks.
func FileSync(file Handle) error { return failure(C.weft_mpi_file_sync(C.weft_handle(file))) }

// FileSetView sets the view, together with the other ranks. A nil shape takes every byte from start on.
func FileSetView(file Handle, start int, shape *Shape) error {
	return failure(C.weft_mpi_file_set_view(C.weft_handle(file), C.int64_t(start), shape.handle()))
}

// FileAccess reads or writes b, at an offset in the view if the form has one. It returns the
// number of bytes that the library reports, and the error of the last system call that failed in it.
func FileAccess(file Handle, write bool, form FileForm, offset int, b Buffer) (int, syscall.Errno, error) {
	r := C.weft_mpi_file_access(C.weft_handle(file), flag(write), C.int(form), C.int64_t(offset),
		b.address(), C.int64_t(b.Count), C.weft_handle(b.Type))
	return int(r.value), syscall.Errno(r.tag), check(r.err)
}
