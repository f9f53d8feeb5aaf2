package layout

import "github.com/weft-hpc/weft/internal/race"

// Pack fills packed with the bytes that a view with gaps picks, from the at-th on. mem is what the view spans.
func (v *View) Pack(packed, mem []byte, at, elemSize int) { v.move(packed, mem, at, elemSize, true) }

// Unpack is the inverse of Pack.
func (v *View) Unpack(mem, packed []byte, at, elemSize int) { v.move(packed, mem, at, elemSize, false) }

func (v *View) move(packed, mem []byte, at, elemSize int, pack bool) {
	switch i, skip := at/elemSize, at%elemSize; {
	case len(packed) == 0:
	case v.List != nil:
		b := v.List.find(i)
		for skip = at - v.List.blocks[b].before*elemSize; len(packed) > 0; b, skip = b+1, 0 {
			start, n := v.List.Block(b)
			packed = moveRun(packed, mem[start*elemSize+skip:(start+n)*elemSize], pack)
		}
	case v.Repeats[0].Group > 0:
		for len(packed) > 0 {
			start, n := v.Stretch(i)
			packed = moveRun(packed, mem[start*elemSize+skip:(start+n)*elemSize], pack)
			i, skip = i+n, 0
		}
	default:
		v.moveEvenly(packed, mem, at, elemSize, pack)
	}
}

// moveRun copies as much of a run as packed has room for, and returns the rest of packed.
func moveRun(packed, run []byte, pack bool) []byte {
	if pack {
		race.Copy(packed, run)
	} else {
		race.Copy(run, packed)
	}
	return packed[min(len(run), len(packed)):]
}

// moveEvenly is move where the innermost runs are evenly spaced.
func (v *View) moveEvenly(packed, mem []byte, at, elemSize int, pack bool) {
	run, inner := v.Run*elemSize, v.Repeats[0]
	for i, skip := at/run, at%run; len(packed) > 0; {
		start := v.Index(i*v.Run) * elemSize
		for end := i - i%inner.Count + inner.Count; i < end && len(packed) > 0; i++ {
			dst, src := mem[start+skip:start+run], packed
			if pack {
				dst, src = src, dst
			}
			n := min(len(dst), len(src))
			if n == 8 && !race.Enabled { // a column of float64s, for which a call of copy would take most of the time
				*(*[8]byte)(dst) = [8]byte(src)
			} else {
				race.Copy(dst, src)
			}
			packed, start, skip = packed[n:], start+inner.Stride*elemSize, 0
		}
	}
}

// Packed returns a copy of p's elements, side by side.
func (p Part) Packed(elemSize int) []byte {
	packed := Grow(nil, p.Size(elemSize))[:p.Size(elemSize)]
	Copy(Part{Mem: packed}, p, elemSize)
	return packed
}

// Copy copies the elements of src to dst, which has as many.
func Copy(dst, src Part, elemSize int) {
	switch {
	case dst.View == nil && src.View == nil:
		copy(dst.Mem, src.Mem)
	case dst.View == nil:
		src.View.Pack(dst.Mem, src.Mem, 0, elemSize)
	case src.View == nil:
		dst.View.Unpack(dst.Mem, src.Mem, 0, elemSize)
	default:
		var held [4096]byte
		for at, size := 0, src.Size(elemSize); at < size; at += len(held) {
			piece := held[:min(len(held), size-at)]
			src.View.Pack(piece, src.Mem, at, elemSize)
			dst.View.Unpack(dst.Mem, piece, at, elemSize)
		}
	}
}
