package pool

import (
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
)

func TestProgressSaysTheRateAndTheTimeLeft(t *testing.T) {
	check.Equal(t, "reports", []string{
		describe(250, 1000, 100*time.Second, false, false),
		describe(250, 1000, 100*time.Second, true, false),
		describe(3, 0, 2*time.Hour, false, false),
		describe(0, 8, time.Second, false, false),
		describe(8, 8, 2*time.Second, true, true),
	}, []string{
		"pool: 250 of 1000 tasks (25%), 2.5/s, 5m0s left\n",
		"\r[=====               ] 250 of 1000 tasks (25%), 2.5/s, 5m0s left\x1b[K",
		"pool: 3 tasks, 1.5/h\n",
		"pool: 0 of 8 tasks (0%)\n",
		"\r[====================] 8 of 8 tasks (100%), 4.0/s, in 2s\x1b[K\n",
	})
}
