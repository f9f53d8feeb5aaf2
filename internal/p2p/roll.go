package p2p

import (
	"context"

	"github.com/weft-hpc/weft/internal/launch"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
)

// allWeft says that every rank of the job is known to run Weft. It has the same value on all that do, and is fixed
// once Init has returned. Only where it is set may a collective make other calls than a C rank would.
var allWeft bool

// callRoll finds out whether all ranks have signed the roll, which this one has.
//
// The ranks form a binary tree, in which each asks the roll only about its parent and its children. The answer goes up
// the tree and down again, between the ranks that have signed. A rank in another language is sent nothing, and a
// missing parent or child makes the answer false for all who are left.
func callRoll(world *Comm, roll *launch.Roll) (bool, error) {
	defer roll.Close()
	all, parent := true, (world.rank-1)/2
	var children []int
	for child := 2*world.rank + 1; child < min(2*world.rank+3, world.size); child++ {
		below := false
		if roll.Signed(child) {
			children = append(children, child)
			if err := passVerdict(world, &below, child, true); err != nil {
				return false, err
			}
		}
		all = all && below
	}
	if world.rank > 0 && !roll.Signed(parent) {
		all = false
	} else if world.rank > 0 {
		for _, receive := range [...]bool{false, true} {
			if err := passVerdict(world, &all, parent, receive); err != nil {
				return false, err
			}
		}
	}
	for _, child := range children {
		if err := passVerdict(world, &all, child, false); err != nil {
			return false, err
		}
	}
	return all, nil
}

// passVerdict sends or receives one message, which does not count as the program's.
func passVerdict(world *Comm, verdict *bool, peer int, receive bool) error {
	mu.Lock()
	r, b, o := borrow("Init", peer), receiveBuffer(layout.One(verdict)), libmpi.Outcome{}
	var h libmpi.Handle
	if receive {
		h, o = libmpi.Irecv(world.handle, b, peer, 0, &r.pin, 1)
	} else {
		h, o.Err = libmpi.Isend(world.handle, b, peer, 0, false, &r.pin, 1)
	}
	r.started(h, o.Err)
	_, err := r.await(context.Background())
	return err
}
