package collective

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/weft-hpc/weft/internal/combine"
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/p2p"
	"github.com/weft-hpc/weft/internal/race"
)

// Kind is which collective a call is.
type Kind uint8

// A call with a bad argument takes part as a mistake, which is a barrier that matches only others of its kind.
const (
	Barrier Kind = iota
	Bcast
	Reduce
	Allreduce
	Gather
	Scatter
	Allgather
	Alltoall
	mistake
)

var kindNames = [...]string{"Barrier", "Bcast", "Reduce", "Allreduce", "Gather", "Scatter", "Allgather", "Alltoall"}

// Call is a collective's arguments. A broadcast has only Dst.
type Call struct {
	Dst, Src []byte
	Layout   *layout.Layout
	Err      error // from finding that
	Reducer  p2p.Reducer
	Root     int
	Kind     Kind
	loose    bool // it is a direct communicator's
}

// label is what the ranks must agree on. Every piece carries it.
type label struct {
	bytes  int
	root   int32
	hash   uint32 // of the element type
	kind   Kind
	op     uint8
	number uint16 // the operation's, in part
	rank   int32  // the sender's, in the mesh
}

func (l *label) raw() *Label { return (*Label)(unsafe.Pointer(l)) }

func labelOf(raw *Label) label { return *(*label)(unsafe.Pointer(raw)) }

var _ [unsafe.Sizeof(Label{})]byte = [unsafe.Sizeof(label{})]byte{}

func (l *label) matches(other label) bool {
	other.rank = l.rank
	return *l == other
}

// disagreement returns the cause for two labels that do not match.
func disagreement(a, b label) error {
	if a.rank > b.rank {
		a, b = b, a
	}
	var what string
	switch {
	case a.kind != b.kind || a.number != b.number:
		what = "operation"
	case a.root != b.root:
		what = "root"
	case a.hash != b.hash:
		what = "element type"
	case a.bytes != b.bytes:
		what = "length"
	default:
		what = "reduction"
	}
	return fmt.Errorf("%w on the %s: %v, and %v", fault.ErrMismatch, what, a, b)
}

func (l label) String() string {
	if l.kind >= mistake {
		return fmt.Sprintf("rank %d passed an invalid argument", l.rank)
	}
	s := fmt.Sprintf("rank %d called %s", l.rank, kindNames[l.kind])
	if l.kind != Barrier {
		s += fmt.Sprintf(" of %d bytes", l.bytes)
	}
	if rooted(l.kind) {
		s += fmt.Sprintf(" with root %d", l.root)
	}
	return s
}

func rooted(k Kind) bool { return k == Bcast || k == Reduce || k == Gather || k == Scatter }

// prepare checks the operation's call, on one of some members, and works out what follows from it.
func (o *operation) prepare(self, members, body int) error {
	o.label, o.piece, o.stage, o.stages, o.ordered = label{kind: o.Kind, root: int32(o.Root)}, body, 0, 1, false
	if o.Kind == Barrier || o.Err != nil {
		return o.Err
	}
	if uint(o.Root) >= uint(members) {
		return fault.Invalid("the root %d is outside 0 to %d", o.Root, members-1)
	}
	if o.bytes, o.hash = len(o.Src), uint32(o.Layout.Hash^o.Layout.Hash>>32); o.loose {
		o.hash = uint32(o.Layout.Size)
	}
	if o.Kind == Reduce || o.Kind == Allreduce {
		if err := o.resolve(); err != nil {
			return err
		}
	}
	away := self != o.Root
	switch o.Kind {
	case Bcast:
		o.bytes = len(o.Dst)
		return nil
	case Reduce, Gather:
		if away {
			return nil
		}
	case Scatter:
		if o.bytes = len(o.Dst); away {
			return nil
		}
		return o.fits("src", o.Src, "dst", o.Dst, members, self)
	case Alltoall:
		if o.bytes, o.stages = len(o.Src)/members, (members+maxSwaps-1)/maxSwaps; len(o.Src)%(members*o.Layout.Size) != 0 {
			return fault.Invalid("src has %d elements, which %d ranks cannot share", len(o.Src)/o.Layout.Size, members)
		}
	}
	if o.Kind == Gather || o.Kind == Allgather {
		return o.fits("dst", o.Dst, "src", o.Src, members, self)
	}
	return o.fits("dst", o.Dst, "src", o.Src, 1, 0)
}

// fits checks that whole is some blocks as long as part, and that part is the block at own if it overlaps any.
func (o *operation) fits(wholeName string, whole []byte, partName string, part []byte, blocks, own int) error {
	if len(whole) != blocks*len(part) {
		size := o.Layout.Size
		return fault.Invalid("%s has %d elements, and needs %d, since %s has %d", wholeName, len(whole)/size, blocks*len(part)/size,
			partName, len(part)/size)
	}
	if layout.Overlap(whole, part) && layout.Address(part) != layout.Address(whole)+uintptr(own*len(part)) {
		return fault.Invalid("dst and src overlap, other than in place")
	}
	return nil
}

// resolve finds the reduction.
func (o *operation) resolve() error {
	op, kind, size := o.Reducer.Op(), o.Layout.Kind, o.Layout.Size
	if op == libmpi.MinLoc || op == libmpi.MaxLoc {
		kind = o.Reducer.Pair()
	}
	var commutes bool
	o.custom, commutes = o.Reducer.Func()
	o.builtin, o.op, o.ordered = combine.Of(op, kind), uint8(op)<<1, !commutes
	if o.ordered {
		o.op++
	}
	switch {
	case op == libmpi.Custom && o.custom == nil:
		return fault.Invalid("the operation is nil")
	case o.custom == nil && o.builtin == nil:
		return fault.Invalid("Replace and NoOp are for windows")
	case size > o.piece:
		return fault.Invalid("an element of %d bytes does not fit a slot of %d; ask for more Scratch", size, o.piece)
	case size&(size-1) != 0:
		o.piece -= o.piece % size
	default:
		o.piece &^= size - 1
	}
	return nil
}

// lend shows the race detector that the operation owns its buffers. It would report the machine's own writes too, so those
// go to a copy. That belongs in dst at the end.
func (o *operation) lend(self int) (_ race.Loan, dst []byte) {
	src, dst := o.Src, o.Dst
	switch away := self != o.Root; {
	case o.Kind == Bcast && !away:
		src, dst = dst, nil
	case o.Kind == Scatter && away:
		src = nil
	case (o.Kind == Reduce || o.Kind == Gather) && away:
		dst = nil
	}
	if layout.Overlap(dst, src) {
		o.Src = slices.Clone(src)
	}
	if dst != nil {
		o.Dst = slices.Clone(dst)
	}
	return race.Lend(func() {
		race.Touch(src, false)
		race.Touch(dst, true)
	}), dst
}
