package p2p

import (
	"context"
	"errors"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/job"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/setting"
)

// allWeft says that every rank of the job is known to run Weft. It has the same value on all that do, and is fixed
// once Init has returned. Only where it is set may a collective make other calls than a C rank would.
var allWeft bool

// wishes are the modes that a rank asks for, or that all ranks have asked for.
type wishes struct{ direct, strict, advisory, traced bool }

// verdict is what is known of a set of ranks. Its first three flags are the same in every build.
type verdict uint8

const (
	someUnknown   verdict = 1 << iota // are not known to run Weft
	someDirect                        // have asked for direct mode
	somePlain                         // run Weft, and have not
	someStrict                        // have asked for check mode
	someLax                           // have not
	someUnadvised                     // have not asked for advisory check mode
	someUntraced
)

func (v *verdict) add(condition bool, ifSo, ifNot verdict) {
	if condition {
		*v |= ifSo
	} else {
		*v |= ifNot
	}
}

// agreeOnModes reports whether all ranks run Weft, and what all of them have asked for. It fails if they are known to
// differ on direct mode or check mode.
func agreeOnModes(world *Comm, w wishes) (all bool, agreed wishes, err error) {
	var v verdict
	v.add(w.direct, someDirect, somePlain)
	v.add(w.strict, someStrict, someLax)
	v.add(w.advisory, 0, someUnadvised)
	v.add(w.traced, 0, someUntraced)
	complete := false
	if roll := job.Roll(); roll == nil {
		v |= someUnknown
	} else {
		complete = roll.Complete()
		err = callRoll(context.Background(), world, roll.Signed, 0, layout.One(&v))
		roll.Close()
	}
	const differ = "some ranks have asked for %s mode and others have not; give all of them %s or %s=on " +
		"(Open MPI's mpirun passes that to other hosts only with -x)"
	switch {
	case err != nil:
		return false, agreed, err
	case v&someDirect != 0 && v&somePlain != 0:
		return false, agreed, fault.New(fault.ErrMismatch, differ, "direct", "mpi.Direct()", setting.Direct.Name)
	case v&someStrict != 0 && v&someLax != 0:
		return false, agreed, fault.New(fault.ErrMismatch, differ, "check", "mpi.Check()", setting.CheckMode.Name)
	case v&someUnknown == 0:
		return true, wishes{w.direct, w.strict, v&someUnadvised == 0, v&someUntraced == 0}, nil
	case !w.direct && !w.strict:
		return false, agreed, nil
	case complete && w.direct:
		return false, agreed, fault.New(fault.ErrMismatch, "direct mode needs every rank to start MPI through Weft, and some rank has not")
	case complete:
		job.Warn("check mode is off, because some rank has not started MPI through Weft")
		return false, agreed, nil
	}
	// The launcher cannot tell, so the user's word is taken. Only a rank in the same modes answers the roll that is called now. Its
	// messages are empty and have one of the last tags, so a rank in another mode that receives any tag gets no data from them.
	limit, _ := setting.PeerTimeout.Get() // Start has checked it
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	mode, tag := "direct mode", maxTag
	switch {
	case w.direct && w.strict:
		mode, tag = "direct mode and check mode", maxTag-1
	case w.strict:
		mode, tag = "check mode", maxTag-2
	}
	if err = callRoll(ctx, world, func(int) bool { return true }, tag, nil); errors.Is(err, context.DeadlineExceeded) {
		err = fault.New(fault.ErrMismatch, "some rank has not entered %s within %v (%s); every rank must run Weft and ask for it",
			mode, limit, setting.PeerTimeout.Name)
	}
	return err == nil, wishes{direct: w.direct, strict: w.strict}, err
}

// callRoll combines the verdicts of the ranks that have signed the roll, which this one has. v is a verdict's byte, or empty.
//
// The ranks form a binary tree, in which each asks the roll only about its parent and its children. The verdict goes up
// the tree and down again, between the ranks that have signed. A rank in another language is sent nothing, and a
// missing parent or child adds someUnknown for all who are left.
func callRoll(ctx context.Context, world *Comm, signed func(rank int) bool, tag int, v []byte) (err error) {
	present := func(rank int) bool {
		found := signed(rank)
		if !found {
			v[0] |= byte(someUnknown)
		}
		return found
	}
	pass := func(peer int, receive bool) {
		theirs := append([]byte(nil), v...)
		if err == nil {
			err = passVerdict(ctx, world, theirs, peer, tag, receive)
		}
		for i := range v {
			v[i] |= theirs[i]
		}
	}
	var children []int
	for child := 2*world.rank + 1; child < min(2*world.rank+3, world.size); child++ {
		if present(child) {
			children = append(children, child)
			pass(child, true)
		}
	}
	if parent := (world.rank - 1) / 2; world.rank > 0 && present(parent) {
		pass(parent, false)
		pass(parent, true)
	}
	for _, child := range children {
		pass(child, false)
	}
	return err
}

// passVerdict sends or receives one message, which does not count as the program's.
func passVerdict(ctx context.Context, world *Comm, v []byte, peer, tag int, receive bool) error {
	mu.Lock()
	r, b, o := newRequest("Init", peer), receiveBuffer(v), libmpi.Outcome{}
	var h libmpi.Handle
	if receive {
		h, o = libmpi.Irecv(world.handle, b, peer, tag, &r.pin, 1)
	} else {
		h, o.Err = libmpi.Isend(world.handle, b, peer, tag, false, &r.pin, 1)
	}
	if r.started(h, o.Err); r.stage != finished {
		r.enlist()
	}
	_, err := hold(r).wait(ctx)
	mu.Unlock()
	return err
}
