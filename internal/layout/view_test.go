package layout_test

import (
	"math"
	"slices"
	"testing"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/internal/layout"
)

func picked(views ...*layout.View) (list []int) {
	for _, v := range views {
		for at, n := range v.Runs() {
			list = append(list, check.Sequence[int](v.Offset+at, n)...)
		}
	}
	return list
}

func TestMethodsOfAViewAgreeOnItsElements(t *testing.T) {
	for _, c := range []struct {
		view *layout.View
		want []int
	}{
		{layout.Indexed([]int{2, 3, 7, 9, 10}, nil), []int{2, 3, 7, 9, 10}},
		{layout.Indexed([]int{8, 1, 50, 2}, []int{3, 2, 0, 1}), []int{8, 9, 10, 1, 2, 2}},
		{layout.BlockCyclic([]int{11}, []int{3}, []int{2}, []int{1}), []int{3, 4, 5, 9, 10}},
		{layout.BlockCyclic([]int{5, 5}, []int{2, 2}, []int{2, 2}, []int{0, 0}), []int{0, 1, 4, 5, 6, 9, 20, 21, 24}},
		{layout.BlockCyclic([]int{5, 2}, []int{2, 0}, []int{2, 1}, []int{0, 0}), []int{0, 1, 2, 3, 8, 9}},
		{layout.BlockCyclic([]int{3}, []int{math.MaxInt}, []int{math.MaxInt}, []int{0}), []int{0, 1, 2}},
	} {
		v := c.view
		check.Equal(t, "the runs", picked(v), c.want)
		check.Equal(t, "the bounds", []int{v.Offset, v.Offset + v.Span - 1}, []int{slices.Min(c.want), slices.Max(c.want)})
		check.Equal(t, "Ascending", v.Ascending(), slices.IsSorted(c.want))
		for i, at := range c.want {
			check.Equal(t, "Index", v.Offset+v.Index(i), at)
			parts := v.Parts(i + 1)
			check.Equal(t, "the parts", picked(parts...), c.want)
			check.Equal(t, "a part is too long", slices.ContainsFunc(parts, func(p *layout.View) bool { return p.Count > i+1 }), false)
		}
		for n := 0; n < v.Span+3 && v.Ascending(); n++ {
			want, _ := slices.BinarySearch(c.want, v.Offset+n)
			check.Equal(t, "Before", v.Before(n), want)
		}
	}
}
