package fault

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"syscall"
)

// Report is any error in a form that can be sent to other ranks. Unlike Packed, it has no fixed size, and loses no text.
type Report struct {
	Text    string
	Known   uint64   // a bit for each of portable that errors.Is finds
	Exact   bool     // the error is one of those itself
	Errno   int      // the first that it wraps, or 0
	Others  []string // the type and the text of each other error in its tree that may be a sentinel
	Timeout bool
}

// ReportOf describes err, which is not nil.
func ReportOf(err error) Report {
	r := Report{Text: err.Error()}
	for i, kind := range portable {
		if errors.Is(err, kind) {
			r.Known |= 1 << i
		}
	}
	if i := portableIndex(err); i >= 0 {
		r.Known, r.Exact = 1<<i, true
	}
	var errno syscall.Errno
	var timeout interface{ Timeout() bool }
	_, r.Timeout = errors.As(err, &errno), errors.As(err, &timeout) && timeout.Timeout()
	r.Errno = int(errno)
	r.addOthers(err)
	return r
}

func portableIndex(err error) int {
	return slices.IndexFunc(portable, func(kind error) bool { return reflect.TypeOf(kind) == reflect.TypeOf(err) && kind == err }) //nolint:errorlint // no wrapping
}

func signature(err error) string { return fmt.Sprintf("%T %v", err, err) }

// maxLayers is how many layers of errors a sentinel may wrap. Without a bound, a long chain would repeat its text for each link.
const maxLayers = 4

// addOthers adds to Others from the tree of err, and returns how many layers err wraps.
func (r *Report) addOthers(err error) (layers int) {
	var inner []error
	switch e := err.(type) { //nolint:errorlint // this walks the tree
	case *restored:
		r.Others = append(r.Others, e.Others...)
		return 0
	case interface{ Unwrap() error }:
		if cause := e.Unwrap(); cause != nil {
			inner = []error{cause}
		}
	case interface{ Unwrap() []error }:
		inner = e.Unwrap()
	}
	for _, cause := range inner {
		layers = max(layers, 1+r.addOthers(cause))
	}
	if layers <= maxLayers && err != nil && portableIndex(err) < 0 {
		r.Others = append(r.Others, signature(err))
	}
	return layers
}

// Restore returns an error that has the text of the original, and in which errors.Is finds the same sentinels. One that
// is not in portable is known by its type and its text.
func (r Report) Restore() error {
	for i, kind := range portable {
		if r.Exact && r.Known == 1<<i {
			return kind
		}
	}
	return &restored{r}
}

type restored struct{ Report }

func (e *restored) Error() string { return e.Text }
func (e *restored) Timeout() bool { return e.Report.Timeout }

func (e *restored) Is(target error) bool {
	if i := portableIndex(target); i >= 0 {
		return e.Known&(1<<i) != 0
	}
	return slices.Contains(e.Others, signature(target))
}

func (e *restored) Unwrap() error {
	if e.Errno == 0 {
		return nil
	}
	return syscall.Errno(e.Errno)
}
