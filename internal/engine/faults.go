package engine

import (
	"errors"
	"math"
	"strings"

	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/native"
)

// faults says what the library gets wrong, apart from reductions. It is fixed while Weft runs.
var faults struct {
	// overruns: it writes all of a long message into a buffer that is too short.
	overruns bool
	// inPlaceReduce: it crashes in a long Reduce in place at a root other than 0, as MPICH 4.0 does.
	inPlaceReduce bool
	// anySource: a receive from any source loses a message that has come through UCX already, as in MPICH 5.0.
	// A matched probe finds it.
	anySource bool
	// graphHangs: MPI_Dist_graph_create never returns, as in MVAPICH 4.1.
	graphHangs bool
	// twinsSwapped: where a grid's neighbours below and above are one rank, this form of the neighbour
	// all-to-all puts what that rank sends into the wrong one of the two blocks.
	twinsSwapped map[variant]bool
}

type variant struct {
	kind    native.Kind
	started bool
}

// oldMPICH reports whether the library is of MPICH's family, and older than 4.1.
func oldMPICH() bool {
	about := native.Library()
	return !native.IsOpenMPI() && about.Major*10+about.Minor < 41
}

func findFaults() error {
	faults.overruns = native.IsOpenMPI()
	faults.inPlaceReduce = oldMPICH()
	faults.anySource = !native.IsOpenMPI() && !oldMPICH()
	faults.graphHangs = strings.Contains(native.Version(), "MVAPICH Version: 4.1")
	if faults.twinsSwapped != nil { // Weft has joined this MPI before
		return nil
	}
	return errors.Join(findReplacements(), findSwappedTwins())
}

// findSwappedTwins tries each form on a ring of one rank.
func findSwappedTwins() error {
	ring, err := native.CartCreate(native.Self, []int{1}, []bool{true}, false)
	if err != nil {
		return err
	}
	faults.twinsSwapped = map[variant]bool{}
	defer firstPin.Unpin()
	for i := 0; i < 4 && err == nil; i++ {
		v, buf := variant{native.NeighborAlltoall, i%2 == 1}, []byte{0, 0, 1, 2}
		dst := native.Side{Mem: buf[:2], Count: 1, Type: native.TypeOf(layout.Opaque)}
		if i >= 2 {
			v.kind, dst.List = native.NeighborAlltoallv, []int32{1, 1, 0, 1}
		}
		k := native.Collective{Kind: v.kind, Dst: dst, Src: dst}
		k.Src.Mem = buf[2:]
		dst.Pin(&firstPin)
		var request native.Handle
		for request, err = k.Call(ring, v.started); request != 0; {
			if o, done := native.Test(request, false, 1); done {
				request, err = 0, o.Err
			}
		}
		faults.twinsSwapped[v] = buf[0] == 1
	}
	return errors.Join(err, native.CommFree(ring))
}

// unswapTwins exchanges the blocks of dst that the library would, which takes the v form.
func (p *plan) unswapTwins(t *Topology, started bool, dst, src *side, elemSize int) error {
	for dim, ranks := range t.Dims {
		if ranks > 2 || !t.Periodic[dim] || !faults.twinsSwapped[variant{p.first.Kind, started}] {
			continue
		}
		if p.first.Kind == native.NeighborAlltoall {
			if n := len(dst.mem) / elemSize; n > math.MaxInt32 {
				return errTooLong("dst", n)
			}
			list := make([]int32, 2*dst.n)
			for i := range dst.n {
				list[i], list[dst.n+i] = int32(dst.count), int32(i*dst.count)
			}
			p.first.Kind, dst.list, src.list = native.NeighborAlltoallv, list, append([]int32{}, list...)
		}
		for i := 2 * dim; i < len(dst.list) && faults.twinsSwapped[variant{p.first.Kind, started}]; i += dst.n {
			dst.list[i], dst.list[i+1] = dst.list[i+1], dst.list[i]
		}
	}
	return nil
}
