package launch

import (
	"errors"
	"testing"

	"github.com/weft-hpc/weft/internal/check"
)

func TestHostReadsSlurmsListOfTasks(t *testing.T) {
	t.Setenv("SLURM_STEP_NUM_TASKS", "17")
	check.Is(t, func() error { _, _, err := Host(0); return err }(), errors.ErrUnsupported, "SplitShared")
	t.Setenv("SLURM_STEP_TASKS_PER_NODE", "4(x3),2,3")
	t.Setenv("SLURM_LOCALID", "1")
	for node, want := range map[string]int{"0": 4, "2": 4, "3": 2, "4": 3} {
		t.Setenv("SLURM_NODEID", node)
		rank, size, err := Host(17)
		check.Equal(t, "node "+node, []any{rank, size, err}, []any{1, want, nil})
	}
}
