package layout

// Meet reports whether two views share an element, given the memory that each spans.
func Meet(memA, memB []byte, a, b *View, elemSize int) bool {
	if !Overlap(memA, memB) {
		return false
	}
	a, b = a.set().Gapped(), b.set().Gapped()
	if a == nil || b != nil && a.runCount() < b.runCount() {
		memA, memB, a, b = memB, memA, b, a // so that b has the fewer runs
	}
	if a == nil {
		return true
	}
	shift := (int(Address(memB)) - int(Address(memA))) / elemSize
	switch {
	case b == nil:
		b = Whole(len(memB) / elemSize)
	case a.List != nil && b.List != nil && a.runCount() < 32*b.runCount(): // or else searching is quicker
		return listsMeet(a.List, b.List, shift)
	case a.Key == b.Key && len(a.Repeats) == 1 && a.Repeats[0].Group == 0: // columns of one array need no search
		stride := a.Repeats[0].Stride
		if at := (shift%stride + stride) % stride; at >= a.Run && at+b.Run <= stride {
			return false
		}
	}
	for at, n := range b.Runs() {
		if a.Before(max(shift+at+n, 0)) > a.Before(max(shift+at, 0)) {
			return true
		}
	}
	return false
}

// runCount estimates how many runs a view with gaps has.
func (v *View) runCount() int {
	if v.List != nil {
		return v.List.Len()
	}
	_, n := v.Stretch(0)
	return v.Count / n
}

// listsMeet is Meet for two ascending lists, of which b starts shift elements past a.
func listsMeet(a, b *List, shift int) bool {
	for i, j := 0, 0; i < a.Len() && j < b.Len(); {
		atA, lenA := a.Block(i)
		atB, lenB := b.Block(j)
		switch {
		case atA+lenA <= shift+atB:
			i++
		case shift+atB+lenB <= atA:
			j++
		default:
			return true
		}
	}
	return false
}
