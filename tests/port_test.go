package tests

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
)

func init() {
	programs["server"] = func(ctx context.Context, world *mpi.Comm) error {
		port := check.Must(mpi.OpenPort())
		check.Must(0, os.WriteFile(os.Getenv("WEFT_TEST_PORT"), []byte(port.Name()), 0o600))
		for range 2 {
			c, n := check.Must(world.Accept(ctx, port, 0)), []int{0}
			check.Must(mpi.Recv(ctx, c, n, 0, 0))
			check.Must(0, mpi.Send(c, []int{n[0] + 1}, 0, 0))
			check.Must(0, c.Disconnect())
		}
		return nil
	}
	programs["client"] = func(ctx context.Context, world *mpi.Comm) error {
		limit := check.Must(time.ParseDuration(os.Getenv("WEFT_TEST_LIMIT")))
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		c, err := world.Connect(ctx, text(os.Getenv("WEFT_TEST_PORT")), 0)
		if err != nil {
			return check.Err(fmt.Println(err))
		}
		n := []int{41}
		check.Must(mpi.Sendrecv(ctx, c, []int{41}, 0, 0, n, 0, 0))
		fmt.Println("the answer is", n[0])
		return c.Disconnect()
	}
}

func TestPortServesOtherJobsUntilItsJobEnds(t *testing.T) {
	skipWithoutSpawn(t)
	dir := t.TempDir()
	env := []string{"MPIR_CVAR_CH4_NETMOD=ofi", "WEFT_TEST_PORT=" + dir + "/port", "WEFT_TEST_LIMIT=20s"}
	awaitFile := func(name string) {
		for end := time.Now().Add(20 * time.Second); time.Now().Before(end); time.Sleep(10 * time.Millisecond) {
			if data, _ := os.ReadFile(dir + name); len(data) > 0 {
				return
			}
		}
		t.Fatal(name, "has not been written")
	}
	switch {
	case strings.Contains(launcher(), "openmpi5"):
		t.Skip("Open MPI 5.0 connects only the jobs of one launcher")
	case strings.HasSuffix(launcher(), "mpirun.openmpi"):
		server := exec.CommandContext(t.Context(), "ompi-server", "--no-daemonize", "-r", dir+"/uri")
		check.OK(t, server.Start())
		t.Cleanup(func() { _ = server.Wait() }) // the end of the context kills it
		awaitFile("/uri")
		t.Setenv("WEFT_MPIRUN", launcher()+" --ompi-server file:"+dir+"/uri")
	}
	served := make(chan result, 1)
	go func() {
		defer close(served)
		served <- run(t, 1, env, program("server")...)
	}()
	awaitFile("/port")
	for range 2 {
		run(t, 1, env, program("client")...).succeeds(t, "the answer is 42")
	}
	(<-served).succeeds(t, "ended")
	run(t, 1, append(env, "WEFT_TEST_LIMIT=300ms"), program("client")...).succeeds(t, "weft: rank 0: Comm.Connect: ", "ended")
}
