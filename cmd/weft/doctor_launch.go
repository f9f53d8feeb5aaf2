package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/weft-hpc/weft/internal/launch"
	"github.com/weft-hpc/weft/internal/mpirun"
	"github.com/weft-hpc/weft/internal/setting"
)

const selfTestLimit = 30 * time.Second

// srun returns its path, or "".
func srun() string {
	path, _ := exec.LookPath("srun") // empty if there is none
	return path
}

// launchers returns the chosen one, and then each other that is on the path.
func (d *diagnosis) launchers() (found []launcherReport) {
	if chosen, err := mpirun.Launcher(); err != nil && srun() != "" {
		d.note(false, "to try MPI, run srun -n 2 weft doctor", "there is no mpirun or mpiexec, so the self-test has not run")
	} else if err != nil {
		d.note(true, "apt install mpich, or openmpi-bin; on a cluster, load the site's MPI module", "there is no mpirun or mpiexec")
	} else if found = []launcherReport{{Command: chosen, Chosen: "it is the first on PATH"}}; setting.Launcher.IsSet() {
		found[0].Chosen = "WEFT_MPIRUN names it"
	}
	identity := func(command string) string {
		path, _ := exec.LookPath(strings.Fields(command)[0]) // empty if there is none
		target, _ := filepath.EvalSymlinks(path)             // likewise
		return target
	}
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		for _, name := range []string{"mpirun", "mpiexec", "mpirun.mpich", "mpirun.openmpi"} {
			path := filepath.Join(dir, name)
			if id := identity(path); filepath.IsAbs(id) && !slices.ContainsFunc(found, func(l launcherReport) bool { return identity(l.Command) == id }) {
				found = append(found, launcherReport{Command: path})
			}
		}
	}
	return found
}

func (d *diagnosis) tryLaunchers(ctx context.Context) {
	d.Launchers = d.launchers()
	for i := range d.Launchers {
		l := &d.Launchers[i]
		ctx, cancel := context.WithTimeout(ctx, selfTestLimit)
		version, _ := exec.CommandContext(ctx, strings.Fields(l.Command)[0], "--version").Output() // the self-test says if it cannot run
		l.Version = strings.Join(strings.Fields(strings.Join(strings.SplitAfterN(string(version)+"\n", "\n", 3)[:2], "")), " ")
		var err error
		l.SelfTest, err = startSelfTest(ctx, l.Command)
		cancel()
		switch {
		case errors.Is(err, context.DeadlineExceeded):
			fix := "check that the host's name resolves, and that no firewall blocks its own ports"
			if filepath.Base(strings.Fields(l.Command)[0]) == "srun" {
				fix = "srun may be waiting for resources, or need another --mpi=; run srun -n 2 weft doctor to see which"
			}
			d.note(l.Chosen != "", fix, "under %s the self-test hangs", l.Command)
		case err != nil:
			d.note(l.Chosen != "", "do as it says; or else reinstall that MPI, or name another launcher in WEFT_MPIRUN", "under %s the self-test fails: %v", l.Command, err)
		case l.Chosen != "" && strings.Contains(l.Version, "Open MPI") && os.Geteuid() == 0 && os.Getenv("OMPI_ALLOW_RUN_AS_ROOT") == "":
			d.note(false, "pass it --allow-run-as-root, or run as another user", "Open MPI's launcher will refuse to run your own jobs as root")
		}
		d.checkLibrary(l, l.Chosen != "")
	}
	if path := srun(); path != "" {
		d.Launchers = append(d.Launchers, launcherReport{Command: path, Version: "Slurm; to try it, run srun -n 2 weft doctor"})
	}
}

// checkLibrary notes what is amiss with the library that a launcher has led to. inUse says that jobs use that launcher.
func (d *diagnosis) checkLibrary(l *launcherReport, inUse bool) {
	s := l.SelfTest
	if s == nil {
		return
	}
	if s.ThreadLevel != "multiple" {
		d.note(false, "use a build with MPI_THREAD_MULTIPLE", "%s has only the thread level %s", s.Library, s.ThreadLevel)
	}
	if inUse && s.PassedOver != "" {
		d.note(false, "start jobs with that library's own launcher, or unload its module",
			"the environment leads to %s, which %s cannot start, so jobs use %s", s.PassedOver, l.Command, s.Path)
	}
}

// tryThisJob runs the self-test on the ranks that a launcher has started the doctor on, since another launcher could
// not start within them. It returns only on the first rank.
func (d *diagnosis) tryThisJob(ctx context.Context, launcher launch.Launcher) {
	report := launcherReport{Command: launcher.String(), Version: "it has started this process"}
	type outcome struct {
		passed *selfTest
		err    error
	}
	done := make(chan outcome, 1)
	go func() {
		passed, err := joinSelfTest(ctx)
		done <- outcome{passed, err}
	}()
	select {
	case o := <-done:
		if report.SelfTest = o.passed; o.err != nil {
			d.note(true, "do as it says", "in this job the self-test fails: %v", o.err)
		}
	case <-time.After(selfTestLimit):
		d.note(true, "start the doctor on every rank of the job; if you have, "+launcher.Advice(), "in this job the self-test hangs")
	}
	if rank, _ := launcher.Started(); rank > 0 && len(d.fatal()) == 0 {
		os.Exit(0)
	} else if rank > 0 {
		time.Sleep(5 * time.Second) // the launcher may end the first rank when this one fails
		for _, p := range d.fatal() {
			fmt.Fprintf(os.Stderr, "weft: rank %d: %s\n", rank, p.What)
		}
		os.Exit(1)
	}
	d.checkLibrary(&report, true)
	d.Launchers = []launcherReport{report}
}
