//go:build mpicc

// Command bare sends as churn does, but calls MPI itself and has nothing of Weft's.
package main

/*
#include <mpi.h>

static void start(void) { MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &(int){0}); }
static void send(long *buf, int n) { MPI_Send(buf, n, MPI_LONG, MPI_PROC_NULL, 0, MPI_COMM_WORLD); }
*/
import "C"

import (
	"runtime"
	"runtime/debug"
	"slices"
)

func init() { runtime.LockOSThread() }

func main() {
	C.start()
	for step := 1; step <= 30; step++ {
		buf := slices.Repeat([]C.long{C.long(step)}, 1<<(14+step%4))
		C.send(&buf[0], C.int(len(buf)))
		debug.FreeOSMemory()
	}
	C.MPI_Finalize()
}
