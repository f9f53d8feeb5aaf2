package libmpi

// #include "weft_mpi.h"
import "C"

import "errors"

// Sessions is the feature. Package p2p has the two sets that every library must have without it.
var Sessions = declare("sessions", "MPICH 4 or Open MPI 5", func() bool { return defines("Session_init") })

// The process sets that every library has.
const (
	WorldSet = "mpi://WORLD"
	SelfSet  = "mpi://SELF"
)

// SessionInit opens a session, whose errors return.
func SessionInit() (Handle, error) { return made(C.weft_mpi_session_init()) }

// SessionFinalize closes a session.
func SessionFinalize(session Handle) error {
	return failure(C.weft_mpi_session_finalize(C.weft_handle(session)))
}

// SessionSets returns the names of a session's process sets.
func SessionSets(session Handle) (names []string, err error) {
	for {
		var t text
		r := C.weft_mpi_session_set(C.weft_handle(session), C.int(len(names)), &t[0])
		if r.flag == 0 {
			return names, check(r.err)
		}
		names = append(names, t.String())
	}
}

func withSet(session Handle, set string, f func(group Handle) error) error {
	group, err := made(C.weft_mpi_session_group(C.weft_handle(session), cString(set)))
	if err != nil {
		return err
	}
	return errors.Join(f(group), GroupFree(group))
}

// SessionRanks returns the rank in a process set of each rank of the world, or a negative number.
func SessionRanks(session Handle, set string, worldSize int) ([]int, error) {
	all, ranks := make([]C.int, worldSize), make([]C.int, worldSize)
	for i := range all {
		all[i] = C.int(i)
	}
	err := withSet(session, WorldSet, func(world Handle) error {
		return withSet(session, set, func(group Handle) error {
			return failure(C.weft_mpi_group_translate(C.weft_handle(world), C.int(worldSize), &all[0], C.weft_handle(group), &ranks[0]))
		})
	})
	return goInts(ranks), err
}

// SessionComm makes a communicator of some ranks of the world, of which this is one.
func SessionComm(session Handle, ranks []int, tag string) (comm Handle, err error) {
	err = withSet(session, WorldSet, func(world Handle) error {
		group, err := GroupInclude(world, ranks)
		if err != nil {
			return err
		}
		comm, err = made(C.weft_mpi_comm_from_group(C.weft_handle(group), cString(tag)))
		return errors.Join(err, GroupFree(group))
	})
	return comm, err
}
