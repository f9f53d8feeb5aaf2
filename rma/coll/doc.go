// Package coll has collective operations that Weft implements itself, over an [rma.Mesh]. They run on a [Team], which
// takes the place of a communicator. Unlike MPI's collectives, they take a context, hold no OS thread while they wait,
// detect ranks whose arguments disagree, and stay fast when there are more ranks than cores.
//
//	func main() {
//		mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
//			mesh, err := rma.NewMesh(world)
//			if err != nil {
//				return err
//			}
//			team, err := coll.NewTeam(mesh, 1, nil)
//			if err != nil {
//				return err
//			}
//			sum := []float32{float32(world.Rank())}
//			if err := coll.Allreduce(ctx, team, sum, sum, mpi.Sum); err != nil {
//				return err
//			}
//			fmt.Println(sum[0])
//			return nil
//		})
//	}
//
// # Order
//
// Every member of a team must call the team's operations in the same order. An operation succeeds on no member until
// all have called it with the same root, length, element type and reduction. So every operation is also a barrier.
//
// Goroutines that do not keep a common order need a team each. If one goroutine calls an operation while another is in
// a blocking operation of the same team, the team fails with [mpi.ErrConcurrent].
//
// # Non-blocking operations
//
// The functions whose names start with I return a request, which owns the buffers until it has completed. The operation
// makes progress whether or not anybody waits for it, and any number may be in flight. The context that is given to the
// function applies to the whole operation, and not just to starting it.
//
// # Failure
//
// A team fails if its members disagree, if a context ends before its operation has completed, or if a member closes the
// team or is lost. That operation and all later ones then fail on every member, with an error that matches both
// [ErrFailed] and the cause. If a context ends at the last moment, its operation may still succeed on other members.
// After a failure the contents of the buffers are undefined, but the team no longer uses them. The mesh and its other
// teams are not affected.
//
// A call with a bad argument returns [mpi.ErrInvalid] at once. That fails the team too, unless every member passed a
// bad argument to that call.
//
// # Reductions
//
// The reductions are those of package mpi, such as [mpi.Sum] or one from [mpi.NewOp]. The order in which elements are
// combined depends only on the list of members, on which of them share a host, and for Reduce on the root. So a
// floating-point result has the same bits on every member, and in every run with the same placement of ranks. A
// reduction that is not commutative is applied in the order of the members.
package coll
