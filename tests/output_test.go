package tests

import (
	"context"
	"fmt"
	"log/slog"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
)

const loggers, records = 2, 1500

// logged returns the text of a rank's nth record. Most are short, and some are about as long as a launcher keeps
// together.
func logged(rank, n int) string {
	length := n % 100
	if n%100 == 0 {
		length = []int{300, 330, 1330, 1400, 5000, 30_000}[n/100%6]
	}
	return "100%" + strings.Repeat(string(rune('あ'+rank)), length)
}

func init() {
	programs["logging"] = func(_ context.Context, world *mpi.Comm) error {
		mpi.Logger(world).Debug("hidden")
		slog.SetLogLoggerLevel(slog.LevelDebug)
		slog.SetDefault(mpi.Logger(world))
		err := world.Barrier()
		var wg sync.WaitGroup
		for i, log := range [loggers]*slog.Logger{slog.Default(), mpi.Logger(world)} {
			wg.Add(1)
			go func() {
				defer wg.Done()
				for n := range records {
					log.Debug("two\nlines", "logger", i, "n", n, "text", logged(world.Rank(), n))
				}
			}()
		}
		wg.Wait()
		return err
	}
	programs["printing"] = func(_ context.Context, world *mpi.Comm) error {
		time.Sleep(time.Duration(world.Size()-world.Rank()) * 10 * time.Millisecond) // the last rank comes first
		for round := range 50 {
			check.Must(0, mpi.PrintfInOrder(world, "%s", printed(world.Rank(), round)))
		}
		return nil
	}
}

// checkLog checks the output of the program "logging", which a shell has started without its standard output.
func checkLog(t *testing.T, r result, ranks int) {
	t.Helper()
	r.succeeds(t)
	first := regexp.MustCompile(`^time=\S+ level=DEBUG msg="two\\nlines" rank=(\d) logger=(\d) n=(\d+) text=`)
	further := regexp.MustCompile(`^rank=(\d) continued: `)
	got, last := map[string][]string{}, map[string]string{} // the texts of each rank's loggers, and the logger of its last record
	for line := range strings.Lines(r.output) {
		line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), `\`)
		if m := first.FindStringSubmatch(line); m != nil && utf8.ValidString(line) {
			key := m[1] + "/" + m[2]
			check.Equal(t, "the number of the record", m[3], strconv.Itoa(len(got[key])))
			got[key], last[m[1]] = append(got[key], line[len(m[0]):]), key
		} else if m := further.FindStringSubmatch(line); m != nil && utf8.ValidString(line) {
			texts := got[last[m[1]]]
			texts[len(texts)-1] += line[len(m[0]):]
		} else {
			t.Fatalf("this line is torn: %.200q", line)
		}
	}
	want := map[string][]string{}
	for i := range ranks * loggers {
		key := fmt.Sprint(i/loggers, "/", i%loggers)
		for n := range records {
			want[key] = append(want[key], logged(i/loggers, n))
		}
	}
	check.Equal(t, "the records", got, want)
}

func logging() []string {
	return append([]string{"sh", "-c", `exec "$@" >/dev/null`, "sh"}, program("logging")...)
}

func TestLoggerWritesWholeLines(t *testing.T) {
	checkLog(t, run(t, 4, nil, logging()...), 4)
}

func TestLoggerDividesNoRecordWithoutALauncher(t *testing.T) {
	r := run(t, 0, nil, logging()...)
	checkLog(t, r, 1)
	check.Equal(t, "lines", strings.Count(r.output, "\n"), loggers*records)
}

// printed returns what a rank prints in a round: nothing, a line without its end, or many lines.
func printed(rank, round int) string {
	line := fmt.Sprintf("round %d: 100%% of rank %d", round, rank)
	return []string{"", line, strings.Repeat(line+"\n", 300)}[(rank+round)%3]
}

func checkPrinted(t *testing.T, r result, ranks int) {
	t.Helper()
	r.succeeds(t)
	var want strings.Builder
	for i := range 50 * ranks {
		for line := range strings.Lines(printed(i%ranks, i/ranks)) {
			want.WriteString(strings.TrimSuffix(line, "\n") + "\n")
		}
	}
	check.Equal(t, "the output", strings.ReplaceAll(r.output, "ended\n", ""), want.String())
}

func TestPrintfInOrderKeepsTheOrderThroughTheLauncher(t *testing.T) {
	checkPrinted(t, run(t, 4, nil, program("printing")...), 4)
}
