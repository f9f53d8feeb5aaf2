package tests

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/weft-hpc/weft/internal/check"
)

func TestRaceDetectorSeesBuffersOfWindowsTeamsAndEndpoints(t *testing.T) {
	logs := t.TempDir()
	r := run(t, 2, []string{"GORACE=atexit_sleep_ms=0 exitcode=0 log_path=" + logs + "/race"}, build(t, "lent", nil, "go build -race", "./peers/lent"))
	r.succeeds(t)
	var got []string
	for _, name := range check.Must(filepath.Glob(logs + "/*")) {
		for _, report := range strings.Split(string(check.Must(os.ReadFile(name))), "WARNING: DATA RACE")[1:] {
			got = append(got, cmp.Or(regexp.MustCompile(`early\w+`).FindString(report), report))
		}
	}
	check.Equal(t, "the races", slices.Compact(slices.Sorted(slices.Values(got))), []string{
		"earlyAfterGet", "earlyAfterIallreduce", "earlyAfterIbcast", "earlyAfterIrecv", "earlyAfterIsend", "earlyAfterPut", "earlyAfterRget",
		"earlyAfterSoftwareGet",
	})
}
