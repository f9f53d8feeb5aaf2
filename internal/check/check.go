// Package check holds the assertions that Weft's own tests share.
package check

import (
	"errors"
	"os"
	"reflect"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/weft-hpc/weft/internal/race"
)

// OK fails the test at once if any of errs is not nil.
func OK(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// Must returns v, and panics on an error. It is for set-up that the test is not about.
func Must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// Err returns the error of a call with two results.
func Err[T any](_ T, err error) error { return err }

// Equal compares with go-cmp, to which an empty slice and nil are alike.
func Equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if reflect.DeepEqual(got, want) { // a hundred times faster on long slices
		return
	}
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%.600s", what, diff)
	}
}

// Is checks that err has the given cause, unless that is nil, and that its text holds every phrase.
func Is(t testing.TB, err, cause error, phrases ...string) {
	t.Helper()
	if err == nil || cause != nil && !errors.Is(err, cause) {
		t.Errorf("got error %v, want %v %q", err, cause, phrases)
		return
	}
	Contains(t, err.Error(), phrases...)
}

// Contains checks that text holds every phrase.
func Contains(t testing.TB, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is missing from:\n%s", phrase, text)
		}
	}
}

// Go starts f on n goroutines, each of whose errors fails the test. The result waits for them.
func Go(t testing.TB, n int, f func(i int) error) (wait func()) {
	var wg sync.WaitGroup
	wg.Add(n)
	for i := range n {
		go func() {
			defer wg.Done()
			if err := f(i); err != nil {
				t.Errorf("goroutine %d: %v", i, err)
			}
		}()
	}
	return wg.Wait
}

// Blocks starts f, and checks that it has not returned a little later. The result waits for its error.
func Blocks(t testing.TB, f func() error) (wait func() error) {
	t.Helper()
	result := make(chan error, 1)
	go func() { result <- f() }()
	time.Sleep(50 * time.Millisecond)
	if len(result) > 0 {
		t.Fatalf("the call should have waited, and returned %v", <-result)
	}
	return func() error { return <-result }
}

// Sequence returns n numbers that count up from first.
func Sequence[T int | int32 | int64 | uint8 | float64](first, n int) []T {
	s := make([]T, n)
	for i := range s {
		s[i] = T(first + i)
	}
	return s
}

// Threads returns the number of the process's OS threads.
func Threads() int { return len(Must(os.ReadDir("/proc/self/task"))) }

// CPU returns the processor time that the process has used.
func CPU() time.Duration {
	var usage syscall.Rusage
	Must(0, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// NoAllocs checks that f does not allocate in the steady state. It calls f a fixed number of times.
func NoAllocs(t testing.TB, what string, f func()) {
	t.Helper()
	if n := testing.AllocsPerRun(500, f); n != 0 && !race.Enabled { // which starts a goroutine for each buffer on loan
		t.Errorf("%s makes %v allocations, want 0", what, n)
	}
}

// Seeds returns how many seeds a property test runs: those in the variable SEEDS, or else the usual number.
func Seeds(usual int) int {
	if n, err := strconv.Atoi(os.Getenv("SEEDS")); err == nil {
		return n
	}
	return usual
}

// Heap returns the bytes of Go's heap that are in use, after a collection.
func Heap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // a sync.Pool keeps its values through one
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}
