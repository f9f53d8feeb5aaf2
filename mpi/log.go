package mpi

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/weft-hpc/weft/internal/launch"
)

// Logger returns a logger that writes slog's text format to standard error, and adds this process's rank in c as the
// attribute "rank". It is not collective, and the logger still works after c has been closed. Its level follows the
// logger that is [slog.Default] when Logger is called, so [slog.SetLogLoggerLevel] turns on debug messages.
//
// Lines from the loggers of different ranks are never mixed up with each other. To ensure that, a rank waits if it logs
// faster than the launcher reads. A launcher keeps a line whole only up to some length: 64 KiB for MPICH's, 4 KiB for
// Open MPI's and 1 KiB for srun. A longer record is split into several lines. Each but the last ends in a backslash,
// and each but the first has a prefix such as "rank=3 continued: ".
func Logger(c *Comm) *slog.Logger {
	w := &recordWriter{launch.NewOutput(os.Stderr), fmt.Sprintf("rank=%d continued: ", c.Rank())}
	options := &slog.HandlerOptions{Level: levelOf{slog.Default().Handler()}}
	return slog.New(slog.NewTextHandler(w, options)).With("rank", c.Rank())
}

// levelOf follows the level of a handler.
type levelOf struct{ handler slog.Handler }

// Level implements slog.Leveler: it returns the lowest of the named levels that the handler takes.
func (l levelOf) Level() slog.Level {
	for _, level := range [...]slog.Level{slog.LevelDebug, slog.LevelInfo, slog.LevelWarn} {
		if l.handler.Enabled(context.Background(), level) {
			return level
		}
	}
	return slog.LevelError
}

// logging lets one record be written at a time, whichever logger it comes from.
var logging sync.Mutex

// recordWriter takes one record in each Write, which is one line, and divides it if the launcher would.
type recordWriter struct {
	output    launch.Output
	continued string // what each further line of a record starts with
}

func (w *recordWriter) Write(record []byte) (int, error) {
	const more = "\\\n"
	logging.Lock()
	defer logging.Unlock()
	var start []byte
	rest := record
	for limit := w.output.MaxLine(); limit > 0 && len(start)+len(rest) > limit; start = []byte(w.continued) {
		n := limit - len(start) - len(more)
		for i := 1; i < utf8.UTFMax && !utf8.RuneStart(rest[n]); i++ { // keep each character in one line
			n--
		}
		if err := w.output.WriteLine(slices.Concat(start, rest[:n], []byte(more))); err != nil {
			return len(record) - len(rest), err
		}
		rest = rest[n:]
	}
	if err := w.output.WriteLine(append(start, rest...)); err != nil {
		return len(record) - len(rest), err
	}
	return len(record), nil
}
