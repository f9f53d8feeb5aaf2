package mailbox

import (
	"encoding/binary"
	"hash/fnv"
	"io"
	"reflect"
	"unsafe"

	"github.com/weft-hpc/weft/mpi"
)

// A lane is a stream of batches to one peer. Each has a credit of its own, which comes back as the peer finishes with its batches.
//
// No lane waits in a circle. What handlers have posted is always handled. What the program has posted waits until those
// queues are short. A batch that is to be passed on waits until the lanes that pass on for the same poster are short.

// route is the part of its way that a value is on.
type route uint8

const (
	direct  route = iota // all of it
	toRelay              // its record begins with its receiver's rank
	relayed              // its record begins with its sender's rank
	routes
)

// poster is who has posted a value.
type poster uint8

const (
	program poster = iota
	handler
	posters
)

const (
	lanesPerPeer = int(routes) * int(posters)
	// window is how many batches a lane may have on their way.
	window   = 4
	minBatch = 2 << 10
	maxBatch = 32 << 10
	// maxQueued is how many bytes of one kind of lane may wait for credit before their sources are held back.
	maxQueued = 1 << 20
)

func laneNumber(by poster, way route) int { return int(by)*int(routes) + int(way) }

type lane struct {
	open   []byte   // the batch that is being filled, or nil
	sealed [][]byte // those that wait for credit
	sent   int      // how many the peer has not finished with
	listed bool     // it is among the box's open lanes
}

// header begins each batch. One with nothing after it gives back a lane's credit.
type header struct {
	lane  uint32 // its laneNumber
	hash  uint32 // of the type of the values
	epoch uint64 // how many calls of Quiesce had succeeded when its values were posted
}

const (
	headerSize = int(unsafe.Sizeof(header{}))
	rankSize   = 4
)

func headerOf(batch []byte) *header { return (*header)(unsafe.Pointer(&batch[0])) }

// format is how the values of one type are written in a batch.
type format struct {
	size int  // of a value that holds no pointer and travels as it lies in memory, or encoded
	text bool // it is a string, and travels as its bytes
	hash uint32
}

const encoded = -1 // its record has a length, and then that many bytes

func formatOf[T any]() (format, error) {
	t, hash := reflect.TypeFor[T](), fnv.New32a()
	f := format{size: encoded, text: t.Kind() == reflect.String}
	if t.Size() > 0 && !holdsPointer(t) {
		f.size = int(t.Size())
	}
	// The encoding of nothing tells the type's structure, if the codec takes the type.
	sample, err := mpi.Binary{}.Marshal(new([]T))
	if _, _ = io.WriteString(hash, t.String()+string(sample)+string(rune(f.size))); f.size != encoded { // a hash cannot fail
		err = nil
	}
	f.hash = hash.Sum32()
	return f, err
}

func holdsPointer(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return holdsPointer(t.Elem())
	case reflect.Struct:
		for i := range t.NumField() {
			if holdsPointer(t.Field(i).Type) {
				return true
			}
		}
		return false
	}
	return t.Kind() > reflect.Complex128
}

// bytesOf returns what stands for *v in a record. It may share v's memory.
func bytesOf[T any](f *format, v *T) ([]byte, error) {
	switch {
	case f.size != encoded:
		return unsafe.Slice((*byte)(unsafe.Pointer(v)), f.size), nil
	case f.text:
		s := *(*string)(unsafe.Pointer(v))
		return unsafe.Slice(unsafe.StringData(s), len(s)), nil
	}
	copied := *v // so that v itself need not be on the heap
	return mpi.Binary{}.Marshal(&copied)
}

// valueOf is the inverse of bytesOf.
func valueOf[T any](f *format, data []byte) (v T, err error) {
	switch {
	case f.size != encoded:
		return *(*T)(unsafe.Pointer(&data[0])), nil
	case f.text:
		*(*string)(unsafe.Pointer(&v)) = string(data)
		return v, nil
	}
	decoded := new(T)
	err = mpi.Binary{}.Unmarshal(data, decoded)
	return *decoded, err
}

// roomFor returns at least what a record takes.
func (f *format) roomFor(way route, data []byte) (n int) {
	if n = len(data); f.size == encoded {
		n += binary.MaxVarintLen64
	}
	if way != direct {
		n += rankSize
	}
	return n
}

func (f *format) appendRecord(batch []byte, way route, rank int, data []byte) []byte {
	if way != direct {
		batch = binary.NativeEndian.AppendUint32(batch, uint32(rank))
	}
	if f.size == encoded {
		batch = binary.AppendUvarint(batch, uint64(len(data)))
	}
	return append(batch, data...)
}

// nextRecord is the inverse of appendRecord. The rank of a direct record is the peer's.
func (f *format) nextRecord(records []byte, way route, peer int) (rank int, data, rest []byte) {
	if rank = peer; way != direct {
		rank, records = int(binary.NativeEndian.Uint32(records)), records[rankSize:]
	}
	size := f.size
	if size == encoded {
		n, skip := binary.Uvarint(records)
		size, records = int(n), records[skip:]
	}
	return rank, records[:size], records[size:]
}
