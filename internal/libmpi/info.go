package libmpi

// #include "weft_mpi.h"
import "C"

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/weft-hpc/weft/internal/fault"
)

// Hints are the keys and values of an info object.
type Hints = map[string]string

// withInfo calls f with an info that holds hints, or with null if there are none. It checks them itself,
// since a library ends the job over a bad one.
func withInfo(hints Hints, f func(info C.weft_handle) error) (err error) {
	if len(hints) == 0 {
		return f(0)
	}
	r := C.weft_mpi_info_new()
	if r.err != 0 {
		return check(r.err)
	}
	defer func() { err = errors.Join(err, failure(C.weft_mpi_info_free(r.handle))) }()
	for _, key := range slices.Sorted(maps.Keys(hints)) {
		value := hints[key]
		if key == "" || value == "" || len(key) > int(r.source) || len(value) > int(r.tag) || strings.ContainsRune(key+value, 0) {
			return fault.Invalid("the hint %q=%.40q: %s takes keys of 1 to %d bytes and values of 1 to %d, without NUL",
				key, value, Version(), r.source, r.tag)
		}
		if err := failure(C.weft_mpi_info_set(r.handle, cString(key), cString(value))); err != nil {
			return err
		}
	}
	return f(r.handle)
}

// CheckHints returns the error that a call with these hints would.
func CheckHints(hints Hints) error { return withInfo(hints, func(C.weft_handle) error { return nil }) }

// readInfo returns what a new info holds, and frees it.
func readInfo(info C.weft_result) (Hints, error) {
	if info.err != 0 {
		return nil, check(info.err)
	}
	hints := Hints{}
	var key, value text
	for i := C.int(0); ; i++ {
		r := C.weft_mpi_info_entry(info.handle, i, &key[0], &value[0])
		if r.flag == 0 {
			return hints, errors.Join(check(r.err), failure(C.weft_mpi_info_free(info.handle)))
		}
		hints[key.String()] = value.String()
	}
}

// CommInfo returns the hints that comm goes by.
func CommInfo(comm Handle) (Hints, error) { return readInfo(C.weft_mpi_comm_info(C.weft_handle(comm))) }

// CommSetInfo adds to comm's hints, together with the other ranks.
func CommSetInfo(comm Handle, hints Hints) error {
	return withInfo(hints, func(info C.weft_handle) error {
		if info == 0 {
			return nil
		}
		return failure(C.weft_mpi_comm_set_info(C.weft_handle(comm), info))
	})
}
