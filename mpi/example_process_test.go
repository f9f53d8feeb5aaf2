package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/weft-hpc/weft/mpi"
)

// The program starts three more copies of itself, and all of them form one communicator.
func ExampleComm_Spawn() {
	mpi.Run(func(_ context.Context, world *mpi.Comm) error {
		others, err := mpi.Parent()
		spawned := others != nil
		if err == nil && !spawned {
			others, err = world.Spawn(0, mpi.Command{Path: os.Args[0], N: 3})
		}
		if err != nil {
			return err
		}
		all, err := others.Merge(spawned)
		if err != nil {
			return err
		}
		if all.Rank() == 0 {
			fmt.Println("there are", all.Size(), "ranks now")
		}
		return nil
	})
	// On two ranks, it prints:
	// there are 5 ranks now
}

// Rank 0 is a server, and the other ranks connect to it one by one. A client in another job would get the port's name
// from a file, or from LookupPort.
func ExamplePort() {
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		var port *mpi.Port
		var err error
		if world.Rank() == 0 {
			if port, err = mpi.OpenPort(); err != nil {
				return err
			}
		}
		name, err := mpi.BcastValue(world, port.Name(), 0)
		if err != nil {
			return err
		}
		if world.Rank() > 0 {
			server, err := mpi.Self().Connect(ctx, name, 0)
			if err != nil {
				return err
			}
			return errors.Join(mpi.SendValue(server, "hello", 0, 0), server.Disconnect())
		}
		for range world.Size() - 1 {
			client, err := mpi.Self().Accept(ctx, port, 0)
			if err != nil {
				return err
			}
			greeting, _, err := mpi.RecvValue[string](ctx, client, 0, 0)
			if err := errors.Join(err, client.Disconnect()); err != nil {
				return err
			}
			fmt.Println("a client says", greeting)
		}
		return port.Close()
	})
	// On two ranks, it prints:
	// a client says hello
}

// A library gets a communicator of its own, although the program has not called Init.
func ExampleSession() {
	countRanks := func() (int, error) {
		session, err := mpi.NewSession()
		if err != nil {
			return 0, err
		}
		everyone, err := session.Group("mpi://WORLD")
		if err != nil {
			return 0, err
		}
		c, err := session.Comm(everyone, "example.org/solver")
		if err != nil {
			return 0, err
		}
		n, err := mpi.AllreduceOne(c, 1, mpi.Sum)
		if err != nil {
			return 0, err
		}
		return n, session.Close()
	}
	fmt.Println(countRanks())
	// On two ranks, it prints:
	// 2 <nil>
}
