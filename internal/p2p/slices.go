package p2p

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/weft-hpc/weft/internal/audit"
	"github.com/weft-hpc/weft/internal/device"
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
)

// failed stands for the length of a block that its rank could not make.
const failed = -1

// Slices is a Bcast, Gather, Scatter, Allgather or Alltoall of blocks whose lengths only their senders know.
// src has one block for each rank that gets a different one, and the result one for each that sends here. A nil
// layout stands for bytes.
//
// A rank that has a cause, or a wrong src, takes part all the same, so that those who expect its blocks fail
// and do not wait.
func (c *Comm) Slices(op string, kind libmpi.Kind, l *layout.Layout, src [][]byte, root int, cause error) (dst [][]byte, err error) {
	l = cmp.Or(l, byteLayout)
	err = c.collective(op, c.describeSlices(new(audit.Call), kind, l, root), func() (err error) {
		dst, err = c.runSlices(kind, l.Size, new([]byte), src, root, cause)
		return err
	})
	if err != nil {
		return nil, err
	}
	return dst, nil
}

// AppendSlices is Slices that appends the blocks to buf. If there are any and counts is not nil, it gets their lengths in
// elements. After an error, the result is buf.
func (c *Comm) AppendSlices(op string, kind libmpi.Kind, l *layout.Layout, buf []byte, counts []int, src [][]byte, root int, cause error) ([]byte, error) {
	l = cmp.Or(l, byteLayout)
	grown, elemSize := buf, l.Size
	err := c.collective(op, c.describeSlices(new(audit.Call), kind, l, root), func() error {
		sends, receives := kind != libmpi.Scatter || c.rank == root, kind != libmpi.Gather || c.rank == root
		overlaps := func(block []byte) bool { return layout.Overlap(buf[len(buf):cap(buf)], block) }
		switch {
		case cause != nil || !receives:
		case device.Holds(buf):
			cause = device.Refuse(buf, "a collective that appends")
		case counts != nil && len(counts) != c.size:
			cause = fault.Invalid("counts has %d elements, for %d ranks", len(counts), c.size)
		case sends && slices.ContainsFunc(src, overlaps):
			cause = fault.Invalid("src overlaps the room beyond the length of dst")
		}
		if cause != nil { // what the others send must not land on src
			grown = nil
		}
		blocks, err := c.runSlices(kind, elemSize, &grown, src, root, cause)
		for i := range min(len(blocks), len(counts)) {
			counts[i] = len(blocks[i]) / elemSize
		}
		return err
	})
	if err != nil {
		return buf, err
	}
	return grown, nil
}

// describeSlices fills in what the ranks must agree on, or returns nil if the call is going to be refused.
func (c *Comm) describeSlices(d *audit.Call, kind libmpi.Kind, l *layout.Layout, root int) *audit.Call {
	if c == nil || c.inter || fault.CheckRank(root, c.size) != nil {
		return nil
	}
	flow := kinds[kind].flow
	*d = audit.Call{Name: "Slices", Form: int(kind), Layout: l, Bytes: -1, Rooted: flow != amongAll, Root: root, GivenRoot: root}
	return d
}

// runSlices is Slices within the collective in progress. It appends the blocks to *buf.
func (c *Comm) runSlices(kind libmpi.Kind, elemSize int, buf *[]byte, src [][]byte, root int, cause error) (dst [][]byte, err error) {
	t := kinds[kind]
	if err := c.CheckIntra(); err != nil {
		return nil, err
	}
	if err := fault.CheckRank(root, c.size); err != nil {
		return nil, err
	}
	ins, outs := c.size, 1
	switch {
	case t.flow == fromRoot && c.rank != root:
		ins, outs, src = 1, 0, nil
	case t.flow == fromRoot:
		ins = 1
	case t.flow == toRoot && c.rank != root:
		ins = 0
	}
	if t.src == equal && outs > 0 {
		outs = c.size
	}
	if len(src) != outs && cause == nil {
		cause = fault.Invalid("src has %d slices, for %d ranks", len(src), outs)
	}
	if cause == nil && slices.ContainsFunc(src, device.Holds) { // one call of MPI's takes blocks of only one kind
		src = slices.Clone(src)
		for i := 0; i < len(src) && cause == nil; i++ {
			src[i], cause = OnHost(src[i])
		}
	}
	out := slices.Repeat([]int64{failed}, outs)
	if cause != nil {
		src = make([][]byte, outs)
	}
	for i := 0; i < outs && cause == nil; i++ {
		out[i] = int64(len(src[i]))
	}
	in := make([]int64, ins)
	if kind == libmpi.Bcast {
		copy(in, out)
	}
	if err := runPlain(c, Call{Kind: kind, Root: root}, in, out); err != nil {
		return nil, err
	}
	if dst, err = c.moveSlices(kind, buf, in, src, root); err != nil || cause != nil {
		return nil, cmp.Or(cause, err)
	}
	for from, n := range in {
		if t.flow == fromRoot {
			from = root
		}
		if n == failed {
			return nil, fmt.Errorf("rank %d had nothing to send: its own call has failed", from)
		}
		if n%int64(elemSize) != 0 {
			return nil, fault.New(fault.ErrType, "rank %d sent %d bytes, which are not made of %d-byte elements", from, n, elemSize)
		}
	}
	return dst, nil
}

// runPlain runs a collective that does not reduce, within the one in progress.
func runPlain[T any](c *Comm, k Call, dst, src []T) error {
	k.Layout, k.Err = layout.Of[T]()
	k.Dst, k.Src = layout.Bytes(dst), layout.Bytes(src)
	_, err := c.run(&k)
	return err
}

// moveSlices appends blocks of the given lengths to *buf, and fills them.
func (c *Comm) moveSlices(kind libmpi.Kind, buf *[]byte, lengths []int64, src [][]byte, root int) ([][]byte, error) {
	if kind == libmpi.Bcast && c.rank == root {
		return src, runPlain(c, Call{Kind: kind, Root: root}, src[0], nil)
	}
	counts, total := make([]int, len(lengths)), 0
	for i, n := range lengths {
		counts[i] = int(max(n, 0))
		total += counts[i]
	}
	*buf = layout.Grow(*buf, total)[:len(*buf)+total]
	all := (*buf)[len(*buf)-total:]
	dst := make([][]byte, len(lengths))
	for i, rest := 0, all; i < len(dst); i++ {
		dst[i], rest = rest[:counts[i]:counts[i]], rest[counts[i]:]
	}

	at := func(rank int, block []byte) [][]byte {
		blocks := make([][]byte, c.size)
		blocks[rank] = block
		return blocks
	}
	to, from := dst, src
	switch kind {
	case libmpi.Bcast:
		return dst, runPlain(c, Call{Kind: kind, Root: root}, all, nil)
	case libmpi.Allgather:
		if total <= math.MaxInt32 {
			return dst, runPlain(c, Call{Kind: libmpi.Allgatherv, DstBlocks: Blocks{Counts: counts}}, all, src[0])
		}
		from = slices.Repeat(src, c.size)
	case libmpi.Gather:
		if from = at(root, src[0]); c.rank != root {
			to = at(root, nil)
		}
	case libmpi.Scatter:
		if to = at(root, all); c.rank != root {
			from = at(root, nil)
		}
	}
	return dst, c.vouch(c.exchange(to, from))
}
