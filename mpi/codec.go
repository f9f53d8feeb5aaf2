package mpi

import (
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/weft-hpc/weft/internal/codec"
	"github.com/weft-hpc/weft/internal/fault"
)

// Codec converts Go values to bytes and back, for [SendValue] and the other calls whose names end in Value. Choose one
// with [Comm.SetCodec].
//
// A Codec must be safe for concurrent use. Marshal gets a pointer to the value. Unmarshal gets a pointer to a zero
// value, and may keep data after it has returned.
type Codec interface {
	Marshal(v any) ([]byte, error)
	Unmarshal(data []byte, v any) error
}

// Gob is the default [Codec]. It uses package encoding/gob, and each message is a gob stream of its own. By gob's
// rules, the value that arrives may differ from the one that was sent:
//   - Only exported fields are sent, and the types inside an interface must be registered. So most errors cannot be
//     sent.
//   - A nil pointer can be sent only as a field of a struct. A field that points to a zero value arrives as nil, and so
//     does an empty slice.
//   - The receiver's type need only be compatible with the sender's. Fields are matched by name, and those that one
//     side lacks are ignored. So two structs with a single field in common do not cause [ErrType].
//
// [Binary] has none of these surprises, and is faster.
type Gob struct{}

// Marshal encodes v.
func (Gob) Marshal(v any) ([]byte, error) { return codec.GobMarshal(v) }

// Unmarshal decodes data into v.
func (Gob) Unmarshal(data []byte, v any) error { return codec.GobUnmarshal(data, v) }

// Binary is a fast [Codec] that is built on CBOR (RFC 8949). A value arrives equal to the one that was sent. Nil
// pointers stay distinct from pointers to zero, and nil slices and maps from empty ones. These are the only
// differences:
//   - Unexported fields are not sent.
//   - Parts of the value that shared memory arrive as separate copies.
//   - An error arrives as another error with the same text, in which [errors.Is] finds the same sentinel errors. It
//     recognises those of the standard library and of Weft, and any other by its type and text. [errors.As] finds only
//     a [syscall.Errno]. To keep more of an error, send it in a field of its own concrete type.
//   - A type that has MarshalBinary or GobEncode, or a struct that has MarshalText, is encoded by that method and
//     decoded by its inverse. So a [time.Time] keeps its instant and its offset, but not the name of its zone or its
//     monotonic clock. But a struct that embeds such a type through a pointer, or beside other exported fields, is sent
//     field by field, even if it has those methods itself.
//
// Binary refuses to encode the following, with an error that names the cause:
//   - channels and functions;
//   - a struct with no exported fields;
//   - an interface type other than error and any;
//   - an embedded error, or an embedded pointer to an unexported struct that has exported fields;
//   - a cycle, or a value that is nested more than 100,000 levels deep.
//
// An any may hold an error, a boolean, a number, a string, a time.Time or a time.Duration. It may also hold a slice, or
// a map with string keys, whose elements are one of those or any.
//
// The receiver's type must have the same structure as the sender's: the same kinds, and the same exported fields in the
// same order. As an exception, a T may be received as a *T, and a *T that is not nil as a T. The receiver refuses any
// other type, and also a map in which two keys have become equal.
type Binary struct{}

// Marshal encodes v.
func (Binary) Marshal(v any) ([]byte, error) { return codec.Marshal(v) }

// Unmarshal decodes data into v.
func (Binary) Unmarshal(data []byte, v any) error { return codec.Unmarshal(data, v) }

// JSON is a [Codec] that uses package encoding/json, so ranks written in other languages can read its messages.
type JSON struct{}

// Marshal encodes v.
func (JSON) Marshal(v any) ([]byte, error) { return json.Marshal(v) }

// Unmarshal decodes data into v.
func (JSON) Unmarshal(data []byte, v any) error { return json.Unmarshal(data, v) }

// SetCodec chooses how this rank encodes and decodes values on c, and on the communicators that it creates from c
// afterwards. Nil means [Gob]. The call is not collective, but ranks that exchange values must choose the same codec.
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
