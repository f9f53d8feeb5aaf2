package job

import (
	"errors"
	"time"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/launch"
	"github.com/weft-hpc/weft/internal/libmpi"
)

const (
	// lookEvery is how often the root of a spawn looks for children that have ended.
	lookEvery = 100 * time.Millisecond
	// endedLimit is how long a spawn may go on after that. The child may have been very quick, and not have failed.
	endedLimit = 2 * time.Second
	// spawnLimit is for the children that the root cannot see. Open MPI gives a connection as long.
	spawnLimit = 10 * time.Minute
)

// SignedAsChild reports whether this rank has told the root of a spawn that it runs Weft, and so will hear from it.
func SignedAsChild() bool { return process.signOff != nil }

// Spawn is libmpi.Spawn on the root. No library returns from that if a child never starts MPI, so the job is aborted then.
func Spawn(comm libmpi.Handle, root int, commands []libmpi.Command, children *launch.Children) (libmpi.Handle, error) {
	restore, err := process.launcher.ReadyToSpawn()
	if err != nil {
		return 0, err
	}
	returned := make(chan struct{})
	defer close(returned)
	go watchChildren(children, returned)
	h, err := libmpi.Spawn(comm, root, commands)
	return h, errors.Join(err, restore())
}

// LetGo ends the record of a spawn. Open MPI ends a failed child's parents only if it has launched them, so in a process
// without a launcher, this goes on watching the children that run Weft.
func LetGo(children *launch.Children) error {
	if _, launched := process.launcher.Started(); launched || !libmpi.IsOpenMPI() {
		return errors.Join(children.Remove(), children.Close())
	}
	var look func()
	look = func() {
		switch running, failed := children.Running(); {
		case len(failed) > 0:
			Warn("rank %d of a spawned job has ended without finalizing MPI, so this job is being aborted", failed[0])
			Abort(1)
		case running:
			time.AfterFunc(lookEvery, look)
		default:
			_ = children.Close() // it was only read
		}
	}
	time.AfterFunc(lookEvery, look)
	return children.Remove()
}

func watchChildren(children *launch.Children, returned <-chan struct{}) {
	why, limit, look := "some child has not started MPI after "+spawnLimit.String(), time.After(spawnLimit), time.Tick(lookEvery)
	for {
		select {
		case <-returned:
			return
		case <-look:
			if program := children.Ended(); program != "" {
				why, limit, look = program+" has ended before it started MPI", time.After(endedLimit), nil
			}
		case <-limit:
			Warn("Comm.Spawn: %s. %s would wait for it for ever, so the job is being aborted", why, libmpi.Version())
			_ = children.Remove() // the job has failed anyway
			Abort(1)
		}
	}
}

// CheckLauncher fails in a process that no launcher has started, and that so has no name service.
func CheckLauncher() error {
	if _, launched := process.launcher.Started(); !launched {
		return fault.New(errors.ErrUnsupported, "the names of services are kept by the launcher, and this process has none")
	}
	return nil
}
