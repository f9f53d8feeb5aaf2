package rma_test

import (
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/ofi"
	"github.com/weft-hpc/weft/rma"
)

// The suites run on every way between two ranks. Under tests/bin/hosts, they run across hosts.

var transports = map[string]rma.Transport{"mpi": nil, "ofi": ofi.Transport(ofi.UseProvider("tcp"))}

// The variable TRANSPORTS=mpi leaves out libfabric, for which it does not matter what MPI the job has.
var withFabric = os.Getenv("TRANSPORTS") != "mpi"

func oneHost(c *mpi.Comm) bool {
	host := check.Must(c.SplitShared())
	defer func() { check.Must(0, host.Close()) }()
	return host.Size() == c.Size()
}

// way is how a mesh reaches its other ranks.
type way struct {
	transport rma.Transport
	far       bool
}

func (w way) open(t *testing.T, c *mpi.Comm) *rma.Mesh {
	if w.far {
		t.Setenv("WEFT_SHARED_MEMORY", "off")
	}
	return check.Must(rma.NewMesh(c, rma.Over(w.transport)))
}

// everyWay runs f for shared memory, if that reaches every rank, and for each transport.
func everyWay(t *testing.T, c *mpi.Comm, f func(t *testing.T, w way)) {
	t.Helper()
	if oneHost(c) && os.Getenv("WEFT_SHARED_MEMORY") != "off" || c.Size() == 1 {
		t.Run("memory", func(t *testing.T) { f(t, way{}) })
	}
	for _, name := range slices.Sorted(maps.Keys(transports)) {
		if c.Size() > 1 && (withFabric || name == "mpi") {
			t.Run(name, func(t *testing.T) { f(t, way{transports[name], true}) })
		}
	}
}

// eventually reports whether cond holds: at once, or for news from far away within a few seconds.
func (w way) eventually(cond func() bool) bool {
	for end := time.Now().Add(10 * time.Second); !cond(); time.Sleep(time.Millisecond) {
		if !w.far || time.Now().After(end) {
			return false
		}
	}
	return true
}
