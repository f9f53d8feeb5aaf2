package window

import "github.com/weft-hpc/weft/internal/native"

// soloDriver is a window of one rank, which Open MPI may refuse to make. Every access completes at once.
type soloDriver struct {
	local
	exposed, started bool // to itself; guarded by mu
}

func (d *soloDriver) sync(kind native.Sync, _ int, group []int, _ native.Assert) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case kind == native.Post:
		d.exposed = len(group) > 0
	case kind == native.Start:
		d.started = len(group) > 0
	case kind == native.Complete && d.started:
		d.exposed = false
	}
	return nil
}

func (d *soloDriver) test(int) (bool, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return !d.exposed, nil
}
