package window

import (
	"context"

	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/p2p"
)

// soloDriver is a window of one rank, which Open MPI may refuse to make. Every access completes at once.
type soloDriver struct {
	local
	exposed, started bool // to itself; guarded by mu
}

func (d *soloDriver) sync(kind libmpi.Sync, _ int, group []int, _ libmpi.Assert) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case kind == libmpi.Post:
		d.exposed = len(group) > 0
	case kind == libmpi.Start:
		d.started = len(group) > 0
	case kind == libmpi.Complete && d.started:
		d.exposed = false
	}
	return nil
}

func (d *soloDriver) test(int) (bool, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return !d.exposed, nil
}

func (d *soloDriver) track(op string, a libmpi.Access) (*p2p.Request, error) {
	return trackWith(op, &a, func() (libmpi.Handle, error) { return 0, d.access(a, true) })
}

func (d *soloDriver) awaitExposure(ctx context.Context, op string, probe func(int) (bool, error)) error {
	return p2p.Await(ctx, op, probe)
}

func (d *soloDriver) traits() traits { return traits{} }
func (d *soloDriver) wake()          {}
