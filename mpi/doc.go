// Package mpi is MPI for Go. It loads the MPI library that belongs to the launcher at run time, so one binary runs
// under MPICH, Open MPI and any library with the standard ABI of MPI 5.
//
//	package main
//
//	import (
//		"context"
//		"fmt"
//
//		"github.com/weft-hpc/weft/mpi"
//	)
//
//	func main() {
//		mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
//			total := []int{world.Rank()}
//			if err := mpi.Allreduce(world, total, total, mpi.Sum); err != nil {
//				return err
//			}
//			fmt.Printf("rank %d of %d: the ranks add up to %d\n", world.Rank(), world.Size(), total[0])
//			return nil
//		})
//	}
//
// Start it with "mpirun -n 4 ./program". Without a launcher it is a job of one rank. The page docs/mpi.md lists the
// counterpart of every MPI function.
//
// # Buffers
//
// A buffer is a slice, which gives the address, the count and the datatype at once. It may have any length. Its
// elements may be of any type that holds no pointers and whose size is not zero. Numbers and booleans are sent as the
// MPI type of the same width, and so are arrays and structs that consist of one such type. Other structs are sent as
// MPI_BYTE, including their padding.
//
// An operation works on the caller's own memory. Until it has completed, the program must not write to a buffer that is
// being sent, and must not read or write one that is being received into.
//
// A buffer may be memory that Go does not own, such as a mapped file or unsafe.Slice of a C array. A [View] takes the
// place of a derived datatype: it selects part of a buffer, such as a column of a matrix. To send strings, maps and
// other values that hold pointers, use [SendValue] and the other calls whose names end in Value. They encode the value
// with a [Codec].
//
// # Collectives
//
// Every rank of a communicator must call its collectives in the same order, with the same root and operation, and with
// lengths that agree. The destination buffer comes before the source, as in Go's copy. Weft checks a rank's own
// arguments before it calls MPI. If it refuses them, that rank has not taken part, and the others may wait for it.
//
// The buffers of a collective must not overlap, unless the call works in place. There is no MPI_IN_PLACE; each call
// says which overlap asks for it. If one rank works in place, so must every rank that uses both buffers.
//
// Each collective on buffers has a non-blocking form, whose name starts with I. That returns a [Request], which owns
// the buffers until it has completed. The collective makes progress even while nobody waits for it, and several may be
// in progress at once. As in MPI, a non-blocking collective does not match a blocking one on another rank.
//
// # Waiting
//
// A goroutine that waits for a message or a request does not occupy an OS thread. MPI cannot wake a process, so Weft
// polls it. The pause between polls grows with the length of the wait, up to 2 ms. Blocking collectives, including
// those that create communicators, do occupy a thread while they are in MPI, and spin there as they would in C.
//
// # Mixed jobs
//
// Weft works around some bugs of the MPI libraries with extra communication, which only another Weft rank can answer. A
// job is called mixed if Weft cannot be sure that all its ranks run Weft. In such a job it makes only the calls that a
// rank written in C would make. [Init] says when a job counts as mixed, and each call says what changes.
package mpi
