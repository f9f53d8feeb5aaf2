package mpitest

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// report tells t what a job has left in dir: the failures, then the findings, and then the other ranks' output.
func report(t *testing.T, dir string, ranks int, strict bool, launchErr error, launchOutput string) {
	t.Helper()
	verdicts, logs, count := make([]string, ranks), make([]string, ranks), map[string]int{}
	var culprits []int // in the order in which they failed
	for _, field := range strings.Fields(readLog(filepath.Join(dir, failuresFile))) {
		if rank, err := strconv.Atoi(field); err == nil && rank < ranks {
			culprits = append(culprits, rank)
		}
	}
	for rank := range ranks {
		// A rank that was killed, or never started, has left no verdict and maybe no log.
		verdicts[rank] = readLog(rankFile(dir, rank, "verdict"))
		if slices.Contains(culprits, rank) {
			verdicts[rank] = failed // even if another rank ended the job first
		}
		logs[rank] = tidy(t.Name(), readLog(rankFile(dir, rank, "log")))
		count[verdicts[rank]]++
		if verdicts[rank] == "" && crash.MatchString(logs[rank]) {
			culprits = append(culprits, rank)
		}
	}
	for _, rank := range culprits {
		t.Errorf("rank %d %s:\n%s", rank, cmp.Or(verdicts[rank], "did not finish"), logs[rank])
	}

	findings := readFindings(dir)
	for _, text := range findings {
		if strict {
			t.Errorf("check mode found:\n%s", text)
		} else {
			t.Logf("check mode found:\n%s", text)
		}
	}

	explained := len(culprits) > 0 || strict && len(findings) > 0
	for rank, verdict := range verdicts {
		switch {
		case slices.Contains(culprits, rank):
		case verdict == hung || verdict == failed:
			t.Errorf("rank %d %s:\n%s", rank, verdict, logs[rank])
		case verdict == "" && !explained:
			t.Errorf("rank %d did not finish\n%s", rank, logs[rank])
		case logs[rank] != "":
			t.Logf("rank %d %s:\n%s", rank, cmp.Or(verdict, "was stopped"), logs[rank])
		}
	}
	switch {
	case count[failed]+count[hung] > 0: // the launcher would only say that the job was aborted
	case launchErr != nil:
		t.Errorf("%v\n%s", launchErr, tidy(t.Name(), launchOutput))
	case count[""] > 0:
		t.Errorf("the launcher reported no error\n%s", tidy(t.Name(), launchOutput))
	case count[skipped] == ranks:
		t.Skip("every rank skipped")
	}
}

// crash matches the line with which Go's runtime ends a process.
var crash = regexp.MustCompile(`(?m)^(panic|fatal error|SIG(SEGV|BUS|ABRT|FPE|ILL)): `)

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

var (
	// framing matches the lines with which package testing reports on a run that went as planned, and MPICH on an abort.
	// Its group is the test that the next lines come from.
	framing = regexp.MustCompile(`^\s*(?:=== (?:RUN|NAME|CONT) +(.*)|=== PAUSE .*|--- (?:PASS|SKIP): .*|PASS|coverage: .*|Abort\(1\) on node .*MPI_Abort.*)\n`)
	failure = regexp.MustCompile(`^\s*--- FAIL: (\S+)`)
)

// tidy removes the framing from the output of a rank of the named test, but for the names of the subtests that have
// printed or failed.
func tidy(test, output string) string {
	var b strings.Builder
	current, shown := test, test
	output = strings.ReplaceAll(output, "\x16", "") // the mark of framing, for test2json
	for line := range strings.Lines(withoutRank(test, output)) {
		if m := framing.FindStringSubmatch(line); m != nil {
			current = cmp.Or(m[1], current)
			continue
		}
		if m := failure.FindStringSubmatch(line); m != nil && strings.HasPrefix(test+"/", m[1]+"/") {
			continue // the test that started the job says that itself
		}
		if current != shown && strings.HasPrefix(line, "    ") {
			shown = current
			b.WriteString("in " + current + ":\n")
		}
		b.WriteString(line)
	}
	return strings.TrimRight(b.String(), "\n")
}
