package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/weft-hpc/weft/internal/launch"
	"github.com/weft-hpc/weft/internal/mpirun"
	"github.com/weft-hpc/weft/internal/shm"
	"github.com/weft-hpc/weft/ofi"
)

// settings are all of Weft's variables, with what each means when it is not set. A test holds them against the code and the manual.
var settings = []setting{
	{Name: "WEFT_MPI_LIB", Default: "the launcher's library"},
	{Name: "WEFT_MPIRUN", Default: "mpirun, or else mpiexec"},
	{Name: "WEFT_FINALIZE_TIMEOUT", Default: "30s"},
	{Name: "WEFT_PEER_TIMEOUT", Default: "30s"},
	{Name: "WEFT_SHARED_MEMORY", Default: "on"},
	{Name: "WEFT_WATCHDOG", Default: "off"},
	{Name: "WEFT_OFI_LIB", Default: "libfabric.so.1"},
	{Name: "WEFT_OFI_PROVIDER", Default: "the best"},
	{Name: "WEFT_OFI_DOMAIN", Default: "the provider's first"},
	{Name: "WEFT_PORTALS_DIR", Default: "/dev/shm, where one is needed"},
}

type setting struct {
	Name    string `json:"name"`
	Value   string `json:"value,omitempty"`
	Default string `json:"default"`
}

type problem struct {
	Fatal bool   `json:"fatal"` // jobs will not run
	What  string `json:"what"`
	Fix   string `json:"fix"`
}

type launcherReport struct {
	Command  string    `json:"command"`
	Version  string    `json:"version"`
	Chosen   string    `json:"chosen,omitempty"` // why, if it is
	SelfTest *selfTest `json:"selfTest"`         // nil if that has failed
}

// diagnosis is all that the doctor finds.
type diagnosis struct {
	Launchers    []launcherReport `json:"launchers"`
	Libraries    []string         `json:"libraries"`
	Libfabric    string           `json:"libfabric"`
	Providers    []string         `json:"providers"`
	Provider     string           `json:"provider"` // the one that would be chosen, and why
	SharedMemory struct {
		Total int `json:"total"`
		Free  int `json:"free"`
	} `json:"sharedMemory"`
	LockedMemory int64     `json:"lockedMemory"` // -1 for no limit
	Settings     []setting `json:"settings"`
	Problems     []problem `json:"problems"`
}

func (d *diagnosis) note(fatal bool, fix, format string, args ...any) {
	d.Problems = append(d.Problems, problem{fatal, fmt.Sprintf(format, args...), fix})
}

func doctorFlags(flags *flag.FlagSet) func([]string) (job, error) {
	asJSON := flags.Bool("json", false, "print JSON")
	rank := flags.Bool("rank", false, "be a rank of the self-test, under a launcher")
	return func(args []string) (job, error) {
		if len(args) > 0 {
			return nil, fmt.Errorf("unexpected argument %q", args[0])
		}
		if *rank {
			return runSelfTest, nil
		}
		d := diagnosis{Problems: []problem{}, Libraries: launch.Installed()}
		d.readSettings()
		d.tryLaunchers(context.Background())
		d.tryFabric()
		d.readLimits()
		write := d.print
		if *asJSON {
			write = d.encode
		}
		if write(os.Stdout) != nil || slices.ContainsFunc(d.Problems, func(p problem) bool { return p.Fatal }) {
			os.Exit(1)
		}
		return nil, nil
	}
}

func (d *diagnosis) readSettings() {
	for _, s := range settings {
		s.Value = os.Getenv(s.Name)
		d.Settings = append(d.Settings, s)
	}
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(name, "WEFT_") && !slices.ContainsFunc(settings, func(s setting) bool { return s.Name == name }) {
			d.note(false, "check its spelling against the settings above", "%s is set, and Weft does not know it", name)
		}
	}
}

// launchers returns the chosen one, and then each other that is on the path.
func (d *diagnosis) launchers() (found []launcherReport) {
	if chosen, err := mpirun.Launcher(); err != nil {
		d.note(true, "apt install mpich, or openmpi-bin; on a cluster, load the site's MPI module", "there is no mpirun or mpiexec")
	} else if found = []launcherReport{{Command: chosen, Chosen: "it is the first on PATH"}}; os.Getenv("WEFT_MPIRUN") != "" {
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
		ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
		version, _ := exec.CommandContext(ctx, strings.Fields(l.Command)[0], "--version").Output() // the self-test says if it cannot run
		l.Version = strings.Join(strings.Fields(strings.Join(strings.SplitAfterN(string(version)+"\n", "\n", 3)[:2], "")), " ")
		var err error
		l.SelfTest, err = startSelfTest(ctx, l.Command)
		cancel()
		switch {
		case errors.Is(err, context.DeadlineExceeded):
			d.note(l.Chosen != "", "check that the host's name resolves, and that no firewall blocks its own ports", "under %s the self-test hangs", l.Command)
		case err != nil:
			d.note(l.Chosen != "", "do as it says; or else reinstall that MPI, or name another launcher in WEFT_MPIRUN", "under %s the self-test fails: %v", l.Command, err)
		case l.SelfTest.ThreadLevel != "multiple":
			d.note(false, "use a build with MPI_THREAD_MULTIPLE", "%s has only the thread level %s", l.SelfTest.Library, l.SelfTest.ThreadLevel)
		case l.Chosen != "" && strings.Contains(l.Version, "Open MPI") && os.Geteuid() == 0 && os.Getenv("OMPI_ALLOW_RUN_AS_ROOT") == "":
			d.note(false, "pass it --allow-run-as-root, or run as another user", "Open MPI's launcher will refuse to run your own jobs as root")
		}
	}
	if path, err := exec.LookPath("srun"); err == nil {
		d.Launchers = append(d.Launchers, launcherReport{Command: path, Version: "Slurm; to try it, set WEFT_MPIRUN=srun"})
	}
}

func (d *diagnosis) tryFabric() {
	major, minor, err := ofi.Version()
	if err != nil {
		d.note(false, "apt install libfabric1, or set WEFT_OFI_LIB; only packages ofi and portals need it", "%v", err)
		return
	}
	d.Libfabric = fmt.Sprintf("%d.%d", major, minor)
	providers, _ := ofi.Providers() // it has been loaded
	for _, p := range providers {
		d.Providers = append(d.Providers, p.String())
	}
	e, err := ofi.Open()
	if err == nil {
		why := "it is the first"
		if os.Getenv("WEFT_OFI_PROVIDER")+os.Getenv("WEFT_OFI_DOMAIN") != "" {
			why = "the settings name it"
		}
		d.Provider, err = fmt.Sprintf("%s on %s, since %s", e.Provider().Name, e.Provider().Domain, why), e.Close()
	}
	if err != nil {
		d.note(false, "set WEFT_OFI_PROVIDER and WEFT_OFI_DOMAIN to one that is listed, or unset them and FI_PROVIDER", "%v", err)
	}
}

func (d *diagnosis) readLimits() {
	var err error
	if d.SharedMemory.Total, d.SharedMemory.Free, err = shm.Space(); err != nil {
		d.note(true, "mount a tmpfs on /dev/shm", "%v", err)
	} else if d.SharedMemory.Free < 32<<20 {
		d.note(false, "remove what dead jobs have left there; "+shm.Advice, "/dev/shm has only %d MiB free", d.SharedMemory.Free>>20)
	}
	const lockedMemory = 8 // RLIMIT_MEMLOCK
	var limit syscall.Rlimit
	_ = syscall.Getrlimit(lockedMemory, &limit)             // it has no reason to fail
	adapters, _ := filepath.Glob("/sys/class/infiniband/*") // the pattern is valid
	if d.LockedMemory = int64(limit.Cur); len(adapters) > 0 && d.LockedMemory >= 0 && d.LockedMemory < 1<<30 {
		d.note(false, "ulimit -l unlimited; in Docker, --ulimit memlock=-1", "an RDMA adapter pins its buffers, and only %d KiB may be", d.LockedMemory>>10)
	}
}

func (d *diagnosis) encode(w io.Writer) error {
	e := json.NewEncoder(w)
	e.SetIndent("", "  ")
	return e.Encode(d)
}

func (d *diagnosis) print(w io.Writer) error {
	var b strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&b, format+"\n", args...) }
	list := func(items []string) string { return "\n  " + cmp.Or(strings.Join(items, "\n  "), "none") }
	line("Launchers")
	for _, l := range d.Launchers {
		if line("  %s: %s", l.Command, l.Version); l.Chosen != "" {
			line("    chosen for tests, since %s", l.Chosen)
		}
		if s := l.SelfTest; s != nil {
			line("    loads %s (%s), since %s\n    thread level %s; the self-test on two ranks has passed", s.Library, s.Path, s.Why, s.ThreadLevel)
		}
	}
	line("MPI libraries%s", list(d.Libraries))
	line("Providers of libfabric %s%s\n  chosen: %s", d.Libfabric, list(d.Providers), cmp.Or(d.Provider, "none"))
	locked := "no limit"
	if d.LockedMemory >= 0 {
		locked = fmt.Sprint(d.LockedMemory>>10, " KiB")
	}
	line("Limits\n  /dev/shm: %d MiB free of %d\n  locked memory: %s\nSettings", d.SharedMemory.Free>>20, d.SharedMemory.Total>>20, locked)
	for _, s := range d.Settings {
		line("  %-22s %s", s.Name, cmp.Or(s.Value, "("+s.Default+")"))
	}
	for _, p := range d.Problems {
		line("\n%s: %s\n  Fix: %s", map[bool]string{true: "Problem", false: "Warning"}[p.Fatal], p.What, p.Fix)
	}
	if len(d.Problems) == 0 {
		line("\nNo problems.")
	}
	_, err := io.WriteString(w, b.String())
	return err
}
