package layout_test

import (
	"math/rand/v2"
	"testing"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/internal/layout"
)

func TestPackingInPiecesMovesTheElementsThatAViewPicks(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, v := range []*layout.View{
		layout.Strided(0, 7, 1, 3), layout.Strided(0, 5, 3, 4), layout.Subarray([]int{4, 5, 6}, []int{0, 0, 0}, []int{3, 2, 4}),
		layout.Indexed([]int{9, 0, 4, 1}, []int{2, 3, 1, 1}), layout.BlockCyclic([]int{5, 8}, []int{2, 3}, []int{2, 2}, []int{0, 0}),
	} {
		for _, size := range []int{1, 3, 8} {
			mem := check.Sequence[uint8](1, v.Span*size)
			want, sparse := []byte{}, make([]byte, len(mem))
			for i := range v.Count {
				element := mem[v.Index(i)*size:][:size]
				want = append(want, element...)
				copy(sparse[v.Index(i)*size:], element)
			}
			packed, unpacked := make([]byte, len(want)), make([]byte, len(mem))
			for at := 0; at < len(want); {
				piece := packed[at:min(at+1+random.IntN(20), len(want))]
				v.Pack(piece, mem, at, size)
				v.Unpack(unpacked, piece, at, size)
				at += len(piece)
			}
			check.Equal(t, "packed and unpacked", [][]byte{packed, unpacked}, [][]byte{want, sparse})
		}
	}
}
