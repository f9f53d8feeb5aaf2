package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	analysis "github.com/weft-hpc/weft/internal/report"
	"github.com/weft-hpc/weft/internal/setting"
)

func reportFlags(flags *flag.FlagSet) func([]string) (job, error) {
	out := flags.String("o", "", "the `directory` for the page and the timeline (default: DIR)")
	from := flags.Duration("from", 0, "the time in the job at which the timeline begins, such as 1.5s")
	setting.Accept(flags, "from", setting.Duration(0, setting.Forever))
	return func(args []string) (job, error) {
		if len(args) != 1 {
			return nil, errors.New("give one directory: the one that WEFT_TRACE named")
		}
		if err := writeReport(args[0], cmp.Or(*out, args[0]), *from); err != nil {
			fmt.Fprintln(os.Stderr, "weft report:", err)
			os.Exit(1)
		}
		return nil, nil
	}
}

func writeReport(dir, out string, from time.Duration) error {
	r, err := analysis.Read(dir, from)
	if err != nil {
		return err
	}
	if err := r.Text(os.Stdout); err != nil {
		return err
	}
	page, timeline := filepath.Join(out, "report.html"), filepath.Join(out, "timeline.json")
	if err := cmp.Or(os.MkdirAll(out, 0o777), writeFile(page, r.Page), writeFile(timeline, r.Timeline)); err != nil {
		return fmt.Errorf("%w; -o names another directory for the page and the timeline", err)
	}
	_, err = fmt.Printf("\nThe page is %s. Open %s at https://ui.perfetto.dev.\n", page, timeline)
	return err
}

func writeFile(path string, write func(io.Writer) error) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(write(f), f.Close())
}
