// Package coll has collectives that write straight into the other ranks' scratch space. Unlike MPI's, they take a
// context, hold no OS thread while they wait, notice ranks that disagree, and stay fast with more ranks than cores.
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
// A team's operations match in the order in which each rank calls them. Those that start with I return a request, which
// owns the buffers until it completes, and advances by itself. Any number may be in flight. Goroutines that keep no
// common order take a team each: a call while another goroutine is in a blocking one fails the team, with
// [mpi.ErrConcurrent].
//
// No operation succeeds on any rank before all have called it, with the same root, length, element type and reduction.
//
// # Failure
//
// If ranks disagree, or a context ends before its operation, or a member closes or is lost, then that operation and all later
// ones fail with [ErrFailed] and the cause, on every member. One whose context ends at the last moment may still
// succeed on others. Buffers hold anything afterwards, but are no longer in use. The mesh and other teams go on.
//
// A call with a bad argument returns [mpi.ErrInvalid] at once. That fails the team unless all members erred in that call.
//
// # Reductions
//
// They are those of package mpi. The order in which elements are combined depends only on the members, on which share a
// host, and for Reduce on the root. So floating-point results have the same bits on every rank and in every such run.
// One that does not commute is applied in the order of the members.
package coll
