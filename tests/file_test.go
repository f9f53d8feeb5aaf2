package tests

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
)

// The other half of this program is peers/log.c.
func init() {
	programs["log"] = func(_ context.Context, world *mpi.Comm) error {
		log := check.Must(mpi.OpenFile(world, os.Getenv("LOG"), os.O_RDWR|os.O_APPEND, nil))
		err := errors.Join(check.Err(mpi.WriteOrdered(log, []byte("g"), mpi.View{})), world.Barrier())
		for range 100 {
			check.Must(log.Write([]byte(".")))
		}
		return errors.Join(err, world.Barrier(), check.Err(log.SeekShared(1, io.SeekStart)),
			check.Err(mpi.WriteOrdered(log, []byte("G"), mpi.View{})), log.SetAtomic(true), log.Close())
	}
	programs["lone file request"] = func(ctx context.Context, world *mpi.Comm) error {
		f := check.Must(mpi.OpenFile(world, os.Getenv("LOG"), os.O_RDWR|os.O_CREATE, nil))
		if world.Rank() == 0 {
			check.Must(check.Must(mpi.IwriteAtAll(f, []byte("x"), mpi.View{}, 0)).Wait(ctx))
		}
		return world.Barrier()
	}
}

func TestRanksInGoAndCShareALog(t *testing.T) {
	name := t.TempDir() + "/log"
	check.OK(t, os.WriteFile(name, []byte("before"), 0o600))
	run(t, 2, []string{"LOG=" + name}, slices.Concat(program("log"), []string{":", "-n", "1", buildC(t, "peers/log.c")})...).succeeds(t)
	check.Equal(t, "the log", string(check.Must(os.ReadFile(name))), "bGGCreggc"+strings.Repeat(".", 300))
	check.Equal(t, "the files", check.Must(filepath.Glob(filepath.Dir(name)+"/*")), []string{name})
}

func TestWaitForAFileRequestThatNoOtherRankStartsIsADeadlock(t *testing.T) {
	run(t, 2, []string{"WEFT_CHECK=on", "LOG=" + t.TempDir() + "/log"}, program("lone file request")...).
		fails(t, "deadlock", "rank 0 waits for rank 1 in mpi.Request.Wait", "IwriteAtAll")
}

// laterFormsFail writes 4 MiB from each rank by requests and at the shared pointer, and wants the cause from each.
func laterFormsFail(t *testing.T, world *mpi.Comm, name string, cause error) {
	data := make([]byte, 4<<20)
	at := int64(world.Rank() * len(data))
	open := func() *mpi.File { return check.Must(mpi.OpenFile(world, name, os.O_CREATE|os.O_RDWR|os.O_TRUNC, nil)) }
	for _, start := range []func(*mpi.File, []byte, mpi.View, int64) (*mpi.Request, error){mpi.IwriteAt[byte], mpi.IwriteAtAll[byte]} {
		f := open()
		check.Is(t, check.Err(check.Must(start(f, data, mpi.View{}, at)).Wait(t.Context())), cause, "IwriteAt", name)
		check.OK(t, f.Sync())
		check.Must(start(f, data, mpi.View{}, at))
		check.Is(t, f.Close(), cause, "File.Close", "IwriteAt")
	}
	for _, write := range []func(*mpi.File, []byte, mpi.View) (int, error){mpi.WriteShared[byte], mpi.WriteOrdered[byte]} {
		f := open()
		check.Is(t, check.Err(write(f, data, mpi.View{})), cause, name)
		check.OK(t, f.Close())
	}
	check.Equal(t, "hidden files", len(check.Must(filepath.Glob(filepath.Dir(name)+"/.*"))), 0)
}

func TestRequestsAndSharedWritesFailOnAFullDisk(t *testing.T) {
	withSmallDisk(t, "/mnt", "1m")
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		laterFormsFail(t, world, "/mnt/file", syscall.ENOSPC)

		f := check.Must(mpi.OpenFile(world, "/mnt/file", os.O_RDWR|os.O_TRUNC, nil))
		check.Is(t, f.Preallocate(2<<20), syscall.ENOSPC, "Preallocate")
		check.OK(t, f.Preallocate(600<<10))
		if world.Rank() == 0 {
			check.Is(t, os.WriteFile("/mnt/other", make([]byte, 600<<10), 0o600), syscall.ENOSPC)
		}
		check.OK(t, check.Err(mpi.WriteOrdered(f, make([]byte, 200<<10), mpi.View{})), f.Close())
	})
}

func TestRequestsAndSharedWritesFailBeyondALimit(t *testing.T) {
	dir := mpitest.TempDir(t)
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		laterFormsFail(t, world, dir+"/quota", syscall.EDQUOT)
		if world.Rank() == 1 {
			check.OK(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: 1 << 20}))
		}
		f := check.Must(mpi.OpenFile(world, dir+"/long", os.O_CREATE|os.O_RDWR, nil))
		check.Is(t, f.Preallocate(2<<20), syscall.EFBIG)
		check.Is(t, check.Err(mpi.WriteOrdered(f, make([]byte, 1<<20), mpi.View{})), syscall.EFBIG)
		check.OK(t, f.Close())
	}, withFaults(t))
}
