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
// # Waiting
//
// A goroutine that waits for a message or a request holds no OS thread. MPI cannot wake a process, so Weft
// polls it, with pauses that grow with the wait up to 2 ms. Collectives, including those that make
// communicators, hold a thread and spin as MPI does.
package mpi
