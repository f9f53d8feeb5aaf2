package codec_test

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"math/big"
	"math/rand"
	"net"
	"net/netip"
	"net/url"
	"os"
	"reflect"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"testing/quick"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/internal/codec"
	"github.com/weft-hpc/weft/internal/fault"
)

func roundTrip[T any](t *testing.T, v T) (got T) {
	t.Helper()
	data, err := codec.Marshal(&v)
	check.OK(t, err, codec.Unmarshal(data, &got))
	return got
}

// arrivesEqual tells nil from empty, as cmp does without options.
func arrivesEqual[T any](t *testing.T, v T) {
	t.Helper()
	if diff := cmp.Diff(v, roundTrip(t, v), cmp.Exporter(func(reflect.Type) bool { return true })); diff != "" {
		t.Errorf("%T (-sent +got):\n%s", v, diff)
	}
}

func to[T any](v T) *T { return &v }

type (
	list struct {
		Value int
		Next  *list
	}
	hidden   struct{ A, Name int }
	Shown    struct{ A int }
	level    int8
	lopsided []int

	awkward struct {
		hidden
		*Shown
		time.Time
		Name     string  `json:"-"`
		Empty    []int   `json:",omitempty"`
		Same     float32 `json:"Name"`
		Level    level
		Lopsided lopsided
	}

	everything struct {
		Text    string
		TEXT    string
		Bytes   []byte
		Fixed   [3]byte
		Numbers map[int8][]uint64
		Points  map[[2]int16]struct{ X, Y float32 }
		Twice   **int
		Slice   *[]string
		Nested  [][]*bool
		Z       complex128
		Address uintptr
		List    *list
		Levels  []level
	}
)

func (level) MarshalBinary() ([]byte, error)    { return nil, errors.New("it has no inverse") }
func (lopsided) MarshalBinary() ([]byte, error) { return nil, errors.New("it has no inverse") }

func TestBinaryValuesArriveEqual(t *testing.T) {
	arrivesEqual(t, (*int)(nil))
	arrivesEqual(t, to(0))
	arrivesEqual(t, to((*int)(nil)))
	arrivesEqual(t, []*[]int{nil, to([]int(nil)), {}})
	arrivesEqual(t, []map[string]*int{nil, {}, {"": nil, "\xff": to(0)}})
	arrivesEqual(t, [][]byte{nil, {}, {0}})
	arrivesEqual(t, [][]float64{nil, {}, {1, -2}})
	arrivesEqual(t, map[string]struct{}{"a": {}})
	arrivesEqual(t, make([]int, 200_000))
	arrivesEqual(t, awkward{hidden{1, 2}, &Shown{3}, time.Unix(4, 5).UTC(), "6", []int{}, 7, 8, lopsided{9}})
	arrivesEqual(t, awkward{})
	arrivesEqual(t, []any{nil, 1, uint8(2), float32(3), "4", []any{5i, []int{}}, map[string]any{"6": time.Second}, []byte{7}})
	arrivesEqual(t, map[any]any{1: 2, "1": int64(2)})
	arrivesEqual(t, []time.Time{{}, time.Date(20000, 1, 2, 3, 4, 5, 6, time.FixedZone("", 3600))})
	arrivesEqual(t, struct {
		*big.Int
		R  *big.Rat
		A  netip.Addr
		IP net.IP
		U  url.URL
	}{big.NewInt(-1), big.NewRat(1, 3), netip.MustParseAddr("::1"), net.IP{127, 0, 0, 1}, url.URL{Scheme: "a", Host: "b"}})
	for _, bits := range []uint64{1 << 63, 0x7ff8000000000123, math.Float64bits(math.Inf(-1))} {
		check.Equal(t, "bits", math.Float64bits(roundTrip(t, math.Float64frombits(bits))), bits)
	}
	for seed := range check.Seeds(100) {
		v, _ := quick.Value(reflect.TypeFor[everything](), rand.New(rand.NewSource(int64(seed))))
		arrivesEqual(t, v.Interface().(everything))
	}
}

type (
	Stamped struct {
		time.Time
		Count int
	}
	// sealed has encoding methods of its own, and embeds a type that has other methods.
	sealed struct {
		time.Month
		Day, secret byte
	}
)

func (s *sealed) MarshalBinary() ([]byte, error) { return []byte{byte(s.Month), s.Day, s.secret}, nil }

func (s *sealed) UnmarshalBinary(data []byte) error {
	*s = sealed{time.Month(data[0]), data[1], data[2]}
	return nil
}

func TestBinaryTellsAStructsOwnMethodsFromThoseOfAnEmbeddedField(t *testing.T) {
	type besideHidden struct {
		hidden
		time.Time
	}
	when := time.Unix(4, 5).UTC()
	arrivesEqual(t, []struct{ *big.Int }{{big.NewInt(3)}, {}})
	arrivesEqual(t, []struct{ *url.URL }{{&url.URL{Host: "a"}}, {}})
	arrivesEqual(t, besideHidden{hidden{1, 2}, when})
	arrivesEqual(t, struct{ Stamped }{Stamped{when, 6}})
	arrivesEqual(t, sealed{1, 2, 3})
}

func TestBinaryRefusesAMapWhoseKeysHaveBecomeEqual(t *testing.T) {
	type key struct{ Shown, hidden int }
	data := check.Must(codec.Marshal(map[key]int{{1, 1}: 1, {1, 2}: 2}))
	check.Is(t, codec.Unmarshal(data, new(map[key]int)), nil, "two keys")
}

func TestBinaryTakesAValueOrAPointerToIt(t *testing.T) {
	var value list
	var pointer *list
	var failure error
	check.OK(t, codec.Unmarshal(check.Must(codec.Marshal(&list{Value: 1})), &value), codec.Unmarshal(check.Must(codec.Marshal(value)), &pointer),
		codec.Unmarshal(check.Must(codec.Marshal(io.EOF)), &failure))
	check.Equal(t, "results", []any{pointer.Value, failure == io.EOF}, []any{1, true}) //nolint:errorlint // it is the very same
	check.Is(t, codec.Unmarshal(check.Must(codec.Marshal((*list)(nil))), &value), nil, "nil pointer")
	check.Is(t, codec.Unmarshal(nil, value), nil, "not a pointer")
}

var (
	errOwn      = errors.New("a program's own sentinel")
	errWrapping = fmt.Errorf("a sentinel that wraps another: %w", fs.ErrNotExist)
)

func TestErrorsKeepTheirTextAndTheirSentinels(t *testing.T) {
	sentinels := []error{
		io.EOF, io.ErrUnexpectedEOF, fs.ErrNotExist, fs.ErrInvalid, fault.ErrInvalid, fault.ErrBounds, context.DeadlineExceeded,
		os.ErrDeadlineExceeded, net.ErrClosed, strconv.ErrRange, syscall.ENOENT, syscall.EPIPE, errOwn, errWrapping,
	}
	sent := []error{errors.New("x"), check.Err(os.Open("/nowhere")), errors.Join(io.EOF, errOwn), &net.OpError{Op: "read", Err: net.ErrClosed}}
	for _, s := range sentinels {
		sent = append(sent, s, fmt.Errorf("wrapped: %w", s))
	}
	for _, err := range sent {
		got := roundTrip(t, roundTrip(t, struct{ Err error }{err})).Err
		check.Equal(t, "text", got.Error(), err.Error())
		check.Equal(t, err.Error()+" is a timeout", os.IsTimeout(got), errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded))
		for _, s := range sentinels {
			check.Equal(t, fmt.Sprintf("%q is %q", err, s), errors.Is(got, s), errors.Is(err, s))
		}
	}
	check.OK(t, roundTrip[error](t, nil))
}

func TestBinaryRefusesWhatItWouldChange(t *testing.T) {
	cycle, boxed := &list{}, []any{nil, nil}
	cycle.Next, boxed[0], boxed[1] = cycle, boxed, boxed
	for phrase, v := range map[string]any{
		"func() in field .F":           struct{ F func() }{},
		"in field .hidden is embedded": struct{ *hidden }{},
		"in field .error is embedded":  []struct{ error }{},
		"chan int":                     []chan int{},
		"has no exported fields":       struct{ M *sync.Mutex }{},
		"other than error and any":     []io.Reader{},
		"an any holds a codec_test.li": []any{list{}},
		"holds a nil *fs.PathError":    []error{(*fs.PathError)(nil)},
		"it is a cycle":                cycle,
		"nested more than":             boxed,
		"nil has no type":              nil,
	} {
		check.Is(t, check.Err(codec.Marshal(v)), nil, phrase)
	}
	data := check.Must(codec.Marshal(struct{ A, B int }{}))
	for _, other := range []any{new(struct{ A int }), new(struct{ A, C int }), new(struct{ B, A int }), new(struct{ A, B int32 }), new(any)} {
		check.Is(t, codec.Unmarshal(data, other), nil, "another type")
	}
}

func TestDamagedMessagesDoNotPanic(t *testing.T) {
	type message struct {
		All   everything
		Boxes map[any]any
		Err   error
	}
	random, refused := rand.New(rand.NewSource(1)), 0
	all, _ := quick.Value(reflect.TypeFor[everything](), random)
	whole := check.Must(codec.Marshal(message{all.Interface().(everything), map[any]any{1: []any{2}}, io.EOF}))
	for i := range 3000 {
		data := bytes.Clone(whole)
		data[len(data)-1-random.Intn([]int{80, len(data)}[i%2])] = byte(random.Int())
		if codec.Unmarshal(data, new(message)) != nil {
			refused++
		}
		check.Equal(t, "a message that is cut short fails", codec.Unmarshal(whole[:random.Intn(len(whole))], new(message)) != nil, true)
	}
	check.Equal(t, "some were refused", refused > 0, true)
}

func TestGobKeepsTheBytesAndTheResultsOfANewStream(t *testing.T) {
	type wide struct {
		Value int
		Box   any
	}
	type long struct{ Value, More int64 }
	gob.Register(Shown{})
	for range 3 {
		for _, v := range []any{list{1, &list{Value: 2}}, &list{Value: 300}, wide{4, Shown{5}}, wide{6, 7}, long{8, 9}, "10", Shown{11}, []list{{}}} {
			var want bytes.Buffer
			check.OK(t, gob.NewEncoder(&want).Encode(v))
			data := check.Must(codec.GobMarshal(v))
			check.Equal(t, "bytes", data, want.Bytes())
			for _, data := range [][]byte{data, data, data[:len(data)-1], data} {
				var got, fresh list
				err, freshErr := codec.GobUnmarshal(data, &got), gob.NewDecoder(bytes.NewReader(data)).Decode(&fresh)
				check.Equal(t, fmt.Sprintf("%T as a list", v), []any{got, fmt.Sprint(err)}, []any{fresh, fmt.Sprint(freshErr)})
			}
			clear(data) // which is the caller's
		}
	}
}

func BenchmarkSmallStruct(b *testing.B) {
	type small struct {
		ID     int
		Name   string
		Values []float64
	}
	run := func(name string, marshal func(any) ([]byte, error), unmarshal func([]byte, any) error) {
		b.Run(name, func(b *testing.B) {
			for v := (small{7, "seven", []float64{1, 2, 3}}); b.Loop(); {
				check.Must(0, unmarshal(check.Must(marshal(&v)), new(small)))
			}
		})
	}
	run("Gob", codec.GobMarshal, codec.GobUnmarshal)
	run("Binary", codec.Marshal, codec.Unmarshal)
}
