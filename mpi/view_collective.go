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

// BcastView is [Bcast] of the elements that v picks. Each rank has its own view, and all pick as many. A rank that
// needs no view may call Bcast instead.
func BcastView[T any](c *Comm, buf []T, v View, root int) error {
	return c.core().Run("BcastView", viewed(libmpi.BcastView, buf, []View{v}, nil, nil, root))
}

// IbcastView starts a [BcastView].
func IbcastView[T any](c *Comm, buf []T, v View, root int) (*Request, error) {
	return request(c.core().Begin("IbcastView", viewed(libmpi.BcastView, buf, []View{v}, nil, nil, root)))
}

// GatherView moves the elements that from picks in rank i's src to those that to[i] picks in root's dst. Other ranks' dst
// and to are ignored. It works in place if root passes the same elements for its own block on both sides.
func GatherView[T any](c *Comm, dst []T, to []View, src []T, from View, root int) error {
	return c.core().Run("GatherView", viewed(libmpi.GatherView, dst, to, src, []View{from}, root))
}

// IgatherView starts a [GatherView].
func IgatherView[T any](c *Comm, dst []T, to []View, src []T, from View, root int) (*Request, error) {
	return request(c.core().Begin("IgatherView", viewed(libmpi.GatherView, dst, to, src, []View{from}, root)))
}

// ScatterView is the inverse of [GatherView]. With a [BlockCyclic] view for each rank, it deals out a matrix.
func ScatterView[T any](c *Comm, dst []T, to View, src []T, from []View, root int) error {
	return c.core().Run("ScatterView", viewed(libmpi.ScatterView, dst, []View{to}, src, from, root))
}

// IscatterView starts a [ScatterView].
func IscatterView[T any](c *Comm, dst []T, to View, src []T, from []View, root int) (*Request, error) {
	return request(c.core().Begin("IscatterView", viewed(libmpi.ScatterView, dst, []View{to}, src, from, root)))
}

// Alltoallw moves the elements that from[j] picks in rank i's src to those that to[i] picks in rank j's dst. The two must
// pick as many. For a rank with which there is nothing to exchange, pass an empty view such as Strided(0, 0, 0, 0), since
// the zero [View] picks all. With the same view in all of from, it is an all-gather.
//
// dst and src may be one array, if no view in to shares an element with another in either list. There are two exceptions.
// A rank's block for itself stays where it is if it is the same on both sides. If all of its blocks are, the call works in
// place, and sends from a copy of them.
func Alltoallw[T any](c *Comm, dst []T, to []View, src []T, from []View) error {
	return c.core().Run("Alltoallw", viewed(libmpi.Alltoallw, dst, to, src, from, 0))
}

// Ialltoallw starts an [Alltoallw].
func Ialltoallw[T any](c *Comm, dst []T, to []View, src []T, from []View) (*Request, error) {
	return request(c.core().Begin("Ialltoallw", viewed(libmpi.Alltoallw, dst, to, src, from, 0)))
}

// NeighborAlltoallw is [NeighborAlltoallv] with a view for each block, which makes a halo exchange one call. The views
// of a [ProcNull] are ignored.
func NeighborAlltoallw[T any](c *Comm, dst []T, to []View, src []T, from []View) error {
	return c.core().Run("NeighborAlltoallw", viewed(libmpi.NeighborAlltoallw, dst, to, src, from, 0))
}

// IneighborAlltoallw starts a [NeighborAlltoallw].
func IneighborAlltoallw[T any](c *Comm, dst []T, to []View, src []T, from []View) (*Request, error) {
	return request(c.core().Begin("IneighborAlltoallw", viewed(libmpi.NeighborAlltoallw, dst, to, src, from, 0)))
}
