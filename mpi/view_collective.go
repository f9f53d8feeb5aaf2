package mpi

import (
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/p2p"
)

func coreViews(views []View) []*layout.View {
	list := make([]*layout.View, len(views))
	for i, v := range views {
		list[i] = v.core()
	}
	return list
}

// viewed describes a collective whose blocks are views.
func viewed[T any](kind libmpi.Kind, dst []T, to []View, src []T, from []View, root int) *p2p.Call {
	return describe(&p2p.Call{DstViews: coreViews(to), SrcViews: coreViews(from)}, kind, dst, nil, src, nil, root)
}

// BcastView is like [Bcast], but broadcasts only the elements of buf that v selects. It is collective. The ranks may
// have different views, but all must select the same number of elements. A rank that needs no view may call Bcast
// instead.
func BcastView[T any](c *Comm, buf []T, v View, root int) error {
	return c.core().Run("BcastView", viewed(libmpi.BcastView, buf, []View{v}, nil, nil, root))
}

// IbcastView starts a [BcastView] without waiting for it. The request owns the selected elements of buf until it has
// completed.
func IbcastView[T any](c *Comm, buf []T, v View, root int) (*Request, error) {
	return request(c.core().Begin("IbcastView", viewed(libmpi.BcastView, buf, []View{v}, nil, nil, root)))
}

// GatherView is like [Gatherv], with a view for each block. The elements that from selects in src on rank i go to the
// elements that to[i] selects in dst on the root. On the other ranks, dst and to are ignored. It is collective. The
// call works in place if the root's own block is the same memory on both sides.
func GatherView[T any](c *Comm, dst []T, to []View, src []T, from View, root int) error {
	return c.core().Run("GatherView", viewed(libmpi.GatherView, dst, to, src, []View{from}, root))
}

// IgatherView starts a [GatherView] without waiting for it. The request owns the selected elements of dst and src until
// it has completed.
func IgatherView[T any](c *Comm, dst []T, to []View, src []T, from View, root int) (*Request, error) {
	return request(c.core().Begin("IgatherView", viewed(libmpi.GatherView, dst, to, src, []View{from}, root)))
}

// ScatterView is like [Scatterv], with a view for each block. The elements that from[i] selects in src on the root go
// to the elements that to selects in dst on rank i. On the other ranks, src and from are ignored. It is collective.
// With a [BlockCyclic] view for each rank, it distributes a matrix.
func ScatterView[T any](c *Comm, dst []T, to View, src []T, from []View, root int) error {
	return c.core().Run("ScatterView", viewed(libmpi.ScatterView, dst, []View{to}, src, from, root))
}

// IscatterView starts a [ScatterView] without waiting for it. The request owns the selected elements of dst and src
// until it has completed.
func IscatterView[T any](c *Comm, dst []T, to View, src []T, from []View, root int) (*Request, error) {
	return request(c.core().Begin("IscatterView", viewed(libmpi.ScatterView, dst, []View{to}, src, from, root)))
}

// Alltoallw is like [Alltoallv], with a view for each block, as in MPI_Alltoallw. The elements that from[j] selects in
// src on rank i go to the elements that to[i] selects in dst on rank j. Those two views must select the same number of
// elements. It is collective.
//
// The zero [View] selects the whole buffer. So to exchange nothing with some rank, pass an empty view such as
// Strided(0, 0, 0, 0). If all the views in from are the same, the call is an all-gather.
//
// dst and src may be the same slice, if no view in to shares an element with any other view in either list. There are
// two exceptions to that rule. A rank's block for itself may be the same on both sides, and then stays where it is. All
// of a rank's blocks may be the same on both sides, and the call then works in place, by sending from a copy.
func Alltoallw[T any](c *Comm, dst []T, to []View, src []T, from []View) error {
	return c.core().Run("Alltoallw", viewed(libmpi.Alltoallw, dst, to, src, from, 0))
}

// Ialltoallw starts an [Alltoallw] without waiting for it, as MPI_Ialltoallw does. The request owns the selected
// elements of dst and src until it has completed.
func Ialltoallw[T any](c *Comm, dst []T, to []View, src []T, from []View) (*Request, error) {
	return request(c.core().Begin("Ialltoallw", viewed(libmpi.Alltoallw, dst, to, src, from, 0)))
}

// NeighborAlltoallw is like [NeighborAlltoallv], with a view for each block, as in MPI_Neighbor_alltoallw. It can do a
// whole halo exchange in one call. The views for a neighbour that is [ProcNull] are ignored. It is collective.
func NeighborAlltoallw[T any](c *Comm, dst []T, to []View, src []T, from []View) error {
	return c.core().Run("NeighborAlltoallw", viewed(libmpi.NeighborAlltoallw, dst, to, src, from, 0))
}

// IneighborAlltoallw starts a [NeighborAlltoallw] without waiting for it, as MPI_Ineighbor_alltoallw does. The request
// owns the selected elements of dst and src until it has completed.
func IneighborAlltoallw[T any](c *Comm, dst []T, to []View, src []T, from []View) (*Request, error) {
	return request(c.core().Begin("IneighborAlltoallw", viewed(libmpi.NeighborAlltoallw, dst, to, src, from, 0)))
}
