package p2p

import (
	"math"
	"slices"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
)

// form says how a collective divides one of its buffers.
type form uint8

const (
	unused form = iota
	whole       // one block
	equal       // a block of one length for each rank
	varied      // as Blocks or views say
)

// side is one buffer of a collective, divided into n blocks.
type side struct {
	form     form
	mem      []byte
	n, count int           // count is the elements in each block, unless they vary
	list     []int32       // as in libmpi.Side
	parts    []layout.Part // the blocks, if they are views; there is no list then
}

// measure checks the buffer against its form. list is memory for the blocks, which it may replace.
func (s *side) measure(name string, elemSize int, b *Blocks, list *[]int32) error {
	switch s.form {
	case unused:
		s.mem, s.n = nil, 0
	case whole:
		s.n, s.count = 1, len(s.mem)/elemSize
	case equal:
		if s.count = len(s.mem) / (elemSize * max(s.n, 1)); s.n == 0 {
			s.mem = nil
		} else if s.count*s.n*elemSize != len(s.mem) {
			return fault.Invalid("%s has %d elements, which do not divide into %d blocks", name, len(s.mem)/elemSize, s.n)
		}
	case varied:
		*list = slices.Grow((*list)[:0], 2*s.n)
		s.list = (*list)[:2*s.n]
		return s.divide(name, elemSize, b)
	}
	return nil
}

// divide fills in the list, and cuts the memory down to what the blocks span. So two sides that share an
// array get different addresses, which MPICH asks for.
func (s *side) divide(name string, elemSize int, b *Blocks) error {
	if len(b.Counts) != s.n || b.Offsets != nil && len(b.Offsets) != s.n {
		return fault.Invalid("%s has %d counts and %d offsets, for %d blocks", name, len(b.Counts), len(b.Offsets), s.n)
	}
	length := len(s.mem) / elemSize
	first, end, at := length, 0, 0
	for i, count := range b.Counts {
		if b.Offsets != nil {
			at = b.Offsets[i]
		}
		if count < 0 || at < 0 || count > length-at {
			return fault.Invalid("block %d of %s has %d elements at offset %d, and %s has %d", i, name, count, at, name, length)
		}
		s.list[i], s.list[s.n+i] = int32(count), int32(at)
		if count > 0 {
			first, end = min(first, at), max(end, at+count)
		}
		at += count
	}
	if first = min(first, end); end-first > math.MaxInt32 {
		return errTooLong(name, end-first)
	}
	for i, count := range b.Counts {
		if s.list[s.n+i] -= int32(first); count == 0 {
			s.list[s.n+i] = 0
		}
	}
	s.mem = s.mem[first*elemSize : end*elemSize]
	return nil
}

func errTooLong(name string, elements int) error {
	return fault.Invalid("%s spans %d elements, and MPI's v forms take %d; the Slices forms take any number", name, elements, math.MaxInt32)
}

// block returns the memory of one block.
func (s *side) block(i, elemSize int) []byte {
	at, count := i*s.count, s.count
	if s.form == varied {
		at, count = int(s.list[s.n+i]), int(s.list[i])
	}
	return s.mem[at*elemSize : (at+count)*elemSize]
}

// part returns one block of a side of any form.
func (s *side) part(i, elemSize int) layout.Part {
	if s.form == whole {
		i = 0
	}
	if s.parts != nil {
		return s.parts[i]
	}
	return layout.Part{Mem: s.block(i, elemSize)}
}

// ascending reports whether each block ends before the next begins.
func (s *side) ascending() bool {
	end := int32(0)
	for i, count := range s.list[:len(s.list)/2] {
		if count > 0 {
			if s.list[s.n+i] < end {
				return false
			}
			end = s.list[s.n+i] + count
		}
	}
	return true
}

// uneven reports whether the longest block is long, and many times as long as the shortest. It compares bytes, on which
// the ranks of an Allgatherv agree.
func (s *side) uneven(elemSize int) bool {
	const long, many = 256, 16
	counts := s.list[:s.n]
	return int(slices.Max(counts))*elemSize > max(long, many*int(slices.Min(counts))*elemSize)
}

// sameBlock returns the list of n blocks that all have the first count elements.
func sameBlock(count, n int) []int32 {
	return append(slices.Repeat([]int32{int32(count)}, n), make([]int32, n)...)
}

// checkApart checks that no block of dst overlaps another of either side. Those of src may overlap.
func checkApart(dst, src *side, elemSize int) error {
	if dst.ascending() && !layout.Overlap(dst.mem, src.mem) {
		return nil
	}
	parts := make([]layout.Part, 0, 32)
	for _, s := range [...]*side{dst, src} {
		for i := range s.n {
			parts = append(parts, s.part(i, elemSize))
		}
	}
	return layout.CheckApart(parts[:dst.n], parts[dst.n:], elemSize)
}
