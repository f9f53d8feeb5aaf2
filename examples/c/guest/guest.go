//go:build mpicc

// Command guest is a library for a C program, built as a c-archive or as c-shared.
package main

// #include <mpi.h>
import "C"

import (
	"context"
	"errors"
	"fmt"
	"os"
	"unsafe"

	"github.com/weft-hpc/weft/mpi"
)

// GoSmooth replaces each value with the mean of itself and that of the rank before. It returns 0 on success.
//
//export GoSmooth
func GoSmooth(handle C.MPI_Comm, values *C.double, n C.int) C.int {
	if err := smooth(handle, unsafe.Slice((*float64)(values), n)); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

func smooth(handle C.MPI_Comm, values []float64) error {
	theirs, err := mpi.FromC(handle) // the first call joins the host's MPI
	if err != nil {
		return err
	}
	// A copy keeps Go's messages apart from the host's, and its errors return.
	c, err := theirs.Dup()
	if err := errors.Join(err, theirs.Close()); err != nil {
		return err
	}
	about, err := mpi.About()
	if err == nil && c.Rank() == 0 {
		fmt.Println("Go runs at thread level", about.ThreadLevel)
	}

	// Below ThreadSerialized, only this goroutine may call Weft: it is on the host's thread.
	before := make([]float64, len(values))
	next, prev := (c.Rank()+1)%c.Size(), (c.Rank()+c.Size()-1)%c.Size()
	_, errSend := mpi.Sendrecv(context.Background(), c, values, next, 0, before, prev, 0)
	for i, v := range before {
		values[i] = (values[i] + v) / 2
	}
	return errors.Join(err, errSend, c.Close())
}

func main() {}
