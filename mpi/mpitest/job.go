package mpitest

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/mpirun"
	"github.com/weft-hpc/weft/internal/setting"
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
	cmd, err := mpirun.Command(ctx, "", ranks, append([]string{self}, rankFlags(t.Name())...)...)
	if err != nil {
		t.Fatalf("mpitest: %v", err)
	}
	dir := t.TempDir()
	if s.check && !setting.CheckMode.IsSet() {
		cmd.Env = append(cmd.Env, "WEFT_CHECK=on")
	}
	cmd.Env = slices.Concat(cmd.Env, s.env, tempDirVariables())
	cmd.Env = append(cmd.Env, dirVariable+"="+dir, callVariable+"="+call, timeoutVariable+"="+s.timeout.String())
	cmd.Env = append(cmd.Env, profileVariable+"="+strings.Join(wantedProfiles(), " "))
	output, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%v: %w", cmd, err)
	}
	if err := collectProfiles(dir, call, ranks); err != nil {
		defer t.Errorf("mpitest: the ranks' profiles are lost: %v", err) // after the ranks' own failures
	}
	report(t, dir, ranks, s.check, err, string(output))
}
