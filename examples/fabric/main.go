// Command fabric passes a message round a ring of libfabric endpoints. MPI starts the processes and swaps their
// addresses, with one Allgather, and has no other part in it.
//
//	WEFT_OFI_PROVIDER=tcp mpirun -n 4 fabric
package main

import (
	"context"
	"fmt"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/ofi"
)

func main() {
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		e, err := ofi.Open()
		if err != nil {
			return err
		}
		addresses := make([]ofi.Address, world.Size())
		if err := mpi.Allgather(world, addresses, []ofi.Address{e.Address()}); err != nil {
			return err
		}
		next, err := e.AddPeer(addresses[(world.Rank()+1)%world.Size()])
		if err != nil {
			return err
		}

		if world.Rank() == 0 {
			if err := e.Send(ctx, next, []byte("0")); err != nil {
				return err
			}
		}
		buf := make([]byte, 8*world.Size())
		status, err := e.Recv(ctx, ofi.AnyPeer, buf)
		if err != nil {
			return err
		}
		if route := buf[:status.Len]; world.Rank() == 0 {
			fmt.Printf("over %s, the message went through ranks %s\n", e.Provider().Name, route)
		} else if err := e.Send(ctx, next, fmt.Appendf(route, " %d", world.Rank())); err != nil {
			return err
		}
		return e.Close() // waits until the next rank has its message
	})
}
