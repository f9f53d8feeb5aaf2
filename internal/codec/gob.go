package codec

import (
	"bytes"
	"encoding/gob"
	"errors"
	"reflect"
	"slices"
	"sync"
)

// Each message of gob's is a stream of its own, which describes its types and then gives the value. Describing and compiling
// the types takes twenty times as long as a small value does. So encoders and decoders that have seen those are kept, and the
// descriptions are put in front of what they write, or taken off what they read. The bytes are those of a new encoder.

// gobType holds the encoders and the decoders of one type.
type gobType struct {
	fixed              bool // it holds no interface, whose contents would bring in more types
	encoders, decoders sync.Pool
}

type gobEncoder struct {
	*gob.Encoder
	out   bytes.Buffer
	types []byte
}

type gobDecoder struct {
	*gob.Decoder
	in    bytes.Reader
	types []byte
}

var gobTypes sync.Map // reflect.Type to *gobType

func gobTypeOf(t reflect.Type) *gobType {
	g, ok := gobTypes.Load(t)
	if !ok {
		g, _ = gobTypes.LoadOrStore(t, &gobType{fixed: t != nil && !holdsInterface(t, map[reflect.Type]bool{})})
	}
	return g.(*gobType)
}

func holdsInterface(t reflect.Type, seen map[reflect.Type]bool) bool {
	if seen[t] {
		return false
	}
	switch seen[t] = true; t.Kind() {
	case reflect.Struct:
		for i := range t.NumField() {
			if f := t.Field(i); f.IsExported() && holdsInterface(f.Type, seen) {
				return true
			}
		}
	case reflect.Map:
		return holdsInterface(t.Key(), seen) || holdsInterface(t.Elem(), seen)
	case reflect.Array, reflect.Slice, reflect.Pointer:
		return holdsInterface(t.Elem(), seen)
	}
	return t.Kind() == reflect.Interface
}

// GobMarshal encodes v.
func GobMarshal(v any) ([]byte, error) {
	for p := reflect.ValueOf(v); p.Kind() == reflect.Pointer; p = p.Elem() {
		if p.IsNil() { // for which gob would write a stream that it cannot read
			return nil, errors.New("gob cannot encode a nil pointer")
		}
	}
	g := gobTypeOf(reflect.TypeOf(v))
	e, used := g.encoders.Get().(*gobEncoder)
	if !used {
		e = new(gobEncoder)
		e.Encoder = gob.NewEncoder(&e.out)
	}
	e.out = *bytes.NewBuffer(slices.Clip(e.types)) // so that the first write makes a copy
	if err := e.Encode(v); err != nil {
		return nil, err
	}
	data := e.out.Bytes()
	if e.out = (bytes.Buffer{}); g.fixed {
		if !used {
			e.types = slices.Clone(data[:max(valueAt(data), 0)])
		}
		g.encoders.Put(e)
	}
	return data, nil
}

// GobUnmarshal decodes data into v.
func GobUnmarshal(data []byte, v any) error {
	g, at := gobTypeOf(reflect.TypeOf(v)), valueAt(data)
	if !g.fixed || at < 0 {
		return gob.NewDecoder(bytes.NewReader(data)).Decode(v)
	}
	d, used := g.decoders.Get().(*gobDecoder)
	if used && bytes.Equal(d.types, data[:at]) {
		d.in.Reset(data[at:])
	} else {
		d = &gobDecoder{types: slices.Clone(data[:at])}
		d.in.Reset(data)
		d.Decoder = gob.NewDecoder(&d.in)
	}
	err := d.Decode(v)
	if d.in.Reset(nil); err == nil {
		g.decoders.Put(d)
	}
	return err
}

// valueAt returns where the value of a stream begins, or -1 unless the stream is descriptions and then a value in one piece.
// Each piece is its length and the id of a type, which is negative in a description.
func valueAt(stream []byte) int {
	for at := 0; ; {
		length, n := gobUint(stream[at:])
		if n == 0 || length > uint64(len(stream)-at-n) {
			return -1
		}
		end := at + n + int(length)
		switch id, _ := gobUint(stream[at+n : end]); {
		case id&1 != 0:
			at = end
		case end == len(stream):
			return at
		default:
			return -1
		}
	}
}

// gobUint returns the number that b starts with, and how many bytes it takes, or 0 if it is cut short.
func gobUint(b []byte) (v uint64, n int) {
	switch {
	case len(b) == 0 || b[0] >= 0x80 && len(b) <= int(-b[0]):
		return 0, 0
	case b[0] < 0x80:
		return uint64(b[0]), 1
	}
	n = 1 + int(-b[0])
	for _, digit := range b[1:n] {
		v = v<<8 | uint64(digit)
	}
	return v, n
}
