package watch

import (
	"cmp"
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/weft-hpc/weft/internal/site"
)

// This file reads the text of runtime.Stack, which is the only list of goroutines that has their states.

// state is what a goroutine is doing.
type state uint8

// Those that are the most likely to be in a wait that has begun come first.
const (
	selecting state = iota // among channels, of which one may be a timer's
	receiving              // or sending
	calling                // the kernel or C
	running
	sleeping // or waiting for a socket
	locking  // or waiting for anything else in package sync
	joining  // in WaitGroup.Wait
)

func stateOf(text string) state {
	switch text, _, _ = strings.Cut(text, ","); {
	case strings.HasPrefix(text, "select"):
		return selecting
	case strings.HasPrefix(text, "chan "):
		return receiving
	case strings.HasPrefix(text, "syscall"):
		return calling
	case strings.HasPrefix(text, "sleep"), strings.HasPrefix(text, "IO wait"):
		return sleeping
	case strings.HasPrefix(text, "sync.WaitGroup"):
		return joining
	case strings.HasPrefix(text, "sync."), strings.HasPrefix(text, "semacquire"), strings.HasPrefix(text, "coroutine"):
		return locking
	}
	return running
}

// parked reports whether it takes another goroutine, or a timer, to end the state.
func (s state) parked() bool { return s <= receiving || s >= locking }

// role is whose goroutine one is.
type role uint8

const (
	ignored   role = iota // Go's, a test that waits for its subtests, or one that polls for Weft
	own                   // Weft's
	inside                // the program's, in a call of Weft's
	outside               // the program's
	principal             // the program's, outside Weft, and its main goroutine or a test's
	task                  // the program's code that one of Weft's goroutines has called, such as a pool's task
)

// Place is a call of Weft's API from a line of the program. Either may be missing.
type Place struct {
	Call, File string
	Line       int
}

func placeOf(s *site.Site) Place { return Place{s.Call, s.File, s.Line} }

func (p Place) String() string {
	switch {
	case p.File == "":
		return p.Call
	case p.Call == "":
		return fmt.Sprintf("%s:%d", p.File, p.Line)
	}
	return fmt.Sprintf("%s at %s:%d", p.Call, p.File, p.Line)
}

// goroutine is one in a dump.
type goroutine struct {
	id int
	state
	role
	Place
}

type frame struct {
	function, file string
	line           int
}

// dump stops the world, and returns all goroutines that are not ignored.
func dump() (all []goroutine) {
	text := make([]byte, 16<<10+runtime.NumGoroutine()<<10)
	n := runtime.Stack(text, true)
	for ; n == len(text); n = runtime.Stack(text, true) {
		text = make([]byte, 4*len(text))
	}
	_, others, _ := strings.Cut(string(text[:n]), "\n\n") // the caller comes first
	for stack := range strings.SplitSeq(others, "\n\n") {
		if g := parse(stack); g.role != ignored {
			all = append(all, g)
		}
	}
	return all
}

// parse reads one goroutine's part of a dump.
func parse(stack string) (g goroutine) {
	header, rest, _ := strings.Cut(stack, "\n")
	number, status, _ := strings.Cut(strings.TrimPrefix(header, "goroutine "), " ")
	_, status, _ = strings.Cut(status, "[")
	g.id, _ = strconv.Atoi(number)
	g.state = stateOf(status)
	frames, creator := framesOf(rest)
	_, started := site.Classify(creator.function, creator.file)

	inWeft := false
	for _, f := range frames {
		call, ours := site.Classify(f.function, f.file)
		switch {
		case ours && polls(f.function), !inWeft && g.state == receiving && strings.HasPrefix(f.function, "testing."):
			return g
		case ours:
			inWeft, g.Call = true, cmp.Or(call, g.Call)
			continue
		case standard(f):
			continue
		case inWeft:
			g.role = inside
		case started:
			g.role = task
		case g.id == 1 || strings.HasPrefix(creator.function, "testing."):
			g.role = principal
		default:
			g.role = outside
		}
		g.File, g.Line = f.file, f.line
		return g
	}
	switch name := creator.function; { // it has none of the program's code on its stack
	case inWeft && (started || standard(creator)):
		g.role = own
	case inWeft: // as in "go world.Barrier()"
		g.role, g.File, g.Line = inside, creator.file, creator.line
	case name == "" || started || strings.HasPrefix(name, "runtime") || strings.HasPrefix(name, "os/signal."):
	default:
		g.role, g.File, g.Line = outside, creator.file, creator.line
	}
	return g
}

// framesOf reads pairs of lines, of which the first has a function and the second its file.
func framesOf(text string) (frames []frame, creator frame) {
	function := ""
	for line := range strings.SplitSeq(text, "\n") {
		where, indented := strings.CutPrefix(line, "\t")
		if !indented {
			function = line
			continue
		}
		where, _, _ = strings.Cut(where, " +0x")
		colon := max(strings.LastIndexByte(where, ':'), 0)
		f := frame{file: where[:colon]}
		f.line, _ = strconv.Atoi(strings.TrimPrefix(where[colon:], ":"))
		if name, ok := strings.CutPrefix(function, "created by "); ok {
			f.function, _, _ = strings.Cut(name, " in goroutine ")
			return frames, f
		}
		f.function = function[:max(strings.LastIndexByte(function, '('), 0)]
		frames = append(frames, f)
	}
	return frames, frame{}
}

// library is the directory of Go's own packages as stack traces have it. It is empty after go build -trimpath.
var library = sync.OnceValue(func() string {
	pc := reflect.ValueOf(runtime.Gosched).Pointer()
	file, _ := runtime.FuncForPC(pc).FileLine(pc)
	return file[:max(strings.LastIndex(file, "runtime/"), 0)]
})

// standard reports whether a frame is of Go's own packages, or of code that the compiler has made.
func standard(f frame) bool {
	if f.file == "<autogenerated>" || f.file == "" || strings.HasPrefix(f.function, "runtime.") {
		return true
	}
	if library() != "" {
		return strings.HasPrefix(f.file, library())
	}
	first, _, _ := strings.Cut(f.file, "/")
	return !strings.Contains(first, ".") && !strings.HasPrefix(f.function, "main.") && !strings.HasSuffix(f.file, "_test.go")
}

// polls reports whether one of Weft's functions is a loop that runs whether or not there is anything to do.
func polls(function string) bool {
	_, name, _ := strings.Cut(function, "/internal/")
	return slices.ContainsFunc([]string{"progress.(*Poller).run", "transport/shm.(*Host).Attend", "deadlock.(*detector).run", "watch.guard"},
		func(loop string) bool { return strings.HasPrefix(name, loop) })
}
