package tests

import (
	"strings"
	"testing"

	"github.com/weft-hpc/weft/internal/check"
)

func TestABIAgreesWithTheInstalledHeader(t *testing.T) {
	r := run(t, 0, nil, buildC(t, "peers/abi.c"))
	r.succeeds(t, " 0 wrong")
	check.Equal(t, "the header is the standard ABI's", strings.Contains(r.output, "ABI 3:"), standardABI())
}

func TestJoiningAProgramThatOwnsMPI(t *testing.T) {
	command, env := mpicc()
	guest := build(t, "guest", append(env, "CC="+command), "go build", "./testdata/guest")
	for level, otherThread := range map[string]string{"funneled": "MPI was initialised below", "serialized": "<nil>", "multiple": "<nil>"} {
		t.Run(level, func(t *testing.T) {
			run(t, 2, nil, guest, level).succeeds(t, "level granted: true", "error handler kept: true", "messages: 65535 [5] 7",
				"from another thread: "+otherThread, "window: 3", "closed after the host: true true")
		})
	}
}
