package audit

import (
	"cmp"
	"hash/maphash"
	"iter"
	"slices"

	"github.com/weft-hpc/weft/internal/device"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/site"
)

// Region is memory that an operation owns.
type Region struct {
	Mem      []byte
	View     *layout.View // nil unless there are gaps; Mem is then what it spans
	ElemSize int
	Written  bool
	Site     *site.Site
}

// Runs lists the contiguous parts of r.
func (r *Region) Runs() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if r.View == nil {
			yield(r.Mem)
			return
		}
		for at, n := range r.View.Runs() {
			if !yield(r.Mem[at*r.ElemSize:][:n*r.ElemSize]) {
				return
			}
		}
	}
}

var seed = maphash.MakeSeed()

// Checksum returns a hash of the regions that are only read, apart from those on a GPU.
func Checksum(regions []Region) (sum uint64) {
	for i := range regions {
		if !regions[i].Written && !device.Holds(regions[i].Mem) {
			for run := range regions[i].Runs() {
				sum = sum*0x9e3779b97f4a7c15 + maphash.Bytes(seed, run)
			}
		}
	}
	return sum
}

func (r *Region) meets(other *Region) bool {
	if r.View == nil {
		r, other = other, r
	}
	if other.View != nil && other.ElemSize != r.ElemSize {
		return false // views of one array as two types are not compared
	}
	return layout.Meet(r.Mem, other.Mem, r.View, other.View, r.ElemSize)
}

// Written is the set of regions that operations in progress may write to. No two of them share a byte.
type Written struct {
	whole  []*Region // by address
	gapped []*Region
}

func (w *Written) search(mem []byte) (int, bool) {
	return slices.BinarySearchFunc(w.whole, layout.Address(mem), func(r *Region, at uintptr) int { return cmp.Compare(layout.Address(r.Mem), at) })
}

// Empty reports whether the set is.
func (w *Written) Empty() bool { return len(w.whole)+len(w.gapped) == 0 }

// Meeting returns a region of the set that shares a byte with r, or nil.
func (w *Written) Meeting(r *Region) *Region {
	i, _ := w.search(r.Mem)
	for i = max(i-1, 0); i < len(w.whole) && layout.Address(w.whole[i].Mem) < layout.Address(r.Mem)+uintptr(len(r.Mem)); i++ {
		if r.meets(w.whole[i]) {
			return w.whole[i]
		}
	}
	for _, other := range w.gapped {
		if r.meets(other) {
			return other
		}
	}
	return nil
}

// Add adds a region that is not empty, and meets none in the set.
func (w *Written) Add(r *Region) {
	if r.View != nil {
		w.gapped = append(w.gapped, r)
		return
	}
	i, _ := w.search(r.Mem)
	w.whole = slices.Insert(w.whole, i, r)
}

// Remove removes a region, if it is in the set.
func (w *Written) Remove(r *Region) {
	if r.View != nil {
		if i := slices.Index(w.gapped, r); i >= 0 {
			w.gapped = slices.Delete(w.gapped, i, i+1)
		}
	} else if i, found := w.search(r.Mem); found && w.whole[i] == r {
		w.whole = slices.Delete(w.whole, i, i+1)
	}
}
