package main

import (
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/weft-hpc/weft/internal/heap"
	"github.com/weft-hpc/weft/internal/launch"
	"github.com/weft-hpc/weft/internal/setting"
)

type settingReport struct {
	Name    string `json:"name"`
	Value   string `json:"value,omitempty"`
	Default string `json:"default"`
	Help    string `json:"help"`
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
	LockedMemory   int64           `json:"lockedMemory"` // -1 for no limit
	HeapProtection heap.Protection `json:"heapProtection"`
	Settings       []settingReport `json:"settings"`
	Problems       []problem       `json:"problems"`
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
		launcher := launch.Detect()
		if _, inJob := launcher.Started(); inJob {
			d.tryThisJob(context.Background(), launcher)
		} else {
			d.tryLaunchers(context.Background())
		}
		d.tryFabric()
		d.readProtection()
		d.readLimits()
		write := d.print
		if *asJSON {
			write = d.encode
		}
		if write(os.Stdout) != nil || len(d.fatal()) > 0 {
			os.Exit(1)
		}
		return nil, nil
	}
}

// readSettings also unsets each variable whose value is bad, so that the rest of the diagnosis can run.
func (d *diagnosis) readSettings() {
	known := map[string]bool{"WEFT_PARENT": true} // Weft sets this one itself
	for _, v := range setting.All {
		known[v.Name] = true
		d.Settings = append(d.Settings, settingReport{v.Name, v.Text(), v.Default, v.Help})
		if err := v.Check(); err != nil {
			d.note(true, "correct it, or unset it for the default, which is "+v.Default, "%v", err)
			_ = os.Unsetenv(v.Name) // it fails only for a bad name
		}
	}
	if v := setting.PortalsDir; v.IsSet() {
		if _, err := os.Stat(v.Text() + "/"); err != nil {
			d.note(false, "make that directory; only Portals needs it", "%s does not name a directory: %v", v.Name, err)
		}
	}
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(strings.ToUpper(name), "WEFT_") && !known[name] {
			d.note(false, "check its spelling against the settings above", "%s is set, and Weft does not know it", name)
		}
	}
}

// fatal returns the problems with which jobs will not run.
func (d *diagnosis) fatal() []problem {
	return slices.DeleteFunc(slices.Clone(d.Problems), func(p problem) bool { return !p.Fatal })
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
			line("    loads %s (%s), since %s\n    thread level %s; the self-test has passed in a job of size %d", s.Library, s.Path, s.Why, s.ThreadLevel, s.Ranks)
			if len(s.Has) > 0 {
				line("    has %s", strings.Join(s.Has, ", "))
			}
			for _, lacked := range s.Lacks {
				line("    lacks %s", lacked)
			}
		}
	}
	line("MPI libraries%s", list(d.Libraries))
	line("Providers of libfabric %s%s\n  chosen: %s", d.Libfabric, list(d.Providers), cmp.Or(d.Provider, "none"))
	line("Protection of the heap\n  %s: %s", d.HeapProtection, protections[d.HeapProtection])
	locked := "no limit"
	if d.LockedMemory >= 0 {
		locked = fmt.Sprint(d.LockedMemory>>10, " KiB")
	}
	line("Limits\n  /dev/shm: %d MiB free of %d\n  locked memory: %s\nSettings", d.SharedMemory.Free>>20, d.SharedMemory.Total>>20, locked)
	for _, s := range d.Settings {
		line("  %-22s %-41s %s", s.Name, cmp.Or(s.Value, "("+s.Default+")"), s.Help)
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
