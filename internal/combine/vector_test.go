package combine

import (
	"fmt"
	"math"
	"reflect"
	"testing"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
)

func testExtremes[T float32 | float64](t *testing.T) {
	values := []float64{math.NaN(), -math.NaN(), math.Inf(1), math.Inf(-1), 0, math.Copysign(0, -1), 1, -1, 1.5, -2.25, 1e-40}
	var left, right, least, greatest []T
	for _, a := range values {
		for _, b := range values {
			left, right = append(left, T(a)), append(right, T(b))
			least, greatest = append(least, min(T(a), T(b))), append(greatest, max(T(a), T(b)))
		}
	}
	for op, want := range map[libmpi.Op][]T{libmpi.Min: least, libmpi.Max: greatest} {
		got := make([]T, len(want))
		Of(op, reflect.TypeFor[T]().Kind())(layout.Bytes(got), layout.Bytes(left), layout.Bytes(right))
		check.Equal(t, "the results", fmt.Sprint(got), fmt.Sprint(want))
	}
}

func TestVectorsCompareAsGoDoes(t *testing.T) {
	testExtremes[float32](t)
	testExtremes[float64](t)
}
