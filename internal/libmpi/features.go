package libmpi

// #include "weft_mpi.h"
import "C"

import (
	"errors"
	"slices"
	"strings"

	"github.com/weft-hpc/weft/internal/fault"
)

// Feature is a part of MPI that some libraries lack.
type Feature struct {
	Name    string // as mpi.About lists it
	Needs   string // the libraries that have it
	present func() bool
}

var features []*Feature

// declare adds a feature. present is called only while MPI is running.
func declare(name, needs string, present func() bool) *Feature {
	f := &Feature{name, needs, present}
	features = append(features, f)
	return f
}

// Check returns errors.ErrUnsupported, with what is needed, if the library lacks f.
func (f *Feature) Check() error {
	if f.present() {
		return nil
	}
	return fault.New(errors.ErrUnsupported, "%s has no %s; that needs %s", Version(), f.Name, f.Needs)
}

// Features returns all features, by name.
func Features() []*Feature {
	return slices.SortedFunc(slices.Values(features), func(a, b *Feature) int { return strings.Compare(a.Name, b.Name) })
}

// defines reports whether the library has an optional function, which is named without its MPI_.
func defines(function string) bool { return C.weft_mpi_defines(cString(function)).flag != 0 }
