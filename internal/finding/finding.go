// Package finding says whether check mode is on, and delivers what it finds.
//
// Check mode is strict if the user has asked for it: a mistake is then an error of the call that makes it, and a deadlock
// ends the job. Under mpitest it is advisory unless asked for. It then changes the result of no call, makes no call wait
// for a rank that it would not wait for anyway, and only tells the listener.
package finding

import (
	"fmt"
	"os"
	"sync/atomic"

	"github.com/weft-hpc/weft/internal/fault"
)

var (
	on, strict atomic.Bool
	listener   atomic.Pointer[func(text string)]
)

// Listen has f called with each finding, in place of printing it, and asks for advisory check mode. It comes before Init.
// f may be called on any goroutine, with Weft's locks held.
func Listen(f func(text string)) { listener.Store(&f) }

// Wanted reports whether Listen has been called.
func Wanted() bool { return listener.Load() != nil }

// Enable turns check mode on. Init calls it once the ranks have agreed.
func Enable(strictly bool) {
	strict.Store(strictly)
	on.Store(true)
}

// On reports whether check mode is on, in either form.
func On() bool { return on.Load() }

// Strict reports whether it is strict.
func Strict() bool { return strict.Load() }

// Report delivers a finding that no call can return. The text may have several lines, and has no newline at its end.
func Report(text string) {
	if f := listener.Load(); f != nil {
		(*f)(text)
		return
	}
	fmt.Fprintf(os.Stderr, "weft: check: %s\n", text)
}

// Fail returns a mistake as the cause with which its call is to fail. In advisory mode it reports it, and returns nil.
func Fail(kind error, text string) error {
	if Strict() {
		return fault.New(kind, "%s", text)
	}
	Report(text)
	return nil
}
