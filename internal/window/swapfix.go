package window

import (
	"errors"
	"fmt"

	"github.com/weft-hpc/weft/internal/device"
	"github.com/weft-hpc/weft/internal/libmpi"
)

// swapFix is an mpiDriver that works around libmpi.SwapCrashes, which spares shared windows. In a window of the
// program's own memory, only the rank itself has it mapped.
// The processor's compare-and-swap serves there, since the library carries out other ranks'
// operations on up to 32 words with the processor's atomic instructions too.
type swapFix struct {
	*mpiDriver
	own              *local // nil if the library allocated the memory
	rank, unit, lead int
}

func (d swapFix) access(a libmpi.Access, wait bool) error {
	switch {
	case a.Verb != libmpi.CompareAndSwap || a.Len() != 8:
	case d.own == nil:
		return fmt.Errorf("%w: this crashes Open MPI before 4.1.5; make the window with Create", errors.ErrUnsupported)
	case a.Target == d.rank && device.Holds(d.own.at(a.Disp*d.unit-d.lead)):
		return fmt.Errorf("%w: on a GPU's memory, this needs Open MPI 4.1.5", errors.ErrUnsupported)
	case a.Target == d.rank:
		a.Disp = a.Disp*d.unit - d.lead
		return d.own.access(a, false)
	}
	return d.mpiDriver.access(a, wait)
}

func (d swapFix) attach(mem []byte) error {
	if err := d.mpiDriver.attach(mem); err != nil {
		return err
	}
	return d.own.attach(mem)
}

func (d swapFix) detach(mem []byte) error {
	return errors.Join(d.own.detach(mem), d.mpiDriver.detach(mem))
}
