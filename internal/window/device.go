package window

import (
	"cmp"

	"github.com/weft-hpc/weft/internal/device"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/p2p"
)

// This file is for memory on a GPU. A window of MPI's takes it as it is, a window of one rank stages it, and a software
// window refuses it.

// admitMemory fails if some of the buffers are on a GPU, and the driver or the library cannot take that.
func (t traits) admitMemory(buffers ...[]byte) error {
	for _, b := range buffers {
		if !device.Holds(b) {
			continue
		}
		if _, err := libmpi.OnDevice(b); err != nil {
			return err
		}
		if t.hostOnly {
			return device.Refuse(b, "a software window")
		}
	}
	return nil
}

// applyAnywhere is apply for memory and buffers that may be on a GPU.
func applyAnywhere(mem []byte, a *libmpi.Access) error {
	if !device.Holds(mem) && !device.Holds(a.Src) && !device.Holds(a.Dst) && !device.Holds(a.Compare) {
		apply(mem, a)
		return nil
	}
	staged := *a
	target, err := p2p.OnHost(mem)
	for _, b := range [...]*[]byte{&staged.Src, &staged.Dst, &staged.Compare} {
		if err == nil {
			*b, err = p2p.OnHost(*b)
		}
	}
	if err != nil {
		return err
	}
	apply(target, &staged)
	back := func(to, from []byte) error {
		if !device.Holds(to) {
			return nil
		}
		return p2p.Copy(layout.Part{Mem: to}, layout.Part{Mem: from}, 1)
	}
	if a.Verb == libmpi.Get || a.Op == libmpi.NoOp {
		return back(a.Dst, staged.Dst)
	}
	return cmp.Or(back(mem, target), back(a.Dst, staged.Dst))
}
