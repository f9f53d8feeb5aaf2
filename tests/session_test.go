package tests

import (
	"strings"
	"testing"
)

func sessions(t *testing.T, env []string, steps string) result {
	t.Helper()
	return run(t, 3, env, append([]string{build(t, "sessions", nil, "go build", "./peers/sessions")}, strings.Fields(steps)...)...)
}

func TestSessionsNeedNoInit(t *testing.T) {
	sessions(t, nil, "open:a use:a sets:a many open:b close:a use:b close:b again").succeeds(t,
		"a has the sum 6", "b has the sum 6", "library 0 has the sum 3", "library 3 has the sum 12",
		"rank 0 is 0 of 1 and 1 of 2 true", "rank 1 is 0 of 1 and -1 of 0", "rank 2 is 0 of 1 and 0 of 2", "the pair is [2 0]",
		`no process set "mpi://nowhere"`, "the session is closed", "Barrier: the communicator is closed", "cannot start again")
}

func TestSessionsOutliveTheProgramsRun(t *testing.T) {
	sessions(t, []string{"WEFT_DIRECT=on", "WEFT_CHECK=on", "WEFT_TRACE=" + t.TempDir()}, "open:a run use:a close:a again").
		succeeds(t, "a has the sum 6", "cannot start again")
}

func TestSessionsComeAndGoAfterInit(t *testing.T) {
	sessions(t, nil, "init open:a use:a close:a open:b use:b close:b many finalize").succeeds(t, "a has the sum 6", "b has the sum 6", "library 2 has the sum 9")
}
