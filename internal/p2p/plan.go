package p2p

import (
	"cmp"
	"math"
	"slices"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
)

// Blocks divides a buffer among the ranks, in elements. With no Offsets, the blocks lie end to end.
type Blocks struct{ Counts, Offsets []int }

// Call is the arguments of a collective. Bcast uses Dst.
type Call struct {
	Kind                 libmpi.Kind
	Layout               *layout.Layout
	Dst, Src             []byte
	DstBlocks, SrcBlocks Blocks
	DstViews, SrcViews   []*layout.View // of each block, for the kinds that have views
	Root                 int
	Reducer              Reducer
	started              bool     // it takes the non-blocking form
	InPlace              bool     // for Alltoallv, where a rank's empty buffers could not say so
	staging              *staging // if set, Dst and Src are its copies
	Err                  error    // what is wrong with the arguments
}

// broadcasts reports whether k is a Bcast, with a view or without.
func (k *Call) broadcasts() bool { return k.Kind == libmpi.Bcast || k.Kind == libmpi.BcastView }

// flow says between which ranks a collective moves data.
type flow uint8

const (
	amongAll flow = iota
	toRoot
	fromRoot
	amongNeighbors
)

// traits is what the checks need to know of a collective.
type traits struct {
	dst, src form
	flow     flow
	reduces  bool
	views    bool // its blocks are views
}

var kinds = [...]traits{
	libmpi.Barrier:            {},
	libmpi.Bcast:              {dst: whole, flow: fromRoot},
	libmpi.Gather:             {dst: equal, src: whole, flow: toRoot},
	libmpi.Gatherv:            {dst: varied, src: whole, flow: toRoot},
	libmpi.Scatter:            {dst: whole, src: equal, flow: fromRoot},
	libmpi.Scatterv:           {dst: whole, src: varied, flow: fromRoot},
	libmpi.Allgather:          {dst: equal, src: whole},
	libmpi.Allgatherv:         {dst: varied, src: whole},
	libmpi.Alltoall:           {dst: equal, src: equal},
	libmpi.Alltoallv:          {dst: varied, src: varied},
	libmpi.NeighborAllgather:  {dst: equal, src: whole, flow: amongNeighbors},
	libmpi.NeighborAllgatherv: {dst: varied, src: whole, flow: amongNeighbors},
	libmpi.NeighborAlltoall:   {dst: equal, src: equal, flow: amongNeighbors},
	libmpi.NeighborAlltoallv:  {dst: varied, src: varied, flow: amongNeighbors},
	libmpi.Reduce:             {dst: whole, src: whole, flow: toRoot, reduces: true},
	libmpi.Allreduce:          {dst: whole, src: whole, reduces: true},
	libmpi.Scan:               {dst: whole, src: whole, reduces: true},
	libmpi.Exscan:             {dst: whole, src: whole, reduces: true},
	libmpi.ReduceScatter:      {dst: whole, src: equal, reduces: true},
	libmpi.ReduceScatterv:     {dst: whole, src: varied, reduces: true},
	libmpi.Alltoallw:          {dst: varied, src: varied, views: true},
	libmpi.NeighborAlltoallw:  {dst: varied, src: varied, flow: amongNeighbors, views: true},
	libmpi.BcastView:          {dst: whole, flow: fromRoot, views: true},
	libmpi.GatherView:         {dst: varied, src: whole, flow: toRoot, views: true},
	libmpi.ScatterView:        {dst: whole, src: varied, flow: fromRoot, views: true},
}

// plan is a checked collective, as calls to MPI and what they hold.
type plan struct {
	first       libmpi.Collective
	rest        []libmpi.Collective // of a reduction that is too long for one call
	shapes      [2]*libmpi.Shape
	blockShapes []*libmpi.Shape // of a w form
	goOp        *libmpi.GoOp

	restage   func()   // copies src again, if the calls send from a copy of its views
	unpack    func()   // moves what a blocking call has received to its view
	staging   *staging // of a non-blocking collective whose buffers are on a GPU
	misplaced []byte   // dst, if placeBlocks has left its blocks to be moved
	lands     []int

	// For a non-blocking collective, guarded by mu:
	open int // the calls that have not ended
	err  error
}

// release lets go of what the calls needed, and returns the value with which a reduction panicked.
func (p *plan) release() (panicked any) {
	if p.misplaced != nil {
		p.moveBlocks()
	}
	if p.unpack != nil {
		p.unpack()
	}
	p.shapes[0].Release()
	p.shapes[1].Release()
	for _, shape := range p.blockShapes {
		shape.Release()
	}
	if p.goOp == nil {
		return nil
	}
	return p.goOp.Release()
}

// make checks k and fills in the plan, with lists as its memory for blocks. The caller releases it even
// after an error.
func (p *plan) make(c *Comm, k *Call, lists *[2][]int32) error {
	if p.first.Kind, p.first.Root = k.Kind, k.Root; k.Err != nil || k.Kind == libmpi.Barrier {
		return k.Err
	}
	var dst, src side
	inPlace, err := c.checkCall(k, &dst, &src, lists)
	switch {
	case err != nil:
	case kinds[k.Kind].views:
		err = p.views(c, k, &dst, &src, inPlace)
	default:
		err = p.blocks(c, k, &dst, &src, inPlace)
	}
	if c.inter && k.started && err == nil {
		return p.mendBetweenGroups(c)
	}
	return err
}

// blocks plans a collective whose blocks are contiguous.
func (p *plan) blocks(c *Comm, k *Call, dst, src *side, inPlace bool) error {
	t, size := kinds[k.Kind], k.Layout.Size
	switch {
	case inPlace && (k.Kind == libmpi.Reduce && k.Root > 0 || k.Kind == libmpi.ReduceScatterv) && libmpi.Has(libmpi.InPlaceReduceCrashes),
		inPlace && k.Kind == libmpi.ReduceScatterv && libmpi.Has(libmpi.InPlaceScatterAborts):
		inPlace, src.mem = false, slices.Clone(src.mem)
	case k.InPlace && k.started && len(dst.mem) == 0 && libmpi.Has(libmpi.InPlaceSkipsEmpty):
		inPlace, src.list = false, dst.list
	case k.Kind == libmpi.Allgatherv && k.started && !c.inter && c.AllWeft() && libmpi.Has(libmpi.GathersInCrumbs) && dst.uneven(size):
		if inPlace {
			inPlace, src.mem = false, slices.Clone(src.mem)
		}
		p.first.Kind, src.list = libmpi.Alltoallv, sameBlock(src.count, c.size)
	case t.flow != amongNeighbors:
	case dst.n == 0 && t.dst == equal: // Open MPI wants the counts to agree even so
		dst.count = src.count
	case src.n == 0 && t.src == equal:
		src.count = dst.count
	}
	if t.flow == amongNeighbors && t.src != whole {
		p.placeBlocks(c.topology, k, dst)
	}
	p.first.Dst = libmpi.Side{Mem: dst.mem, List: dst.list, InPlace: inPlace && t.flow == fromRoot}
	p.first.Src = libmpi.Side{Mem: src.mem, List: src.list, InPlace: inPlace && t.flow != fromRoot}
	if t.reduces {
		return p.reduction(c, k, dst, src)
	}
	return p.movement(c, k, dst, src)
}

// checkCall checks the arguments of a collective that has buffers, and fills in its sides.
func (c *Comm) checkCall(k *Call, dst, src *side, lists *[2][]int32) (inPlace bool, err error) {
	t, size := kinds[k.Kind], k.Layout.Size
	*dst, *src = side{form: t.dst, mem: k.Dst, n: c.peers}, side{form: t.src, mem: k.Src, n: c.peers}
	if err := c.cast(k, dst, src); err != nil {
		return false, err
	}
	if t.views {
		return c.checkViews(k, dst, src)
	}
	if err := dst.measure("dst", size, &k.DstBlocks, &lists[0]); err != nil {
		return false, err
	}
	if err := src.measure("src", size, &k.SrcBlocks, &lists[1]); err != nil {
		return false, err
	}
	return c.relate(k, dst, src)
}

// cast works out which sides this rank has a use for, and how many blocks they have.
func (c *Comm) cast(k *Call, dst, src *side) error {
	t := kinds[k.Kind]
	switch {
	case c.inter && (k.Kind == libmpi.Scan || k.Kind == libmpi.Exscan || k.InPlace):
		return errInter
	case t.flow == amongNeighbors:
		mu.Lock()
		topology, err := c.readTopology(false)
		mu.Unlock()
		if err == nil {
			dst.n, src.n = len(topology.Sources), len(topology.Dests)
		}
		return err
	case t.flow == amongAll:
		if t.reduces {
			src.n = c.size
		}
		return nil
	}
	roots, others := dst, src
	if t.flow == fromRoot {
		roots, others = src, dst
	}
	switch {
	case c.inter && k.Root == libmpi.ProcNull:
		roots.form, others.form = unused, unused
	case c.inter && k.Root == libmpi.Root:
		if !k.broadcasts() {
			others.form = unused
		}
	case c.inter || k.Root != c.rank:
		roots.form = unused
		return fault.CheckRank(k.Root, c.peers)
	}
	return nil
}

// relate checks the sides against each other, and reports whether the collective works in place.
func (c *Comm) relate(k *Call, dst, src *side) (inPlace bool, err error) {
	t, size := kinds[k.Kind], k.Layout.Size
	if k.InPlace || dst.n == 0 || src.n == 0 {
		return k.InPlace, checkApart(dst, &side{}, size)
	}
	// This rank's own block is on both sides, unless the blocks are those of other ranks only.
	own, d, s := 0, dst.mem, src.mem
	local := t.flow != amongNeighbors && (!c.inter || t.reduces)
	if local {
		own = c.rank
	}
	if dst.form != whole {
		d = dst.block(own, size)
	}
	if src.form != whole {
		s = src.block(own, size)
	}
	if len(d) != len(s) && (local || !c.inter && t.dst == equal) {
		if dst.form == whole && src.form == whole {
			return false, fault.Invalid("dst has %d elements and src has %d", len(d)/size, len(s)/size)
		}
		if dst.form == equal && src.form == whole {
			return false, fault.Invalid("dst has %d elements and needs %d: the %d of src from each of %d ranks", len(k.Dst)/size, dst.n*len(s)/size, len(s)/size, dst.n)
		}
		if dst.form == whole && src.form == equal {
			return false, fault.Invalid("src has %d elements and needs %d: the %d of dst for each of %d ranks", len(k.Src)/size, src.n*len(d)/size, len(d)/size, src.n)
		}
		return false, fault.Invalid("this rank's block has %d elements in dst, of %d, and %d in src, of %d",
			len(d)/size, len(k.Dst)/size, len(s)/size, len(k.Src)/size)
	}
	if t.reduces { // whose result, in place, goes to the start
		s = src.mem
	}
	if local && !c.inter && len(d) > 0 && &d[0] == &s[0] && k.Kind != libmpi.Alltoallv {
		return true, checkApart(dst, &side{}, size)
	}
	return false, checkApart(dst, src, size)
}

// movement chooses the datatypes and counts of a collective that does not reduce.
func (p *plan) movement(c *Comm, k *Call, dst, src *side) (err error) {
	t, l := kinds[p.first.Kind], k.Layout
	for i, s := range [...]*side{dst, src} {
		out, name := &p.first.Dst, "dst"
		if s == src {
			out, name = &p.first.Src, "src"
		}
		blocks := max(c.size, c.peers, s.n) // so that all ranks choose alike
		if k.Kind == libmpi.Bcast {
			blocks = 1
		}
		out.Count, out.Type = s.count*l.Units, libmpi.TypeOf(l.Kind)
		switch vary := t.dst == varied || t.src == varied; {
		case vary && s.count > math.MaxInt32:
			return errTooLong(name, s.count)
		case vary && l.Units > 1:
			out.Count = s.count
			p.shapes[i], err = libmpi.Contiguous(l.Kind, l.Size)
		case !vary && out.Count*blocks > math.MaxInt32:
			out.Count = 1
			p.shapes[i], err = libmpi.Contiguous(l.Kind, s.count*l.Size)
		default:
			continue
		}
		if err != nil {
			return err
		}
		out.Type = p.shapes[i].Type
	}
	return nil
}

// reduceStep is how many bytes go into each call of a reduction that has over 2^31-1 elements. MPI's
// reductions take an int, and the predefined ones refuse the derived datatypes that get other calls round that.
const reduceStep = 1 << 30

// reduction chooses the operation of a reduction, and cuts a long one into several calls.
func (p *plan) reduction(c *Comm, k *Call, dst, src *side) (err error) {
	call, size, reducer := &p.first, k.Layout.Size, k.Reducer
	if c.inter && len(dst.mem)+len(src.mem) == 0 && libmpi.Has(libmpi.EmptyReductionAborts) {
		reducer.commutes = true
	}
	if call.Op, call.Dst.Type, p.goOp, err = reducer.resolve(k.Layout); err != nil {
		return err
	}
	call.Dst.Count, call.Dst.List, call.Src.List = cmp.Or(dst.count, src.count), src.list, nil
	switch longest := max(len(dst.mem), len(src.mem)); {
	case longest <= math.MaxInt32 || longest/size <= math.MaxInt32:
		return nil
	case c.inter || call.Src.InPlace && src.form != whole:
		return fault.Invalid("there are %d elements, and MPI takes %d between groups or to scatter in place", longest/size, math.MaxInt32)
	case src.form == whole:
		p.cut(*call, size)
	default: // each rank's block is a reduction of its own
		for root := range c.size {
			part := libmpi.Collective{Kind: libmpi.Reduce, Op: call.Op, Root: root}
			if part.Dst.Type, part.Src.Mem = call.Dst.Type, src.block(root, size); root == c.rank {
				part.Dst.Mem = dst.mem
			}
			p.cut(part, size)
		}
	}
	p.first, p.rest = p.rest[0], p.rest[1:]
	return nil
}

// cut adds the calls that make up a long reduction.
func (p *plan) cut(long libmpi.Collective, elemSize int) {
	step := max(reduceStep/elemSize, 1) * elemSize
	dst, src := long.Dst.Mem, long.Src.Mem
	for len(dst) > 0 || len(src) > 0 {
		long.Dst.Mem, dst = dst[:min(step, len(dst))], dst[min(step, len(dst)):]
		long.Src.Mem, src = src[:min(step, len(src))], src[min(step, len(src)):]
		long.Dst.Count = max(len(long.Dst.Mem), len(long.Src.Mem)) / elemSize
		p.rest = append(p.rest, long)
	}
}
