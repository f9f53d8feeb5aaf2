package ofi

// #include "batch.h"
import "C"

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"syscall"
	"unsafe"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
)

// An Address identifies an [Endpoint] for as long as that is open, like the result of fi_getname. It is comparable and
// holds no pointers, so it can be an element of an MPI message. It can also be marshalled as bytes or as text, with a
// checksum, for hosts of the same byte order.
type Address struct{ words [12]uint64 }

const _ = -uint(unsafe.Sizeof(Address{}) - C.sizeof_weft_address)

func (a *Address) c() *C.weft_address { return (*C.weft_address)(unsafe.Pointer(a)) }

func addressOf(a *C.weft_address) Address { return *(*Address)(unsafe.Pointer(a)) }

func (a *Address) provider() []byte {
	name, _, _ := bytes.Cut(layout.One(&a.c().provider), []byte{0})
	return name
}

// refusal returns the cause for an address that own could not add.
func (a *Address) refusal(own *Address, code C.int) error {
	switch errno := syscall.Errno(-code); {
	case a.c().id == 0:
		return fault.Invalid("the address is empty")
	case errno == syscall.EPROTOTYPE:
		return fault.Invalid("the address is on provider %q, and this endpoint on %q", a.provider(), own.provider())
	case errno == syscall.EAFNOSUPPORT:
		return fault.Invalid("the address is damaged, or of another family than this one")
	case errno == syscall.ELOOP:
		return fault.New(errors.ErrUnsupported, "the shm provider crashes if two peers share a process; use tcp")
	}
	return fmt.Errorf("the provider takes no more peers, or not this one: %w", cause(code))
}

// seal returns a value's bytes after their checksum, without the zeros at the end.
func seal(value []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(nil, crc32.ChecksumIEEE(value)), bytes.TrimRight(value, "\x00")...)
}

func unseal[T any](op string, v *T, data []byte) error {
	var value T
	if copy(layout.One(&value), data[min(4, len(data)):]); !bytes.Equal(seal(layout.One(&value)), data) {
		return fault.Wrap(op, fault.None, fault.Invalid("the data is damaged, or is not an %T", value))
	}
	*v = value
	return nil
}

// MarshalBinary encodes the address in at most 100 bytes. It never fails.
func (a Address) MarshalBinary() ([]byte, error) { return seal(layout.One(&a)), nil }

// UnmarshalBinary decodes the result of MarshalBinary. It fails with [ErrInvalid] if the data is damaged.
func (a *Address) UnmarshalBinary(data []byte) error {
	return unseal("Address.UnmarshalBinary", a, data)
}

// String encodes the address as one word, which is safe in a URL or a command line. UnmarshalText decodes it.
func (a Address) String() string {
	return "ofi-" + base64.RawURLEncoding.EncodeToString(seal(layout.One(&a)))
}

// MarshalText returns the same text as String. It never fails.
func (a Address) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalText decodes the result of String or MarshalText, and ignores space around it. It fails with [ErrInvalid] if
// the text is damaged.
func (a *Address) UnmarshalText(text []byte) error {
	data, _ := base64.RawURLEncoding.AppendDecode(nil, bytes.TrimPrefix(bytes.TrimSpace(text), []byte("ofi-"))) // the checksum tells
	return unseal("Address.UnmarshalText", a, data)
}

// A Peer is the number by which one [Endpoint] refers to another, like an fi_addr_t. It comes from [Endpoint.AddPeer]
// or from the [Status] of a message, and has a meaning only on that endpoint.
type Peer int

const (
	// AnyPeer lets a receive match a message from any peer.
	AnyPeer Peer = -1
	// AnyTag lets a receive match a message with any tag.
	AnyTag uint64 = 1<<64 - 1
)
