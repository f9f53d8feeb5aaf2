package mpi

import (
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/weft-hpc/weft/internal/codec"
	"github.com/weft-hpc/weft/internal/fault"
)

// A Codec turns Go values into bytes and back, for [SendValue] and its like. It must be safe for goroutines
// to share. Unmarshal gets a pointer to a zero value, and may keep data.
type Codec interface {
	Marshal(v any) ([]byte, error)
	Unmarshal(data []byte, v any) error
}

// Gob is the default [Codec]: package encoding/gob, with a stream for each message. It has gob's rules, by which a
// value may arrive changed:
//   - Only exported fields travel, and the types inside an interface must be registered. So most errors cannot be sent.
//   - A nil pointer cannot be sent, except in a field. There, a pointer to a zero value arrives as nil, as does an empty slice.
//   - The receiver's type need only be compatible. Fields are matched by name, and those that one side lacks are ignored. So
//     a struct that shares one field with the sender's is no [ErrType].
//
// [Binary] has none of these surprises, and is faster.
type Gob struct{}

// Marshal encodes v.
func (Gob) Marshal(v any) ([]byte, error) { return codec.GobMarshal(v) }

// Unmarshal decodes data into v.
func (Gob) Unmarshal(data []byte, v any) error { return codec.GobUnmarshal(data, v) }

// Binary is a fast [Codec] that changes nothing silently. It is built on CBOR (RFC 8949). A value arrives equal to what was
// sent, with its nil pointers, its pointers to zero, and its nil and empty slices and maps, except for these differences:
//   - Unexported fields stay behind.
//   - Parts that shared memory arrive as separate copies.
//   - An error arrives as one with the same text, in which [errors.Is] finds the same sentinels: the standard library's, Weft's,
//     and any other by its type and text. [errors.As] finds only a [syscall.Errno]. A field of the error's own type keeps more.
//   - A type that has MarshalBinary, GobEncode or, if it is a struct, MarshalText arrives as that method and its inverse
//     have it. So a [time.Time] keeps its instant and its offset, but not the name of its zone or its monotonic clock.
//     But a struct that embeds such a type through a pointer, or beside other exported fields, travels field by field,
//     even if it has those methods itself.
//
// These are refused, with an error that names the cause: channels and functions; a struct with no exported fields; an interface
// other than error and any; an embedded error, or an embedded pointer to an unexported struct that has exported fields; a cycle,
// or a nesting deeper than 100,000. The receiver refuses a map of which two keys have become equal. An any may hold an error,
// a boolean, a number, a string, a time.Time or a time.Duration, or a slice or a map from strings of one of those or of any.
//
// The receiver's type must have the same structure as the sender's, which means the same kinds, and the same exported fields in the same
// order. Any other is refused. A *T may be received as a T, unless it is nil, and a T as a *T.
type Binary struct{}

// Marshal encodes v.
func (Binary) Marshal(v any) ([]byte, error) { return codec.Marshal(v) }

// Unmarshal decodes data into v.
func (Binary) Unmarshal(data []byte, v any) error { return codec.Unmarshal(data, v) }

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
	if chosen, ok := c.core().Codec().(Codec); ok {
		return chosen
	}
	return Gob{}
}

// encode gives the codec a pointer, which keeps a T that is an interface from turning into what it holds.
func encode[T any](with Codec, v T) ([]byte, error) {
	data, err := with.Marshal(&v)
	return data, encodingError[T](err)
}

func encodingError[T any](err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: cannot encode %v: %w", fault.ErrInvalid, reflect.TypeFor[T](), err)
}

func decode[T any](with Codec, data []byte) (T, error) {
	var v T
	if err := with.Unmarshal(data, &v); err != nil {
		return *new(T), fmt.Errorf("%w: cannot decode %v: %w", fault.ErrType, reflect.TypeFor[T](), err)
	}
	return v, nil
}
