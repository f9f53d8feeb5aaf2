package handle

import (
	"cmp"
	"errors"
	"maps"
	"reflect"
	"slices"
	"sync"
)

// open is the list of open handles. No other lock is taken while its lock is held, so any lock may be held around it.
var open = struct {
	sync.Mutex
	byType map[reflect.Type]map[any]uint64 // each handle, with the value of added when it was added
	added  uint64
}{byType: map[reflect.Type]map[any]uint64{}}

// Add puts a handle at the end of the list.
func Add[T any](h *T) {
	open.Lock()
	defer open.Unlock()
	kind := reflect.TypeFor[T]()
	if open.byType[kind] == nil {
		open.byType[kind] = map[any]uint64{}
	}
	open.added++
	open.byType[kind][h] = open.added
}

// Remove takes a handle off the list, if it is there.
func Remove[T any](h *T) {
	open.Lock()
	defer open.Unlock()
	delete(open.byType[reflect.TypeFor[T]()], h)
}

// Len returns how many handles of type *T are on the list.
func Len[T any]() int {
	open.Lock()
	defer open.Unlock()
	return len(open.byType[reflect.TypeFor[T]()])
}

// All returns the handles of type *T that are on the list, oldest first.
func All[T any]() (all []*T) {
	open.Lock()
	defer open.Unlock()
	added := open.byType[reflect.TypeFor[T]()]
	for _, h := range slices.SortedFunc(maps.Keys(added), func(a, b any) int { return cmp.Compare(added[a], added[b]) }) {
		all = append(all, h.(*T))
	}
	return all
}

// Stage says when Finalize closes one type of handle. Closing is collective, so every rank must use the same order.
type Stage int

// The stages, in order. Links come last, because closing a mesh or a window starts to close its link.
const (
	Files Stage = iota
	Meshes
	Windows
	Links
	stages
)

var closers [stages][]func() error

// AtFinalize arranges for CloseAll to call closeAll with the open handles of type *T, oldest first. It must be called
// during package initialisation.
func AtFinalize[T any](stage Stage, closeAll func(open []*T) error) {
	closers[stage] = append(closers[stage], func() error { return closeAll(All[T]()) })
}

// CloseAll runs every stage, even after one has failed, and joins their errors.
func CloseAll() (err error) {
	for _, closeAll := range slices.Concat(closers[:]...) {
		err = errors.Join(err, closeAll())
	}
	return err
}
