package p2p

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/weft-hpc/weft/internal/combine"
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
)

// This file runs collectives as one message over the rings for each block: those whose blocks vary in length, those among
// neighbours, and those that are so short that making a team's plan would take longer than the messages do.
//
// Each makes the rings that it sends on before anything else. If there is no room for one, the call fails at once, and does
// not wait for a rank that is itself waiting for what could not be sent.

// block is one such message.
type block struct {
	mem       []byte
	view      *layout.View // nil unless there are gaps; mem is then what it spans
	size      int          // in bytes
	peer, tag int
	mode      Mode
	request   *operation
}

// exchangeSides runs a collective whose sides have been checked.
func (c *Comm) exchangeSides(k *Call, dst, src *side, inPlace bool) error {
	if k.InPlace {
		src.mem = slices.Clone(src.mem)
	} else if inPlace && src.parts != nil {
		src.detach(k.Layout.Size)
	}
	c.direct.blocks = slices.AppendSeq(c.direct.blocks, c.blocksOf(k, dst, true))
	c.direct.blocks = slices.AppendSeq(c.direct.blocks, c.blocksOf(k, src, false))
	return c.exchangeBlocks(k.Layout)
}

// blocksOf lists the blocks of one side, each with the rank that it comes from or goes to.
func (c *Comm) blocksOf(k *Call, s *side, receive bool) iter.Seq[block] {
	return func(yield func(block) bool) { c.eachBlock(k, s, receive, yield) }
}

func (c *Comm) eachBlock(k *Call, s *side, receive bool, yield func(block) bool) {
	flow, mode, more := kinds[k.Kind].flow, Standard, true
	if receive {
		mode = Receive
	}
	add := func(i, peer, tag int) {
		part := s.part(i, k.Layout.Size)
		more = more && yield(block{mem: part.Mem, view: part.View, size: part.Size(k.Layout.Size), peer: peer, tag: tag, mode: mode})
	}
	switch {
	case s.form == unused:
	case flow == amongNeighbors:
		peers, flip := c.topology.Dests, 0
		if receive {
			peers, flip = c.topology.Sources, 1
		}
		for i, peer := range peers {
			switch {
			case peer == libmpi.ProcNull:
			case c.topology.Grid: // what is sent up arrives from below
				add(i, peer, neighborTag+(i^flip))
			default:
				add(i, peer, neighborTag)
			}
		}
	case flow != amongAll && s.form == whole:
		add(0, k.Root, 0)
	default:
		for i := range c.peers { // each rank begins with another, and ends with itself
			peer := (c.rank + 1 + i) % c.peers
			add(peer, peer, 0)
		}
	}
}

// neighborTag is the first tag of the blocks among neighbours. The others have 0, and a rank has at most one of those for itself.
const neighborTag = 1

// exchange is libmpi.Exchange, over the rings if they reach every rank.
func (c *Comm) exchange(dst, src [][]byte) error {
	if c.direct == nil || !c.direct.oneHost {
		return libmpi.Exchange(c.handle, dst, src)
	}
	for i := range c.size {
		peer := (c.rank + 1 + i) % c.size
		c.direct.blocks = append(c.direct.blocks,
			block{mem: dst[peer], size: len(dst[peer]), peer: peer, mode: Receive}, block{mem: src[peer], size: len(src[peer]), peer: peer})
	}
	return c.exchangeBlocks(byteLayout)
}

// exchangeBlocks moves the blocks that have been added, side by side.
func (c *Comm) exchangeBlocks(l *layout.Layout) (err error) {
	blocks := c.direct.blocks
	c.direct.blocks = blocks[:0]
	defer clear(blocks)
	var own [Receive + 1]layout.Part
	mu.Lock()
	for i := range blocks {
		if b := &blocks[i]; b.mode != Receive && !c.isOwn(b) {
			if err := c.rings[b.peer].Connect(); err != nil {
				mu.Unlock()
				return err
			}
		}
	}
	for i := range blocks {
		if b := &blocks[i]; c.isOwn(b) {
			own[b.mode] = layout.Part{Mem: b.mem, View: b.view}
		} else {
			m := Message{Mode: b.mode, Layout: byteLayout, Buf: b.mem, Peer: b.peer, Tag: b.tag}
			if b.view != nil {
				m.Layout, m.View = l, b.view.AtStart()
			}
			b.request = c.shadow().borrowFor("Collective", &m, false)
		}
	}
	mu.Unlock()
	layout.Copy(own[Receive], own[Standard], l.Size)
	for _, b := range blocks {
		if b.request == nil {
			continue
		}
		mu.Lock()
		status, failure := b.request.await(context.Background())
		if b.view != nil {
			status.Count *= l.Size
		}
		if failure = blockFailure(failure, b.peer, b.size); failure == nil && status.Count != b.size {
			failure = errBlockLength(b.peer, status.Count, b.size)
		}
		err = cmp.Or(err, failure)
	}
	return err
}

// isOwn reports whether b is copied within this rank, and not sent.
func (c *Comm) isOwn(b *block) bool { return b.peer == c.rank && b.tag < neighborTag }

const (
	maxShortRanks = 8
	maxShortBytes = 256
)

// isShort reports whether reduceShort can run a collective, whose arguments have been checked.
func (c *Comm) isShort(k *Call) bool {
	return c.size <= maxShortRanks && (k.Kind == libmpi.Barrier ||
		k.Kind == libmpi.Allreduce && len(k.Src) <= maxShortBytes && k.Reducer.op >= libmpi.Sum && k.Reducer.op <= libmpi.Xor)
}

// reduceShort sends src to every other rank. All ranks combine the values in the same order, and so get the same bits. A
// barrier has nothing to combine.
func (c *Comm) reduceShort(k *Call) (err error) {
	n, room := len(k.Src), &c.direct.room
	total, next := layout.Bytes(room[0][:])[:n], layout.Bytes(room[1][:])[:n]
	mu.Lock()
	for peer, p := range c.rings {
		if peer != c.rank {
			if err := p.Connect(); err != nil {
				mu.Unlock()
				return err
			}
		}
	}
	shadow := c.shadow()
	slowly := func(mode Mode, buf []byte, peer int) int {
		status, failure := shadow.borrowFor("Collective", &Message{Mode: mode, Layout: byteLayout, Buf: buf, Peer: peer}, true).await(context.Background())
		err = cmp.Or(err, blockFailure(failure, peer, n))
		mu.Lock()
		return status.Count
	}
	for peer, p := range c.rings {
		if peer != c.rank && !p.Quick(shadow.envelope(0), k.Src) {
			slowly(Standard, k.Src, peer)
		}
	}
	for peer, p := range c.rings {
		value := k.Src
		if peer != c.rank {
			status, ok := shadow.takeShort(p, next, 0, 1)
			if value = next; !ok {
				status.Count = slowly(Receive, next, peer)
			}
			if status.Count != n {
				err = cmp.Or(err, errBlockLength(peer, status.Count, n))
			}
		}
		if peer == 0 || n == 0 {
			copy(total, value)
		} else {
			combine.Of(k.Reducer.op, k.Layout.Kind)(total, total, value)
		}
	}
	mu.Unlock()
	copy(k.Dst, total)
	return err
}

// blockFailure returns the cause of a block's error, in the terms of a collective. The caller names the operation.
func blockFailure(err error, peer, size int) error {
	if errors.Is(err, fault.ErrTruncated) {
		return fault.Classed("MPI_ERR_TRUNCATE", fault.New(fault.ErrTruncated, "rank %d has sent more than the %d bytes of its block here", peer, size))
	}
	return errors.Unwrap(err)
}

func errBlockLength(peer, got, want int) error {
	return fault.New(fault.ErrMismatch, "rank %d has sent %d bytes, and its block here has %d", peer, got, want)
}

var byteLayout, _ = layout.Of[byte]() // which cannot fail
