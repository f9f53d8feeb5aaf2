package mpi

import (
	"bytes"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"github.com/weft-hpc/weft/internal/fault"
)

// A Codec turns Go values into bytes and back, for [SendValue] and its like. It must be safe for goroutines
// to share. Unmarshal gets a pointer to a zero value, and may keep data.
type Codec interface {
	Marshal(v any) ([]byte, error)
	Unmarshal(data []byte, v any) error
}

// Gob is the default [Codec]: package encoding/gob, with a stream for each message. As there, only exported
// fields travel, and the types inside an interface must be registered.
type Gob struct{}

// Marshal encodes v.
func (Gob) Marshal(v any) ([]byte, error) {
	for p := reflect.ValueOf(v); p.Kind() == reflect.Pointer; p = p.Elem() {
		if p.IsNil() { // for which gob would write a stream that it cannot read
			return nil, errors.New("gob cannot encode a nil pointer")
		}
	}
	var b bytes.Buffer
	err := gob.NewEncoder(&b).Encode(v)
	return b.Bytes(), err
}

// Unmarshal decodes data into v.
func (Gob) Unmarshal(data []byte, v any) error {
	return gob.NewDecoder(bytes.NewReader(data)).Decode(v)
}

// JSON is the [Codec] of package encoding/json, which ranks in other languages can read.
type JSON struct{}

// Marshal encodes v.
func (JSON) Marshal(v any) ([]byte, error) { return json.Marshal(v) }

// Unmarshal decodes data into v.
func (JSON) Unmarshal(data []byte, v any) error { return json.Unmarshal(data, v) }

// SetCodec chooses how this rank encodes values on c, and on the communicators that are then made from it.
// Nil means [Gob].
func (c *Comm) SetCodec(codec Codec) error { return c.core().SetCodec(codec) }

func (c *Comm) codec() Codec {
	if codec, ok := c.core().Codec().(Codec); ok {
		return codec
	}
	return Gob{}
}

// encode gives the codec a pointer, which keeps a T that is an interface from turning into what it holds.
func encode[T any](c *Comm, v T) ([]byte, error) {
	data, err := c.codec().Marshal(&v)
	if err != nil {
		return nil, fmt.Errorf("%w: cannot encode %v: %w", fault.ErrInvalid, reflect.TypeFor[T](), err)
	}
	return data, nil
}

func decode[T any](c *Comm, data []byte) (T, error) {
	var v, zero T
	if err := c.codec().Unmarshal(data, &v); err != nil {
		return zero, fmt.Errorf("%w: cannot decode %v: %w", fault.ErrType, reflect.TypeFor[T](), err)
	}
	return v, nil
}
