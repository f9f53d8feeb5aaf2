package empi_test

import (
	"fmt"
	"os"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/empi"
)

// The ranks add up their gradients, as in data-parallel training. The package logs each error that it returns.
func Example() {
	empi.Init()
	comm, err := empi.NewComm(nil) // all ranks
	if err != nil {
		os.Exit(1)
	}
	mine, sum := []float32{1, float32(comm.Rank())}, make([]float32, 2)
	if comm.AllReduceF32(empi.OpSum, sum, mine) != nil {
		os.Exit(1)
	}
	empi.Printf("the sum is %v\n", sum) // on rank 0 only
	empi.AllPrintln("done")
	empi.Finalize()
	// On two ranks, it prints:
	// the sum is [2 1]
	// P0: done
	// P1: done
}

// A program that was written for empi can use the rest of Weft, one call at a time.
func ExampleComm_Weft() {
	empi.Init()
	comm, err := empi.NewComm(nil)
	if err != nil {
		os.Exit(1)
	}
	names, err := mpi.AllgatherValue(comm.Weft(), fmt.Sprint("network", comm.Rank()))
	if err != nil {
		panic(err)
	}
	empi.Println(names)
	empi.Finalize()
	// On two ranks, it prints:
	// [network0 network1]
}
