// Package mpi is MPI for goroutines. It loads the library that belongs to the launcher at run time, so one
// binary runs under MPICH, Open MPI and any library with the standard ABI of MPI 5.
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
// Start it with "mpirun -n 4 ./program". Without a launcher it is a job of one rank.
//
// # Elements
//
// A buffer is a slice of any type that has a size and holds no pointers, of any length. Numbers and
// booleans travel as the MPI type of the same width, as do arrays and structs made of one such type. Other
// structs travel as MPI_BYTE, padding included. Buffers are never copied: one belongs to its operation
// until that has completed.
//
// A buffer may be memory that Go does not own, such as a mapped file or unsafe.Slice of a C array. A [View]
// picks a column or a box out of one. Values that hold pointers go through a [Codec], with [SendValue] and its like.
//
// # Collectives
//
// Every rank of a communicator calls its collectives in the same order, with the same root and operation, and
// with lengths that agree. A rank's own arguments are checked before MPI sees them, and a call that fails there
// has not taken part. Buffers must not overlap, other than in the way that makes a collective work in place,
// which must then be so on every rank that has both.
//
// A non-blocking form, whose name starts with I, returns a [Request] that owns the buffers. It advances while
// nobody waits for it, and several may be in flight. It matches only the same form on the other ranks.
//
// # Waiting
//
// A goroutine that waits for a message or a request holds no OS thread. MPI cannot wake a process, so Weft
// polls it, with pauses that grow with the wait up to 2 ms. Blocking collectives, including those that make
// communicators, hold a thread and spin as MPI does.
package mpi
