package engine

import (
	"errors"

	"github.com/weft-hpc/weft/internal/libmpi"
)

// serving is the progress that windows need. Guarded by mu.
var serving struct {
	windows       int
	comm, request libmpi.Handle
}

// Serve keeps MPI making progress for a window, whose targets may have to answer while the program is
// busy elsewhere, until StopServing is called.
func Serve() error {
	mu.Lock()
	defer mu.Unlock()
	if serving.comm == 0 {
		// Testing a receive that nothing can match is the one call that drives every library's progress.
		comm, err := libmpi.CommDup(libmpi.Self)
		if err != nil {
			return err
		}
		request, o := libmpi.Irecv(comm, libmpi.BufferOf(nil, 0), 0, 0, nil, 0)
		if o.Err != nil {
			return errors.Join(o.Err, libmpi.CommFree(comm))
		}
		serving.comm, serving.request = comm, request
	}
	serving.windows++
	poller.rouse()
	return nil
}

// StopServing undoes one Serve.
func StopServing() {
	mu.Lock()
	defer mu.Unlock()
	serving.windows--
}

// serve drives progress once if a window needs it. mu is held.
func serve() {
	if serving.windows > 0 {
		libmpi.Test(serving.request, false, 1)
	}
}

// stopServing releases what Serve made. mu is held.
func stopServing() error {
	if serving.comm == 0 {
		return nil
	}
	err := libmpi.Cancel(serving.request)
	o, _ := libmpi.Test(serving.request, false, LoneTries)
	err = errors.Join(err, o.Err, libmpi.CommFree(serving.comm))
	serving.comm, serving.windows = 0, 0
	return err
}
