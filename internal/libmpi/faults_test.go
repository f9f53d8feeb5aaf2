package libmpi

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestManualListsEveryFault(t *testing.T) {
	page, err := os.ReadFile("../../docs/faults.md")
	if err != nil {
		t.Fatal(err)
	}
	var got, want []string
	for line := range strings.Lines(string(page)) {
		if cells := strings.Split(line, " | "); len(cells) == 3 {
			got = append(got, cells[0]+" | "+cells[1])
		}
	}
	for _, f := range faults {
		want = append(want, fmt.Sprint("| ", f.names, " | ", f.what))
	}
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got[1:]))); diff != "" {
		t.Errorf("the manual's table (-want +got):\n%s", diff)
	}
}
