package file

import (
	"github.com/weft-hpc/weft/internal/p2p"
	"github.com/weft-hpc/weft/internal/trace"
)

// TracedAccess is Access on a rank that is traced.
func (f *File) TracedAccess(op string, a Access) (count int, err error) {
	if a.All {
		defer trace.Enter().LeaveCollective(trace.GroupOf(f).Next(0))
	} else {
		defer trace.Enter().Leave()
	}
	return f.Access(op, a)
}

// TracedStart is Start on a rank that is traced.
func (f *File) TracedStart(op string, a Access) (*p2p.Request, error) {
	if a.All {
		defer trace.Enter().LeaveCollective(trace.GroupOf(f).Next(0))
	} else {
		defer trace.Enter().Leave()
	}
	return f.Start(op, a)
}
