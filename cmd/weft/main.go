// Command weft runs Weft's main job and its benchmarks. Start those under mpirun.
//
//	mpirun -n 2 weft threadtest 1 1000000 8
//	mpirun -n 4 weft ring
//	mpirun -n 2 weft bench
//	weft doctor
//	weft report DIR
//	weft version
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"sync"

	"github.com/weft-hpc/weft/internal/setting"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/ofi"
	"github.com/weft-hpc/weft/rma"
)

// job is what a subcommand runs on every rank. It is nil for one that has done its work without MPI.
type job func(ctx context.Context, world *mpi.Comm) error

// options are those with which the job starts. A subcommand's flags may add to them.
var options []mpi.Option

// subcommands maps each name to its arguments, its purpose, and a function that declares its flags.
var subcommands = []struct {
	name, args, purpose string
	declare             func(*flag.FlagSet) (parsed func(args []string) (job, error))
}{
	{"threadtest", "[-epoch | -transport mpi|ofi|portals] INTS ITERS THREADS", "Stream ITERS checked messages of INTS ints between THREADS pairs of goroutines.", threadtestFlags},
	{"ring", "[-max BYTES] [-passes N]", "Pass checked messages of every size round a ring of connections, on each of libfabric's devices.", ringFlags},
	{"doctor", "[-json]", "Say what Weft finds on this host and what it would choose, and try it: on two ranks, or under a launcher on that job's ranks.", doctorFlags},
	{"report", "[-o DIR] [-from TIME] DIR", "Show where the time went in a job that ran with WEFT_TRACE=DIR, and write a page and a timeline for Perfetto.", reportFlags},
	{"bench", "[FLAG...]", "Measure latency, bandwidth and message rate between two ranks.", benchFlags},
	{"version", "", "Print the version of Weft, and of the Go that built it.", versionFlags},
}

func main() {
	name := ""
	if len(os.Args) > 1 {
		name = setting.Word(os.Args[1])
	}
	if name == "-v" || name == "-version" || name == "--version" {
		name = "version"
	}
	for _, c := range subcommands {
		if c.name != name {
			continue
		}
		flags := flag.NewFlagSet(name, flag.ExitOnError)
		flags.Usage = func() {
			fmt.Fprintf(os.Stderr, "usage: [mpirun -n RANKS] weft %s %s\n%s\n", c.name, c.args, c.purpose)
			flags.PrintDefaults()
		}
		parsed := c.declare(flags)
		_ = flags.Parse(setting.Tidy(flags, os.Args[2:])) // exits on an error
		run, err := parsed(flags.Args())
		if err != nil {
			fmt.Fprintf(os.Stderr, "weft %s: %v\n", name, err)
			flags.Usage()
			os.Exit(2)
		}
		if run != nil {
			mpi.Run(run, options...)
		}
		return
	}

	asked := name == "help" || name == "-h" || name == "-help" || name == "--help"
	if name != "" && !asked {
		fmt.Fprintf(os.Stderr, "weft: unknown command %q\n", os.Args[1])
	}
	fmt.Fprintln(os.Stderr, "usage: [mpirun -n RANKS] weft COMMAND")
	for _, c := range subcommands {
		fmt.Fprintf(os.Stderr, "\n  %s\n      %s\n", setting.Trim(c.name+" "+c.args), c.purpose)
	}
	if !asked {
		os.Exit(2)
	}
}

// transportFlag declares -transport, which sets *over.
func transportFlag(flags *flag.FlagSet, over *rma.MeshOption) {
	flags.Func("transport", "what reaches other hosts: `mpi` (the default), ofi for libfabric, or portals", func(name string) error {
		name, err := setting.OneOf("mpi", "ofi", "portals")(name)
		if err != nil {
			return fmt.Errorf("it is %w", err)
		}
		*over = rma.Over(map[string]rma.Transport{"ofi": ofi.Transport(), "portals": ofi.Transport(ofi.UseProvider(name))}[name])
		return nil
	})
}

func versionFlags(*flag.FlagSet) func([]string) (job, error) {
	return func(args []string) (job, error) {
		if len(args) > 0 {
			return nil, fmt.Errorf("unexpected argument %q", args[0])
		}
		version := "(unknown)"
		if build, ok := debug.ReadBuildInfo(); ok {
			version = cmp.Or(build.Main.Version, version)
		}
		fmt.Printf("weft %s %s %s/%s\n", version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
		return nil, nil
	}
}

// inParallel runs f on n goroutines. It returns at the first error, since the others may never end.
func inParallel(n int, f func(i int) error) error {
	first := make(chan error, n+1)
	var wg sync.WaitGroup
	wg.Add(n)
	for i := range n {
		go func() {
			defer wg.Done()
			if err := f(i); err != nil {
				first <- err
			}
		}()
	}
	go func() {
		wg.Wait()
		first <- nil
	}()
	return <-first
}

type closer interface{ Close() error }

func closeAll[C closer](all []C) (err error) {
	for _, c := range all {
		err = errors.Join(err, c.Close())
	}
	return err
}
