package mpi_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
)

// withPorts makes an MPICH that was built with both UCX and libfabric take the one that has ports.
func withPorts() mpitest.Option {
	if strings.HasSuffix(os.Getenv("WEFT_MPIRUN"), "mpirun.mpich") {
		return mpitest.Env()
	}
	return mpitest.Env("MPIR_CVAR_CH4_NETMOD=ofi")
}

// ports gives its body two sides of two ranks each, and a port that rank 1 of the first has opened.
func ports(t *testing.T, body func(t *testing.T, world, side *mpi.Comm, port *mpi.Port, name string)) {
	mpitest.Run(t, 4, func(t *testing.T, world *mpi.Comm) {
		if check.Must(mpi.About()).Library == "MPICH Version: 4.0.2" {
			check.Is(t, check.Err(mpi.OpenPort()), errors.ErrUnsupported, "libfabric")
			check.Is(t, check.Err(world.Connect(t.Context(), "port", 0)), errors.ErrUnsupported)
			t.Skip("MPICH 4.0 over UCX has no ports")
		}
		var port *mpi.Port
		if world.Rank() == 1 {
			port = check.Must(mpi.OpenPort())
		}
		body(t, world, check.Must(world.Split(world.Rank()/2, 0)), port, check.Must(mpi.BcastValue(world, port.Name(), 1)))
	}, withPorts(), mpitest.Check(), mpitest.Env("WEFT_DIRECT=on"))
}

func meetAtPort(t *testing.T, world, side *mpi.Comm, port *mpi.Port, name string) {
	t.Helper()
	var inter *mpi.Comm
	if world.Rank() < 2 {
		inter = check.Must(side.Accept(t.Context(), port, 1))
	} else {
		inter = check.Must(side.Connect(t.Context(), name, 0))
	}
	others := make([]int, 2)
	check.OK(t, mpi.Allgather(inter, others, []int{world.Rank()}), inter.Disconnect())
	check.Equal(t, "the other side", others, check.Sequence[int](2-world.Rank()/2*2, 2))
}

func TestPortsConnectAndRefuseMisuse(t *testing.T) {
	ports(t, func(t *testing.T, world, side *mpi.Comm, port *mpi.Port, name string) {
		ctx := t.Context()
		for _, bad := range []string{"", "junk", name[:len(name)/2-4], name + "\x00", name + "\n", " " + name, name + ":error=1", strings.Repeat(name, 1000), "%s%n", "tag#0$connentry#zz$"} {
			check.Is(t, check.Err(side.Connect(ctx, bad, 1)), mpi.ErrInvalid, "not the name of a port")
		}
		check.Is(t, check.Err(world.Connect(ctx, name, 0)), mpi.ErrInvalid, "belongs to a rank that is connecting")
		check.Is(t, check.Err(side.Accept(ctx, nil, 0)), mpi.ErrInvalid, "nil")
		check.Is(t, check.Err(side.Accept(ctx, port, 2)), mpi.ErrInvalid, "rank 2")
		check.Is(t, check.Err(mpi.LookupPort("ocean")), fs.ErrNotExist, "ocean")
		check.Is(t, check.Err(mpi.LookupPort("a b\ncmd=abort")), mpi.ErrInvalid)
		if check.OK(t, world.Barrier()); port != nil {
			check.OK(t, port.Publish("ocean"))
			check.Is(t, port.Publish("ocean"), fs.ErrExist)
		}
		check.OK(t, world.Barrier())
		check.Equal(t, "the name that was published", check.Must(mpi.LookupPort("ocean")), name)
		for range 2 {
			meetAtPort(t, world, side, port, name)
		}
		check.OK(t, port.Close(), port.Close(), world.Barrier())
		check.Is(t, check.Err(mpi.LookupPort("ocean")), fs.ErrNotExist)
		check.Is(t, check.Err(world.Accept(ctx, port, 1)), mpi.ErrClosed)
	})
}

func TestPortsOutliveContextsThatEnd(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for seconds")
	}
	ports(t, func(t *testing.T, world, side *mpi.Comm, port *mpi.Port, name string) {
		// soon ends on one rank only.
		soon := func(rank int) context.Context {
			ctx, cancel := context.WithCancel(t.Context())
			if t.Cleanup(cancel); side.Rank() == rank {
				time.AfterFunc(300*time.Millisecond, cancel)
			}
			return ctx
		}
		if strings.HasPrefix(check.Must(mpi.About()).Library, "Intel") {
			check.Is(t, check.Err(world.Accept(soon(0), port, 1)), errors.ErrUnsupported, "cannot end an accept")
			t.Skip("Intel MPI 2021 cannot end an accept")
		}
		for rank := range 2 {
			if world.Rank() < 2 {
				check.Is(t, check.Err(side.Accept(soon(rank), port, 1)), context.Canceled)
			}
			check.OK(t, world.Barrier())
			meetAtPort(t, world, side, port, name)
		}
		if world.Rank() >= 2 {
			ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
			defer cancel()
			check.Is(t, check.Err(side.Connect(ctx, name, 0)), context.DeadlineExceeded)
		}
		check.OK(t, world.Barrier())
		meetAtPort(t, world, side, port, name)

		if world.Rank() < 2 {
			time.AfterFunc(300*time.Millisecond, func() { check.OK(t, port.Close()) })
			check.Is(t, check.Err(side.Accept(t.Context(), port, 1)), mpi.ErrClosed, "port")
		}
		last := check.Must(mpi.OpenPort())
		accepted := check.Blocks(t, func() error { return check.Err(side.Accept(context.Background(), last, 0)) })
		check.OK(t, mpi.Finalize())
		check.Is(t, accepted(), mpi.ErrClosed)
	})
}
