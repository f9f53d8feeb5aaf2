package libmpi

// #include "weft_mpi.h"
import "C"

import (
	"errors"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/weft-hpc/weft/internal/layout"
)

// The features that reach other jobs.
var (
	Spawning = declare("spawning", "Open MPI, MPICH 5, or an earlier MPICH that runs over libfabric", func() bool {
		return defines("Comm_spawn_multiple") && (!overUCX() || !oldMPICH())
	})
	Ports = declare("ports", "Open MPI, or an MPICH that runs over libfabric (MPIR_CVAR_CH4_NETMOD=ofi, if it was built with both)", func() bool {
		return defines("Open_port") && !overUCX()
	})
)

// overUCX reports whether the library is an MPICH that uses UCX, whose addresses do not fit in a port's name. A build
// that has several network modules takes the first, unless it is told otherwise.
func overUCX() bool {
	if chosen := os.Getenv("MPIR_CVAR_CH4_NETMOD"); chosen != "" && !about.openMPI {
		return strings.EqualFold(chosen, "ucx")
	}
	return regexp.MustCompile(`Device:\s*ch4:ucx`).MatchString(about.details)
}

// Command is a program to spawn. Its words hold no NUL, and its hints have passed CheckHints.
type Command struct {
	Words []string // the program and its arguments
	Ranks int
	Hints Hints
}

// Spawn starts the commands of the root, and returns the inter-communicator to them.
func Spawn(comm Handle, root int, commands []Command) (Handle, error) {
	var shapes []int
	var words []string
	for _, c := range commands {
		shapes, words = append(shapes, c.Ranks, len(c.Words), len(c.Hints)), append(words, c.Words...)
		for _, key := range slices.Sorted(maps.Keys(c.Hints)) {
			words = append(words, key, c.Hints[key])
		}
	}
	return made(C.weft_mpi_spawn(C.weft_handle(comm), C.int(root), C.int(len(commands)), &cInts(shapes)[0], cString(strings.Join(words, "\x00"))))
}

// CommParent returns the inter-communicator to the processes that have spawned this one, or null.
func CommParent() (Handle, error) { return made(C.weft_mpi_comm_parent()) }

// CommReturnErrors makes the errors on comm return.
func CommReturnErrors(comm Handle) error {
	return failure(C.weft_mpi_comm_return_errors(C.weft_handle(comm)))
}

// CommDisconnect frees comm, together with its other ranks.
func CommDisconnect(comm Handle) error {
	return failure(C.weft_mpi_comm_disconnect(C.weft_handle(comm)))
}

// Cell is where MPI leaves a communicator that it makes in the background.
type Cell struct{ word Handle }

// Bytes returns the memory to pin.
func (c *Cell) Bytes() []byte { return layout.One(&c.word) }

// Comm returns the communicator, once its request has completed.
func (c *Cell) Comm() (Handle, error) { return made(C.weft_mpi_comm_in_cell(address(c.Bytes()))) }

// CommIdup starts to duplicate comm, and returns the request.
func CommIdup(comm Handle, cell *Cell) (Handle, error) {
	return made(C.weft_mpi_comm_idup(C.weft_handle(comm), address(cell.Bytes())))
}

// outsiders gives numbers to the processes of other jobs, which follow the ranks of the world. They mean nothing to
// another process. Mutex guards it.
var outsiders struct {
	groups []numbered // each has a process that none before it has
	count  int
}

type numbered struct {
	group Handle
	first int // the number of its rank 0, less the size of the world
}

// CommMembers returns a number for each of the size members of one of comm's groups. That is its rank in the world, if
// it has one. Mutex is held.
func CommMembers(comm Handle, remote bool, size int) (members []int, err error) {
	ranks := make([]C.int, size)
	err = failure(C.weft_mpi_comm_members(C.weft_handle(comm), flag(remote), &ranks[0], C.int(size)))
	if members = goInts(ranks); err != nil || slices.Min(members) >= 0 {
		return members, err
	}
	_, worldSize, _, err := CommShape(World)
	if err != nil {
		return nil, err
	}
	var group Handle
	if remote {
		group, err = made(C.weft_mpi_comm_remote_group(C.weft_handle(comm)))
	} else {
		group, err = CommGroup(comm)
	}
	if err != nil {
		return nil, err
	}
	var unknown []int
	for rank, member := range members {
		if member < 0 {
			unknown = append(unknown, rank)
		}
	}
	for i := 0; i < len(outsiders.groups) && len(unknown) > 0; i++ {
		known, asked := outsiders.groups[i], cInts(unknown)
		if err := failure(C.weft_mpi_group_translate(C.weft_handle(group), C.int(len(unknown)), &asked[0], C.weft_handle(known.group), &ranks[0])); err != nil {
			return nil, errors.Join(err, GroupFree(group))
		}
		for j, rank := range unknown {
			if ranks[j] >= 0 {
				members[rank] = worldSize + known.first + int(ranks[j])
			}
		}
		unknown = slices.DeleteFunc(unknown, func(rank int) bool { return members[rank] >= 0 })
	}
	if len(unknown) == 0 {
		return members, GroupFree(group)
	}
	for _, rank := range unknown {
		members[rank] = worldSize + outsiders.count + rank
	}
	outsiders.groups = append(outsiders.groups, numbered{group, outsiders.count})
	outsiders.count += size
	return members, nil
}

// ForgetOutsiders frees the groups that CommMembers has kept. Their numbers are not used again. Mutex is held.
func ForgetOutsiders() (err error) {
	for _, known := range outsiders.groups {
		err = errors.Join(err, GroupFree(known.group))
	}
	outsiders.groups = nil
	return err
}
