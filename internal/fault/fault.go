// Package fault holds Weft's one error type, and the causes that callers can test for.
package fault

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
)

// The causes that the public packages export. Each is described there.
var (
	ErrInvalid    = errors.New("invalid argument")
	ErrClosed     = errors.New("closed")
	ErrTruncated  = errors.New("message truncated")
	ErrConcurrent = errors.New("concurrent collectives")
	ErrBounds     = errors.New("out of bounds")
	ErrEpoch      = errors.New("wrong epoch")
	ErrNoMemory   = errors.New("out of shared memory")
	ErrPeerClosed = errors.New("closed by the peer")
	ErrPeerLost   = errors.New("the peer is lost")
	ErrInUse      = errors.New("in use")
	ErrType       = errors.New("element types differ")
	ErrMismatch   = errors.New("the ranks disagree")
	ErrThread     = errors.New("MPI was initialised below MPI_THREAD_SERIALIZED, so only the thread that initialised it may make this call")
	ErrRevoked    = errors.New("the communicator has been revoked")
	ErrFailed     = errors.New("the team has failed")
)

// ErrDied is the kind of ErrPeerLost with which MPI says that a rank has died. The job outlives that rank.
var ErrDied = fmt.Errorf("%w: a rank has died", ErrPeerLost)

// None stands for a rank that is unknown or does not apply.
const None = -1

// Error says which operation failed, where, and why.
type Error struct {
	Op   string // such as "Recv" or "Window.Put"
	Rank int    // this process's rank in the world, or -1 before MPI has started
	Peer int    // the other rank, in the operation's communicator, or -1
	Err  error  // the cause
}

func (e *Error) Error() string {
	var b strings.Builder
	b.WriteString("weft: ")
	if e.Rank != None {
		fmt.Fprintf(&b, "rank %d: ", e.Rank)
	}
	b.WriteString(e.Op)
	if e.Peer != None {
		fmt.Fprintf(&b, " (peer %d)", e.Peer)
	}
	fmt.Fprintf(&b, ": %v", e.Err)
	return b.String()
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

// Timeout reports whether the cause is a deadline that has passed. It is what os.IsTimeout asks.
func (e *Error) Timeout() bool {
	var cause interface{ Timeout() bool }
	return errors.As(e.Err, &cause) && cause.Timeout()
}

// Class returns the name of the error class that the MPI library has reported, or "" if the error is not the library's.
func (e *Error) Class() string { return classOf(e.Err) }

func classOf(err error) string {
	if c := (*classed)(nil); errors.As(err, &c) {
		return c.class
	}
	return ""
}

type classed struct {
	error
	class string
}

func (c *classed) Unwrap() error { return c.error }

// Classed returns a cause that has one of MPI's error classes.
func Classed(class string, cause error) error { return &classed{cause, class} }

// Ended is ctx.Err that matches the context's cause too.
func Ended(ctx context.Context) error {
	if ctx.Err() == nil {
		return nil
	}
	return ended(ctx)
}

func ended(ctx context.Context) error {
	err, cause := ctx.Err(), context.Cause(ctx)
	if cause == nil || errors.Is(err, cause) {
		return err
	}
	return fmt.Errorf("%w: %w", err, cause)
}

var rankPlusOne atomic.Int64

// SetRank sets the rank that errors name.
func SetRank(rank int) { rankPlusOne.Store(int64(rank) + 1) }

// Rank returns this process's rank in the world, or None.
func Rank() int { return int(rankPlusOne.Load()) - 1 }

// Wrap returns an *Error for the cause, or nil if there is none. A negative peer is left out.
func Wrap(op string, peer int, cause error) error {
	if cause == nil {
		return nil
	}
	return wrap(op, peer, cause)
}

func wrap(op string, peer int, cause error) error {
	return &Error{Op: op, Rank: Rank(), Peer: max(peer, None), Err: cause}
}

// New returns a cause of the given kind, with details.
func New(kind error, format string, args ...any) error {
	return fmt.Errorf("%w: %s", kind, fmt.Sprintf(format, args...))
}

// Invalid returns a cause for a bad argument.
func Invalid(format string, args ...any) error { return New(ErrInvalid, format, args...) }

// Closed returns a cause for the use of a closed handle.
func Closed(what string) error { return fmt.Errorf("the %s is %w", what, ErrClosed) }

// CheckRank checks that a rank lies in a group of the given size.
func CheckRank(rank, size int) error {
	if uint(rank) >= uint(size) {
		return badRank(rank, size)
	}
	return nil
}

func badRank(rank, size int) error { return Invalid("rank %d is outside 0 to %d", rank, size-1) }

// CheckRanks checks that ranks lie in a group of the given size, and that none comes twice.
func CheckRanks(ranks []int, size int) error {
	seen := make(map[int]bool, len(ranks))
	for _, rank := range ranks {
		if err := CheckRank(rank, size); err != nil {
			return err
		}
		if seen[rank] {
			return Invalid("rank %d is listed twice", rank)
		}
		seen[rank] = true
	}
	return nil
}
