package file

import (
	"fmt"
	"hash/crc32"
	"slices"
	"sync"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/p2p"
)

// ROMIO lets one call into all of a process's files at a time. A rank that waited in there for another would keep its own
// requests from advancing, for which the other may be waiting. So the ranks meet before they enter the library.

// library is held for reading by a blocking collective that is in the library, and for writing by a non-blocking one.
// That only tries to take it, since the ranks' goroutines come to different files in different orders.
var library sync.RWMutex

var errOtherCall = fault.New(fault.ErrMismatch, "the ranks are in different collective calls on the file")

// agrees reports whether this rank can learn what all the others have.
func (f *File) agrees() bool { return f.comm != nil || f.ranks == 1 }

// meet waits until all ranks have come to a collective call, and returns a value from each. If they cannot agree, it
// returns this rank's at once.
func (f *File) meet(op string, value int) ([]int, error) {
	if f.comm == nil {
		return []int{value}, nil
	}
	type arrival struct{ call, value int }
	mine := arrival{int(crc32.ChecksumIEEE([]byte(op))), value}
	all, err := p2p.Allgather(f.comm, mine)
	if err != nil {
		return nil, err
	}
	values := make([]int, len(all))
	for rank, theirs := range all {
		if values[rank] = theirs.value; theirs.call != mine.call {
			return nil, fmt.Errorf("%w: rank %d is not in %s", errOtherCall, rank, op)
		}
	}
	return values, nil
}

// together makes a collective call of the library's, once the ranks have met. They must have the same argument.
func (f *File) together(op string, argument int, call func() error) error {
	all, err := f.meet(op, argument)
	if err != nil {
		return err
	}
	if other := slices.IndexFunc(all, func(theirs int) bool { return theirs != argument }); other >= 0 {
		return fault.New(fault.ErrMismatch, "rank %d has passed other arguments than this one", other)
	}
	library.RLock()
	defer library.RUnlock()
	return call()
}
