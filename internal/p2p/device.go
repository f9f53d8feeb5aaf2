package p2p

import (
	"cmp"
	"runtime"
	"sync"

	"github.com/weft-hpc/weft/internal/audit"
	"github.com/weft-hpc/weft/internal/device"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
)

// This file is for buffers in a GPU's memory. MPI gets them as they are, unless Weft would have to touch them: on a ring,
// in a team, in a reduction written in Go, or in a workaround. They are staged then, in a copy on the host. The library
// makes that copy, as a message to this rank itself, so Weft needs nothing of the GPU's runtime. A rank stages without
// telling the others, and so it does not matter what memory they use.

// copying lets one copy at a time use copyTag. No other lock is taken under it.
var copying sync.Mutex

// copyTag is on the serving communicator, whose standing receives have the tag 0.
const copyTag = 1

// Copy has the library copy the elements of src to those of dst, of which there may be more. Either may be on a GPU. It
// does not need mu.
func Copy(dst, src layout.Part, elemSize int) error {
	to, toShape, errTo := libmpi.Shaped(dst.Mem, layout.Opaque, elemSize, dst.View)
	defer toShape.Release()
	from, fromShape, errFrom := libmpi.Shaped(src.Mem, layout.Opaque, elemSize, src.View)
	defer fromShape.Release()
	if err := cmp.Or(errTo, errFrom); err != nil || from.Size == 0 {
		return err
	}
	copying.Lock()
	defer copying.Unlock()
	var pin runtime.Pinner
	defer pin.Unpin()
	receive, o := libmpi.Irecv(serving.comm, to, 0, copyTag, &pin, 0)
	if o.Err != nil {
		return o.Err
	}
	send, err := libmpi.Isend(serving.comm, from, 0, copyTag, false, &pin, 1)
	if err != nil {
		_ = libmpi.Cancel(receive) // err says more
	}
	for _, request := range [...]libmpi.Handle{receive, send} {
		for done := request == 0; !done && o.Err == nil; {
			o, done = libmpi.Test(request, false, LoneTries)
		}
	}
	return cmp.Or(err, o.Err)
}

// OnHost returns b, or a copy on the host if it is on a GPU.
func OnHost(b []byte) ([]byte, error) {
	if on, err := libmpi.OnDevice(b); !on || err != nil {
		return b, err
	}
	return packOnHost(layout.Part{Mem: b}, 1)
}

// packOnHost is layout.Part.Packed for elements on a GPU.
func packOnHost(part layout.Part, elemSize int) ([]byte, error) {
	size := part.Size(elemSize)
	host := layout.Grow(nil, size)[:size]
	return host, Copy(layout.Part{Mem: host}, part, elemSize)
}

// stageMessage returns what takes the place of a message on a GPU that could use a ring. It spans mem. mu is held.
func (r *operation) stageMessage(m *Message, mem []byte) (_ *Message, err error) {
	part, size := layout.Part{Mem: mem, View: m.View.Gapped()}, m.Layout.Size
	staged := *m
	if staged.View = nil; m.Mode != Receive {
		staged.Buf, err = packOnHost(part, size)
		return &staged, err
	}
	staged.Buf = make([]byte, part.Size(size))
	r.unstage = func(count int) error { return Copy(part, layout.Part{Mem: staged.Buf[:count*size]}, size) }
	return &staged, nil
}

// staging is a collective's buffers on a GPU, and their copies.
type staging struct {
	regions  []stagedRegion
	elemSize int
}

type stagedRegion struct {
	device, host  layout.Part
	read, written bool
}

// onDevice reports whether a buffer of k is on a GPU. If the library cannot take that, it sets k.Err.
func (k *Call) onDevice() bool {
	if !device.Holds(k.Dst) && !device.Holds(k.Src) {
		return false
	}
	_, err := libmpi.OnDevice(k.Dst, k.Src)
	k.Err = cmp.Or(k.Err, err)
	return true
}

// touches reports whether Weft would touch the buffers of a collective, or the library could not cope with a GPU's.
func (c *Comm) touches(k *Call, inPlace bool) bool {
	t, r := kinds[k.Kind], k.Reducer
	switch {
	case !k.started && (c.direct != nil || k.Kind == libmpi.BcastView && libmpi.Has(libmpi.SegmentsByDatatype)):
		return true
	case t.reduces:
		return r.custom != nil || Miscomputes(r.op, k.Layout.Kind) || Miscomputes(r.op, r.pair) ||
			inPlace && (k.Kind == libmpi.Reduce || k.Kind == libmpi.ReduceScatterv) ||
			libmpi.Has(libmpi.ReducesOnHostOnly) && (k.started || c.inter || k.Kind == libmpi.ReduceScatterv)
	case k.Kind == libmpi.NeighborAlltoall:
		return len(c.topology.landing(placements[exchangeForm{k.Kind, c.topology.Grid, k.started}])) > 0
	}
	return inPlace && (t.views || k.Kind == libmpi.Allgatherv && k.started) || c.inter && t.views
}

// stage puts copies on the host in the place of k's buffers that are on a GPU, if that is needed or always is set. The
// result is nil otherwise, and if the arguments are wrong, which is for the caller to find.
func (c *Comm) stage(k *Call, always bool) *staging {
	var dst, src side
	if k.Err != nil {
		return nil
	}
	inPlace, err := c.checkCall(k, &dst, &src, new([2][]int32))
	if err != nil || !always && !c.touches(k, inPlace) {
		return nil
	}
	var u use
	u.addSides(c, k, &dst, &src, inPlace)
	s := &staging{elemSize: k.Layout.Size}
	if layout.Overlap(k.Dst, k.Src) { // their copies must overlap alike
		s.mirror(u.regions, inPlace, &k.Dst, &k.Src)
	} else {
		s.mirror(u.regions, inPlace, &k.Dst)
		s.mirror(u.regions, inPlace, &k.Src)
	}
	return s
}

// mirror moves some buffers of one array to the host, and notes the regions that lie in them.
func (s *staging) mirror(regions []audit.Region, inPlace bool, buffers ...*[]byte) {
	if !device.Holds(*buffers[0]) {
		return
	}
	start, end := ^uintptr(0), uintptr(0)
	for _, b := range buffers {
		start, end = min(start, layout.Address(*b)), max(end, layout.Address(*b)+uintptr(len(*b)))
	}
	host := layout.Grow(nil, int(end-start))[:end-start]
	onHost := func(mem []byte) []byte { return host[layout.Address(mem)-start:][:len(mem)] }
	for _, r := range regions {
		if at := layout.Address(r.Mem); at >= start && at < end {
			s.regions = append(s.regions, stagedRegion{
				layout.Part{Mem: r.Mem, View: r.View}, layout.Part{Mem: onHost(r.Mem), View: r.View}, inPlace || !r.Written, r.Written,
			})
		}
	}
	for _, b := range buffers {
		*b = onHost(*b)
	}
}

// fetch copies what the collective reads to the host. s may be nil, here and below.
func (s *staging) fetch() (err error) {
	for i := 0; s != nil && i < len(s.regions) && err == nil; i++ {
		if r := &s.regions[i]; r.read {
			err = Copy(r.host, r.device, s.elemSize)
		}
	}
	return err
}

// deliver copies back what it has written, unless it has failed. It returns its result.
func (s *staging) deliver(err error) error {
	for i := 0; s != nil && i < len(s.regions) && err == nil; i++ {
		if r := &s.regions[i]; r.written {
			err = Copy(r.device, r.host, s.elemSize)
		}
	}
	return err
}
