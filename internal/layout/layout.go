// Package layout tells whether a Go type can travel between ranks, and what it is made of.
package layout

import (
	"fmt"
	"hash/fnv"
	"io"
	"math/bits"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/weft-hpc/weft/internal/fault"
)

// Opaque is the Kind of an element that mixes kinds or has padding. It travels as bytes.
const Opaque = reflect.Invalid

// Layout describes an element type as Units values of one Kind.
type Layout struct {
	Name  string
	Size  int
	Kind  reflect.Kind // a boolean or numeric kind, or Opaque
	Units int
	Hash  uint64 // of the name and structure, for ranks to compare

	// Signature is the same for types that MPI would let match: those made of one kind of number, whatever their names and
	// lengths, and otherwise those whose structs have the same kinds of field in the same order. It is never 0.
	Signature uint64
}

// Scalar reports whether an element is a single number or boolean.
func (l *Layout) Scalar() bool { return l.Kind != Opaque && l.Units == 1 }

// Count returns how many whole elements of a size there are in some bytes. It spares most types a division.
func Count(bytes, size int) int {
	if size&(size-1) == 0 {
		return bytes >> bits.TrailingZeros(uint(size))
	}
	return bytes / size
}

type entry struct {
	layout *Layout
	err    error
	key    any // a nil *T
}

var (
	known  sync.Map                  // reflect.Type to *entry
	recent [64]atomic.Pointer[entry] // by the address of the type, which is ten times faster
)

// Of returns the layout of T, or an error that names the field that keeps it from travelling.
func Of[T any]() (*Layout, error) { return of((*T)(nil)) }

func typeOf(v *any) uintptr { return *(*uintptr)(unsafe.Pointer(v)) }

// slotOf hashes by Fibonacci's ratio.
func slotOf(typ uintptr) *atomic.Pointer[entry] { return &recent[uint64(typ)*0x9e3779b97f4a7c15>>58] }

func of(key any) (*Layout, error) {
	if e := slotOf(typeOf(&key)).Load(); e != nil && typeOf(&e.key) == typeOf(&key) {
		return e.layout, e.err
	}
	return lookUp(key)
}

func lookUp(key any) (*Layout, error) {
	t := reflect.TypeOf(key).Elem()
	v, ok := known.Load(t)
	if !ok {
		described := describe(t)
		described.key = key
		v, _ = known.LoadOrStore(t, &described)
	}
	e := v.(*entry)
	slotOf(typeOf(&key)).Store(e)
	return e.layout, e.err
}

func describe(t reflect.Type) entry {
	hash := fnv.New64a()
	w := walker{root: t, out: hash, kinds: map[reflect.Kind]int{}}
	_, _ = io.WriteString(hash, t.String()) // a hash cannot fail
	if err := w.walk(t, "", 1); err != nil {
		return entry{err: err}
	}
	size := int(t.Size())
	if size == 0 {
		return entry{err: fault.Invalid("element type %v has no size; send an empty slice of another type", t)}
	}
	l := &Layout{Name: t.String(), Size: size, Kind: Opaque, Units: size, Hash: hash.Sum64()}
	if len(w.kinds) == 1 && w.bytes == size {
		for l.Kind, l.Units = range w.kinds {
			break
		}
	}
	l.Signature = signature(t, l.Kind)
	return entry{layout: l}
}

func signature(t reflect.Type, kind reflect.Kind) uint64 {
	if kind != Opaque {
		return uint64(sized(kind))
	}
	for t.Kind() == reflect.Array || t.Kind() == reflect.Struct && t.NumField() == 1 {
		if t.Kind() == reflect.Array {
			t = t.Elem()
		} else {
			t = t.Field(0).Type
		}
	}
	w := walker{out: io.Discard, kinds: map[reflect.Kind]int{}}
	_ = w.walk(t, "", 1) // it has passed as a part of the element
	hash := fnv.New64a()
	_, _ = fmt.Fprint(hash, t.Size(), w.runs)
	return hash.Sum64() | 1<<63
}

// sized returns the kind that says its width.
func sized(kind reflect.Kind) reflect.Kind {
	switch kind {
	case reflect.Int:
		return reflect.Int64
	case reflect.Uint, reflect.Uintptr:
		return reflect.Uint64
	}
	return kind
}

// walker visits the scalars of a type.
type walker struct {
	root  reflect.Type
	out   io.Writer
	kinds map[reflect.Kind]int // how many of each
	bytes int                  // their size, which leaves out padding
	runs  []run
}

// run is some scalars of one kind that follow each other.
type run struct {
	kind  reflect.Kind
	count int
}

func (w *walker) walk(t reflect.Type, path string, times int) error {
	_, _ = fmt.Fprintf(w.out, "|%s %v %d", path, t.Kind(), t.Size())
	switch k := t.Kind(); {
	case k <= reflect.Complex128:
		if len(w.runs) == 0 || w.runs[len(w.runs)-1].kind != sized(k) {
			w.runs = append(w.runs, run{kind: sized(k)})
		}
		w.runs[len(w.runs)-1].count += times
		w.kinds[k] += times
		w.bytes += times * int(t.Size())
	case k == reflect.Array:
		return w.walk(t.Elem(), path+"[]", times*t.Len())
	case k == reflect.Struct:
		for i := range t.NumField() {
			if err := w.walk(t.Field(i).Type, path+"."+t.Field(i).Name, times); err != nil {
				return err
			}
		}
	case path == "":
		return fault.Invalid("element type %v holds a pointer", t)
	default:
		return fault.Invalid("element type %v holds a pointer in field %s (%v)", w.root, path, t)
	}
	return nil
}

// slice is how Go lays out a slice. Converting through it skips the checks of unsafe.Slice, which a slice
// that exists has passed already, and which cost a channel a tenth of its rate.
type slice struct {
	data     unsafe.Pointer
	len, cap int
}

// Bytes returns the memory of s, with its capacity.
func Bytes[T any](s []T) []byte {
	var element T
	size := int(unsafe.Sizeof(element))
	return *(*[]byte)(unsafe.Pointer(&slice{unsafe.Pointer(unsafe.SliceData(s)), len(s) * size, cap(s) * size}))
}

// Elements is the inverse of Bytes. The memory must be aligned for T.
func Elements[T any](b []byte) []T {
	var element T
	size := max(uint(unsafe.Sizeof(element)), 1)
	return *(*[]T)(unsafe.Pointer(&slice{unsafe.Pointer(unsafe.SliceData(b)), int(uint(len(b)) / size), int(uint(cap(b)) / size)}))
}

// Grow makes room for n more bytes, in memory that is aligned for any element.
func Grow(buf []byte, n int) []byte {
	if n <= cap(buf)-len(buf) {
		return buf
	}
	words := slices.Grow([]uint64(nil), (max(len(buf)+n, len(buf)+len(buf)/2)+7)/8)
	return append(Bytes(words), buf...)
}

// One returns the memory of *v, or nil.
func One[T any](v *T) []byte {
	if v == nil {
		return nil
	}
	return unsafe.Slice((*byte)(unsafe.Pointer(v)), unsafe.Sizeof(*v))
}

// Address returns where b starts.
func Address(b []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b))) }

// Overlap reports whether a and b share a byte.
func Overlap(a, b []byte) bool {
	return len(a) > 0 && len(b) > 0 &&
		Address(a) < Address(b)+uintptr(len(b)) && Address(b) < Address(a)+uintptr(len(a))
}

// Read returns the value whose bytes b starts with, and whether b is long enough.
func Read[T any](b []byte) (v T, ok bool) {
	raw := One(&v)
	return v, copy(raw, b) == len(raw)
}
