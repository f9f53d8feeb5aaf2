// Package codec turns Go values into bytes and back, for mpi.Gob and mpi.Binary.
//
// A message of Binary's is a hash of the type's structure, a byte that says which pointer to the value is nil, and a sequence
// of CBOR items. Most values are one item. Where CBOR's library would change a value, or could not take it, plan.go has it
// taken apart, and each part is an item.
package codec

import (
	"bytes"
	"encoding"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"unsafe"

	"github.com/fxamacker/cbor/v2"

	"github.com/weft-hpc/weft/internal/fault"
)

const (
	headerSize = 9
	// maxDepth is how deeply the parts of a value may nest. It is what stops a cycle.
	maxDepth = 100_000
	absent   = -1 // in place of a length or a type, for nil
)

// These fail only for options that are out of range.
var (
	encoder, _ = cbor.EncOptions{NaNConvert: cbor.NaNConvertNone, InfConvert: cbor.InfConvertNone}.UserBufferEncMode()
	decoder, _ = cbor.DecOptions{
		MaxNestedLevels: math.MaxUint16, MaxArrayElements: math.MaxInt32, MaxMapPairs: math.MaxInt32,
		UTF8: cbor.UTF8DecodeInvalid, FieldNameMatching: cbor.FieldNameMatchingCaseSensitive,
	}.DecMode()
)

var (
	errDeep    = fmt.Errorf("it is a cycle, or is nested more than %d deep", maxDepth)
	errOther   = errors.New("the message was made from another type, or by another codec")
	errKeys    = errors.New("two keys of a map differ only in what does not travel, such as unexported fields")
	errGarbled = errors.New("the message is damaged")
)

// base returns the type that some pointers lead to, and how many they are.
func base(t reflect.Type) (_ reflect.Type, pointers int) {
	for ; t.Kind() == reflect.Pointer && t.Name() == ""; pointers++ {
		t = t.Elem()
	}
	return t, pointers
}

// Marshal encodes v, or what v points to.
func Marshal(v any) ([]byte, error) {
	var out bytes.Buffer
	out.Grow(128)
	err := MarshalTo(&out, v)
	return out.Bytes(), err
}

// MarshalTo is Marshal to the end of a buffer.
func MarshalTo(out *bytes.Buffer, v any) error {
	if v == nil {
		return errors.New("nil has no type")
	}
	value := reflect.ValueOf(v)
	t, pointers := base(value.Type())
	r := rootOf(t)
	if r.err != nil {
		if failure, ok := v.(error); ok {
			return MarshalTo(out, &failure)
		}
		return r.err
	}
	for ; pointers > 0 && !value.IsNil(); pointers-- {
		value = value.Elem()
	}
	out.Write(append(binary.LittleEndian.AppendUint64(out.AvailableBuffer(), r.hash), byte(pointers)))
	w := writer{out: out}
	if pointers == 0 {
		w.value(value, r.plan, 0)
	}
	return w.err
}

// Unmarshal decodes data into the zero value that v points to. It does not keep data.
func Unmarshal(data []byte, v any) error {
	value := reflect.ValueOf(v)
	if value.Kind() != reflect.Pointer || value.IsNil() {
		return fmt.Errorf("%T is not a pointer to a value", v)
	}
	t, pointers := base(value.Type().Elem())
	r := rootOf(t)
	switch {
	case r.err != nil:
		return r.err
	case len(data) < headerSize || binary.LittleEndian.Uint64(data) != r.hash:
		return errOther
	case int(data[headerSize-1]) > pointers:
		return errors.New("the message holds a nil pointer")
	}
	for value = value.Elem(); pointers > int(data[headerSize-1]); pointers-- {
		value.Set(reflect.New(value.Type().Elem()))
		value = value.Elem()
	}
	in := reader{rest: data[headerSize:]}
	if pointers == 0 {
		in.value(value, r.plan, 0)
	}
	if in.err == nil && len(in.rest) > 0 {
		return errGarbled
	}
	return in.err
}

// writer keeps the first error, after which it does nothing.
type writer struct {
	out *bytes.Buffer
	err error
}

func (w *writer) item(v any) {
	if w.err == nil {
		w.err = encoder.MarshalToBuffer(v, w.out)
	}
}

// memoryOf returns that of a slice of numbers, which is nil only if the slice is.
func memoryOf(v reflect.Value) []byte {
	return unsafe.Slice((*byte)(v.UnsafePointer()), v.Len()*int(v.Type().Elem().Size()))
}

// pointerTo returns a pointer to v, or to a copy of it.
func pointerTo(v reflect.Value) any {
	if !v.CanAddr() {
		made := reflect.New(v.Type())
		made.Elem().Set(v)
		return made.Interface()
	}
	return v.Addr().Interface()
}

func (w *writer) value(v reflect.Value, p *plan, depth int) {
	var data []byte
	switch {
	case w.err != nil:
		return
	case depth > maxDepth:
		w.err = errDeep
	case p.way == whole && v.CanAddr(): // which spares a copy
		w.item(v.Addr().Interface())
		return
	case p.way == whole:
		w.item(v.Interface())
		return
	case p.way == inParts:
		w.parts(v, p, depth+1)
		return
	case p.way == asMemory:
		data = memoryOf(v)
	case p.way == asBinary:
		data, w.err = pointerTo(v).(encoding.BinaryMarshaler).MarshalBinary()
	case p.way == asGob:
		data, w.err = pointerTo(v).(gob.GobEncoder).GobEncode()
	default:
		data, w.err = pointerTo(v).(encoding.TextMarshaler).MarshalText()
	}
	w.item(data)
}

func (w *writer) parts(v reflect.Value, p *plan, depth int) {
	switch kind := v.Kind(); {
	case kind == reflect.Struct:
		for _, f := range p.fields {
			w.value(v.FieldByIndex(f.index), f.plan, depth)
		}
	case kind == reflect.Complex64 || kind == reflect.Complex128:
		w.item([2]float64{real(v.Complex()), imag(v.Complex())})
	case kind < reflect.Array || kind == reflect.String:
		w.item(v.Convert(plainType(kind)).Interface())
	case kind != reflect.Array && v.IsNil():
		w.item(absent)
	case kind == reflect.Pointer:
		w.item(0)
		w.value(v.Elem(), p.elem, depth)
	case kind == reflect.Interface:
		w.box(v.Elem(), depth)
	case kind == reflect.Map:
		w.item(v.Len())
		for entries := v.MapRange(); w.err == nil && entries.Next(); {
			w.value(entries.Key(), p.key, depth)
			w.value(entries.Value(), p.elem, depth)
		}
	default:
		w.item(v.Len())
		for i := 0; i < v.Len() && w.err == nil; i++ {
			w.value(v.Index(i), p.elem, depth)
		}
	}
}

// plainType returns a type without methods that holds any boolean, string or real number of a kind.
func plainType(kind reflect.Kind) reflect.Type {
	if kind == reflect.Uintptr {
		kind = reflect.Uint64
	}
	return boxed[slices.IndexFunc(boxed, func(t reflect.Type) bool { return t.Kind() == kind })]
}

// box writes what an interface holds.
func (w *writer) box(v reflect.Value, depth int) {
	if err, ok := v.Interface().(error); ok {
		if v.Kind() == reflect.Pointer && v.IsNil() {
			w.err = fmt.Errorf("an interface holds a nil %v, which is an error without a text", v.Type())
			return
		}
		w.item(0)
		w.item(fault.ReportOf(err))
	} else if place := slices.Index(boxed, v.Type()); place > 0 {
		w.item(place)
		w.value(v, rootOf(v.Type()).plan, depth)
	} else {
		w.err = fmt.Errorf("an any holds a %v, which the receiver could not make; give the value that type in place of any", v.Type())
	}
}

// reader is the writer's counterpart.
type reader struct {
	rest []byte
	err  error
}

func (r *reader) item(v any) {
	if r.err == nil {
		r.rest, r.err = decoder.UnmarshalFirst(r.rest, v)
	}
}

func (r *reader) value(v reflect.Value, p *plan, depth int) {
	switch {
	case r.err != nil:
	case depth > maxDepth:
		r.err = errDeep
	case p.way == whole:
		r.item(v.Addr().Interface())
	case p.way == inParts:
		r.parts(v, p, depth+1)
	default:
		var data []byte
		switch r.item(&data); {
		case r.err != nil:
		case p.way == asMemory && len(data)%int(v.Type().Elem().Size()) != 0:
			r.err = errGarbled
		case p.way == asMemory && data == nil:
		case p.way == asMemory:
			n := len(data) / int(v.Type().Elem().Size())
			v.Set(reflect.MakeSlice(v.Type(), n, n))
			copy(memoryOf(v), data)
		case p.way == asBinary:
			r.err = v.Addr().Interface().(encoding.BinaryUnmarshaler).UnmarshalBinary(data)
		case p.way == asGob:
			r.err = v.Addr().Interface().(gob.GobDecoder).GobDecode(data)
		default:
			r.err = v.Addr().Interface().(encoding.TextUnmarshaler).UnmarshalText(data)
		}
	}
}

func (r *reader) parts(v reflect.Value, p *plan, depth int) {
	switch kind := v.Kind(); {
	case kind == reflect.Struct:
		for _, f := range p.fields {
			r.value(v.FieldByIndex(f.index), f.plan, depth)
		}
	case kind == reflect.Complex64 || kind == reflect.Complex128:
		var c [2]float64
		r.item(&c)
		v.SetComplex(complex(c[0], c[1]))
	case kind < reflect.Array || kind == reflect.String:
		plain := reflect.New(plainType(kind))
		r.item(plain.Interface())
		v.Set(plain.Elem().Convert(v.Type()))
	default:
		var n int
		if r.item(&n); r.err == nil && n != absent {
			r.container(v, p, n, depth)
		}
	}
}

// container reads what is not nil. n is its length, or for an interface the place of its type.
func (r *reader) container(v reflect.Value, p *plan, n, depth int) {
	switch t, kind := v.Type(), v.Kind(); {
	case n < 0, kind == reflect.Interface && (n >= len(boxed) || !boxed[n].AssignableTo(t)), kind == reflect.Array && n != v.Len(),
		(kind == reflect.Slice || kind == reflect.Map) && n > len(r.rest) && t.Elem().Size() > 0:
		r.err = errGarbled
	case kind == reflect.Pointer:
		v.Set(reflect.New(t.Elem()))
		r.value(v.Elem(), p.elem, depth)
	case kind == reflect.Interface && n == 0:
		var report fault.Report
		r.item(&report)
		v.Set(reflect.ValueOf(report.Restore()))
	case kind == reflect.Interface:
		held := reflect.New(boxed[n]).Elem()
		r.value(held, rootOf(boxed[n]).plan, depth)
		v.Set(held)
	case kind == reflect.Map:
		v.Set(reflect.MakeMapWithSize(t, min(n, len(r.rest))))
		for i := 0; i < n && r.err == nil; i++ {
			key, elem := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
			r.value(key, p.key, depth)
			if r.value(elem, p.elem, depth); !key.Comparable() {
				r.err = errGarbled
			} else {
				v.SetMapIndex(key, elem)
			}
		}
		if r.err == nil && v.Len() < n {
			r.err = errKeys
		}
	default:
		if kind == reflect.Slice {
			v.Set(reflect.MakeSlice(t, n, n))
		}
		for i := 0; i < n && r.err == nil; i++ {
			r.value(v.Index(i), p.elem, depth)
		}
	}
}
