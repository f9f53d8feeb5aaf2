package fault

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"syscall"
)

// Packed is a cause in a form that can be sent to other ranks.
type Packed struct {
	kind int8 // an index in portable, or -1
	text [255]byte
}

// portable lists the causes that keep their identity when packed. Ranks name them by their places, of which there may be 64.
var portable = []error{
	ErrInvalid, ErrClosed, ErrEpoch, ErrNoMemory, ErrType, ErrPeerLost, ErrPeerClosed, ErrMismatch, ErrConcurrent,
	errors.ErrUnsupported, context.Canceled, context.DeadlineExceeded,
	syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG, syscall.EIO, syscall.EISDIR, syscall.ENOTDIR, syscall.ENAMETOOLONG, syscall.EROFS,
	fs.ErrNotExist, fs.ErrExist, fs.ErrPermission, io.ErrShortWrite,
	ErrTruncated, ErrBounds, ErrInUse, ErrThread, ErrFailed, fs.ErrInvalid, fs.ErrClosed, os.ErrDeadlineExceeded,
	io.EOF, io.ErrUnexpectedEOF, io.ErrClosedPipe, io.ErrShortBuffer, io.ErrNoProgress, ErrRevoked,
}

// Pack packs a cause, cutting a long message short.
func Pack(cause error) Packed {
	p := Packed{kind: int8(slices.IndexFunc(portable, func(kind error) bool { return errors.Is(cause, kind) }))}
	copy(p.text[:], cause.Error())
	return p
}

// Unpack returns the cause, saying that it arose on the given rank.
func (p Packed) Unpack(rank int) error {
	e := &remote{text: fmt.Sprintf("on rank %d: %s", rank, bytes.TrimRight(p.text[:], "\x00"))}
	if p.kind >= 0 && int(p.kind) < len(portable) {
		e.kind = portable[p.kind]
	}
	return e
}

type remote struct {
	kind error
	text string
}

func (e *remote) Error() string { return e.text }
func (e *remote) Unwrap() error { return e.kind }
