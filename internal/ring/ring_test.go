package ring_test

import (
	"math/rand/v2"
	"runtime"
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/internal/ring"
)

const messages = 20000

func message(i int) []byte { return check.Sequence[byte](i, i*i%61) }

// write sends the messages in both ways, and jumps to the second circle on the way.
func write(w ring.Writer, second []byte, rng *rand.Rand) {
	jumpAt := rng.IntN(messages)
	for i := range messages {
		msg := message(i)
		for w.Look(); !w.Fits(len(msg)); w.Look() {
			runtime.Gosched()
		}
		if i == jumpAt {
			w.JumpTo(second)
		}
		if w.Straight(len(msg)) && rng.IntN(2) == 0 {
			payload := w.Claim(len(msg))
			ring.Move(payload, unsafe.Pointer(unsafe.SliceData(msg)), len(msg))
			ring.Publish(payload, len(msg))
		} else {
			w.Write(ring.Whole, msg)
			w.EndMessage()
		}
	}
}

func TestMessagesArriveWholeAndInOrderAcrossAJump(t *testing.T) {
	for seed := range uint64(check.Seeds(4)) {
		var head atomic.Uint64
		first, second := make([]byte, 96), make([]byte, 1000)
		go write(ring.NewWriter(first, &head, uint32(1+seed*seed)), second, rand.New(rand.NewPCG(seed, 0)))
		r := ring.NewReader(first, &head)
		for i := 0; i < messages && !t.Failed(); {
			switch kind, n := r.Peek(); {
			case kind == 0:
				runtime.Gosched()
			case kind == ring.Jump:
				r.Follow(second)
			case r.Straight(n) && i%2 == 0:
				check.Equal(t, "a message taken in place", unsafe.Slice((*byte)(r.Take(n)), n), message(i))
				r.Free()
				i++
			default:
				got := make([]byte, n)
				r.Read(got)
				r.Advance(n, true)
				check.Equal(t, "a message that was copied", got, message(i))
				i++
			}
		}
		check.Equal(t, "the count", r.Consumed().Messages(), messages)
	}
}

func TestDepthAndRoomAreExact(t *testing.T) {
	for depth, want := range map[uint32]int{3: 3, 100: (96 - ring.Reserve) / 8} {
		var head atomic.Uint64
		w, accepted := ring.NewWriter(make([]byte, 96), &head, depth), 0
		for ; w.Fits(4); accepted++ {
			w.Write(ring.Whole, []byte("four"))
			w.EndMessage()
		}
		check.Equal(t, "the messages that fit", accepted, want)
	}
}

func TestBatchesKeepASecondRingAlike(t *testing.T) {
	var head, copyHead atomic.Uint64
	circle, copied := make([]byte, 200), make([]byte, 200)
	w, cursor := ring.NewWriter(circle, &head, 100), ring.At(circle, 0)
	copier, r := ring.NewWriter(copied, &copyHead, 100), ring.NewReader(copied, &copyHead)
	for sent, received := 0, 0; received < 1000; head.Store(copyHead.Load()) {
		for w.Look(); w.Fits(len(message(sent))); sent++ {
			w.Write(ring.Whole, message(sent))
			w.EndMessage()
		}
		records, first, second := cursor.Batch(100)
		check.Equal(t, "the batch fits", copier.Append(append(first[:len(first):len(first)], second...)), true)
		for ; records > 0; records, received = records-1, received+1 {
			_, n := r.Peek()
			got := make([]byte, n)
			r.Read(got)
			r.Advance(n, true)
			check.Equal(t, "the message", got, message(received))
		}
	}
	check.Equal(t, "a batch that is too long is taken", copier.Append(make([]byte, 200)), false)
}
