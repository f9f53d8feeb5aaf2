package file

import "github.com/weft-hpc/weft/internal/trace"

// TracedAccess is Access on a rank that is traced.
func (f *File) TracedAccess(op string, a Access) (count int, err error) {
	if a.All {
		defer trace.Enter().LeaveCollective(trace.GroupOf(f).Next(0))
	} else {
		defer trace.Enter().Leave()
	}
	return f.Access(op, a)
}
