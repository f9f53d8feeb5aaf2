package tests

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/rma"
	"github.com/weft-hpc/weft/rma/meshnet"
)

func init() { programs["meshnet-lost"] = loseMeshnetPeer }

// loseMeshnetPeer has rank 1 freeze with a connection open. Rank 0's calls to it must fail, and its listener must go on.
func loseMeshnetPeer(ctx context.Context, world *mpi.Comm) error {
	mesh := check.Must(rma.NewMesh(world))
	l := check.Must(meshnet.Listen(mesh, 1))
	if world.Rank() == 1 {
		check.Must(check.Must(l.Accept()).Read([]byte{0}))
		check.Must(0, syscall.Kill(os.Getpid(), syscall.SIGSTOP))
		time.Sleep(time.Minute)
	}
	c := check.Must(meshnet.Dial(ctx, mesh, 1, 1))
	check.Must(c.Write([]byte{0}))
	report := func(name string, err error) {
		fmt.Printf("%s lost=%v: %v\n", name, errors.Is(err, rma.ErrPeerLost), err)
	}
	var wg sync.WaitGroup
	for name, call := range map[string]func() error{
		"Read":  func() error { return check.Err(c.Read([]byte{0})) },
		"Write": func() error { return check.Err(c.Write(make([]byte, 8<<20))) },
		"Dial":  func() error { return check.Err(meshnet.Dial(ctx, mesh, 1, 2)) },
	} {
		wg.Add(1)
		go func() {
			defer wg.Done()
			report(name, call())
		}()
	}
	wg.Wait()
	report("later", check.Err(meshnet.Dial(ctx, mesh, 1, 1)))
	fmt.Println("the listener answers:", errors.Join(check.Err(meshnet.Dial(ctx, mesh, 0, 1)), check.Err(l.Accept())) == nil)
	return nil
}

func TestHostsPartitionFailsMeshnetCalls(t *testing.T) {
	run(t, 2, []string{"WEFT_PEER_TIMEOUT=1500ms", "WEFT_SHARED_MEMORY=off"}, program("meshnet-lost")...).fails(t,
		"Read lost=true", "Write lost=true", "Dial lost=true", "later lost=true", "the listener answers: true")
}
