package watch

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"
	"unsafe"

	"github.com/weft-hpc/weft/internal/layout"
)

// The function of a time.AfterFunc has no goroutine until it runs, and Go has no call that lists timers. So this file
// searches the heap for them. It relies on the order of these fields of the runtime's timer, which a test holds:
//
//	when, period int64; f func(...); arg any
//
// when is 0 unless the timer is pending. f is the same for every AfterFunc, and arg holds the program's function.
const (
	whenWord = iota
	periodWord
	starterWord
	typeWord
	functionWord
	timerWords
)

// harmless matches the functions whose timers cannot end a wait. A context's deadline can, through context.AfterFunc.
var harmless = regexp.MustCompile(`^(testing|github\.com/weft-hpc/weft/(internal/[\w/]+|mpi/mpitest))\.`)

// pendingTimer describes a function of the program's that a timer has yet to call, or returns "".
func pendingTimer() string {
	mem, err := os.Open("/proc/self/mem") // unlike a pointer, it is safe whatever the runtime does meanwhile
	if err != nil {
		return fmt.Sprintf("a timer (%v)", err)
	}
	defer func() { _ = mem.Close() }()
	read := func(words []uintptr, at uintptr) []uintptr {
		n, _ := mem.ReadAt(layout.Bytes(words), int64(at)) // what has been unmapped holds no timer
		return words[:n/8]
	}

	sample := time.AfterFunc(time.Hour, func() {})
	at := uintptr(unsafe.Pointer(sample))
	pending := read(make([]uintptr, 12), at)
	sample.Stop()
	stopped, when := read(make([]uintptr, 12), at), 0
	for when < len(stopped)-timerWords && (pending[when] < uintptr(time.Hour) || stopped[when] != 0) {
		when++
	}
	runtime.KeepAlive(sample)
	const overlap = 8 * (timerWords - 1)
	starter, buf := stopped[when+starterWord], make([]uintptr, 1<<15)
	clear(pending)
	defer clear(buf) // or the next search would find the copies
	for _, m := range heapMappings(at) {
		for from := m[0]; from+overlap < m[1]; from += uintptr(8*len(buf) - overlap) {
			for words := read(buf[:min(len(buf), int(m[1]-from)/8)], from); len(words) >= timerWords; words = words[1:] {
				i := slices.Index(words[starterWord:len(words)-timerWords+starterWord+1], starter)
				if i < 0 {
					break
				}
				if words = words[i:]; words[whenWord] == 0 || words[periodWord] != 0 {
					continue
				}
				// A dead stack frame of the call that has made a timer has the same words, but not a time.Timer before them.
				start := from + uintptr(8*(cap(buf)-cap(words)-when))
				if !slices.Equal(read(make([]uintptr, 2), start), stopped[:2]) {
					continue
				}
				for _, code := range read(make([]uintptr, 1), words[functionWord]) {
					if text := describeTimer(runtime.FuncForPC(code), code); text != "" {
						return text
					}
				}
			}
		}
	}
	return ""
}

func describeTimer(f *runtime.Func, code uintptr) string {
	if f == nil {
		return ""
	}
	file, line := f.FileLine(code)
	if harmless.MatchString(f.Name()) && !strings.HasSuffix(file, "_test.go") {
		return ""
	}
	if strings.HasPrefix(f.Name(), "context.") {
		return "the deadline of a context"
	}
	return fmt.Sprintf("the timer for the function at %s:%d", file, line)
}

// heapMappings returns the bounds of the writable mappings of Go's heap, which grows in one stretch of addresses.
func heapMappings(inside uintptr) (bounds [][2]uintptr) {
	const stretch = 1 << 40
	maps, _ := os.ReadFile("/proc/self/maps")
	for line := range strings.Lines(string(maps)) {
		var from, to uintptr
		var mode string
		if n, _ := fmt.Sscanf(line, "%x-%x %s", &from, &to, &mode); n == 3 && mode == "rw-p" && from+stretch > inside && from < inside+stretch {
			bounds = append(bounds, [2]uintptr{from, to})
		}
	}
	return bounds
}
