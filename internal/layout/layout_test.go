package layout

import (
	"reflect"
	"testing"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/internal/fault"
)

func TestElementsAreDescribedByTheirScalars(t *testing.T) {
	type celsius float32
	type vector struct{ X, Y, Z float64 }
	type padded struct {
		A int64
		B int8
	}
	shape := func(l *Layout, err error) []any {
		check.OK(t, err)
		return []any{l.Size, l.Kind, l.Units, l.Scalar()}
	}
	check.Equal(t, "int32", shape(Of[int32]()), []any{4, reflect.Int32, 1, true})
	check.Equal(t, "named", shape(Of[celsius]()), []any{4, reflect.Float32, 1, true})
	check.Equal(t, "array of structs", shape(Of[[2]vector]()), []any{48, reflect.Float64, 6, false})
	check.Equal(t, "padded", shape(Of[padded]()), []any{16, Opaque, 16, false})
}

func TestPointersAreNamedByField(t *testing.T) {
	type inner struct{ Names [2]string }
	type outer struct {
		N  int
		In inner
	}
	check.Is(t, check.Err(Of[outer]()), fault.ErrInvalid, "layout.outer", ".In.Names[]", "string")
	check.Is(t, check.Err(Of[*int]()), fault.ErrInvalid, "*int")
	check.Is(t, check.Err(Of[any]()), fault.ErrInvalid, "pointer")
	check.Is(t, check.Err(Of[struct{ M map[int]int }]()), fault.ErrInvalid, ".M")
	check.Is(t, check.Err(Of[struct{ S []int }]()), fault.ErrInvalid, ".S")
	check.Is(t, check.Err(Of[struct{}]()), fault.ErrInvalid, "no size")
}

func TestTypesOfOneNameAndSizeHashApart(t *testing.T) {
	first := func() uint64 {
		type pair struct{ A, B int32 }
		return check.Must(Of[pair]()).Hash
	}()
	type pair struct {
		A int32
		B float32
	}
	if first == check.Must(Of[pair]()).Hash {
		t.Error("the hashes are equal")
	}
}

func TestBytesAndElementsShareMemoryAndCapacity(t *testing.T) {
	s := make([]uint16, 2, 5)
	b := Bytes(s)
	b[2], b[3] = 1, 1
	back := Elements[uint16](b)
	check.Equal(t, "sizes", []int{len(b), cap(b), len(back), cap(back)}, []int{4, 10, 2, 5})
	check.Equal(t, "values", back, []uint16{0, 257})
	check.Equal(t, "overlap", []bool{Overlap(b[:2], b[1:]), Overlap(b[:2], b[2:]), Overlap(b[1:1], b)}, []bool{true, false, false})
}
