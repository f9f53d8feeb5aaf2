package mpitest

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/mpirun"
)

// slack is the time that a job has for starting and ending, beyond its timeout.
const slack = 30 * time.Second

// runJob is the test's side of Run.
func runJob(t *testing.T, call string, ranks int, s settings) {
	t.Helper()
	if deadline, ok := t.Deadline(); ok {
		s.timeout = min(s.timeout, time.Until(deadline)*2/3)
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), s.timeout+slack)
	defer cancel()
	cmd, err := mpirun.Command(ctx, "", ranks, append([]string{self}, rankFlags(t)...)...)
	if err != nil {
		t.Fatalf("mpitest: %v", err)
	}
	dir := t.TempDir()
	cmd.Env = append(cmd.Env, s.env...)
	cmd.Env = append(cmd.Env, dirVariable+"="+dir, callVariable+"="+call, timeoutVariable+"="+s.timeout.String())
	output, err := cmd.CombinedOutput()

	count := map[string]int{}
	for rank := range ranks {
		// A rank that was killed, or never started, has left no verdict and maybe no log.
		verdict, _ := os.ReadFile(rankFile(dir, rank, "verdict"))
		count[string(verdict)]++
		switch text := tidy(readLog(rankFile(dir, rank, "log"))); string(verdict) {
		case passed, skipped:
			if text != "" {
				t.Logf("rank %d %s:\n%s", rank, verdict, text)
			}
		case failed, hung:
			t.Errorf("rank %d %s:\n%s", rank, verdict, text)
		default:
			t.Errorf("rank %d did not finish\n%s", rank, text)
		}
	}
	switch {
	case count[failed]+count[hung] > 0: // the launcher would only say that the job was aborted
	case err != nil || count[""] > 0:
		t.Errorf("%v: %v\n%s", cmd, err, tidy(string(output)))
	case count[skipped] == ranks:
		t.Skip("every rank skipped")
	}
}

// rankFlags makes a test binary run only t, with the flags that the user gave where they still apply.
func rankFlags(t *testing.T) []string {
	levels := strings.Split(t.Name(), "/")
	for i, name := range levels {
		levels[i] = "^" + regexp.QuoteMeta(name) + "$"
	}
	flags := []string{"-test.run=" + strings.Join(levels, "/"), "-test.v=true"}
	flag.Visit(func(f *flag.Flag) {
		if !strings.HasPrefix(f.Name, "test.") || f.Name == "test.short" || f.Name == "test.gocoverdir" {
			flags = append(flags, fmt.Sprintf("-%s=%s", f.Name, f.Value))
		}
	})
	return flags
}

// readLog returns a rank's output, without the middle if a library has printed in an endless loop.
func readLog(path string) string {
	const half = 4 << 20
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer func() { _ = f.Close() }() // it was only read
	// What can be read is all there is to report.
	size, _ := f.Seek(0, io.SeekEnd)
	head, _ := io.ReadAll(io.NewSectionReader(f, 0, half))
	tail, _ := io.ReadAll(io.NewSectionReader(f, max(half, size-half), half))
	if size > 2*half {
		head = fmt.Appendf(head, "\n[%d bytes left out]\n", size-2*half)
	}
	return string(head) + string(tail)
}

// framing matches the lines with which package testing reports on a run that went as planned.
var framing = regexp.MustCompile(`(?m)^\s*(=== (RUN|NAME|PAUSE|CONT) .*|--- (PASS|SKIP): .*|PASS|coverage: .*)\n`)

func tidy(output string) string { return strings.TrimRight(framing.ReplaceAllString(output, ""), "\n") }
