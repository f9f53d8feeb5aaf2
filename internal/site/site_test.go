package site

import (
	"runtime"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func inlined() (*Site, int) { return Here(), line() }

func line() int {
	_, _, line, _ := runtime.Caller(1)
	return line
}

func TestHereFindsTheCallingLineOnce(t *testing.T) {
	first, want := inlined()
	if diff := cmp.Diff(want, first.Line); diff != "" {
		t.Error(diff)
	}
	if again, _ := inlined(); again != first {
		t.Errorf("one line has the sites %v and %v", first, again)
	}
	if n := testing.AllocsPerRun(100, func() { Here() }); n != 0 {
		t.Errorf("Here allocates %v times", n)
	}
}

func TestClassifyNamesTheAPI(t *testing.T) {
	type result struct {
		Call string
		Ours bool
	}
	for function, want := range map[string]result{
		"github.com/weft-hpc/weft/mpi.Send[...]":                  {"mpi.Send", true},
		"github.com/weft-hpc/weft/rma.(*Inbox[...]).All.func1":    {"rma.Inbox.All", true},
		"github.com/weft-hpc/weft/internal/transport/shm.(*Host)": {"", true},
		"github.com/weft-hpc/weft/examples/heat.main":             {},
		"main.main": {},
	} {
		var got result
		got.Call, got.Ours = Classify(function, "x.go")
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %s", function, diff)
		}
	}
}

func BenchmarkHere(b *testing.B) {
	for b.Loop() {
		Here()
	}
}
