package file

import (
	"bytes"
	"os"
	"syscall"
	"testing"

	"github.com/weft-hpc/weft/internal/check"
)

func TestRewritingFillsHolesAndKeepsData(t *testing.T) {
	const size = 3<<20 + 5
	name := t.TempDir() + "/sparse"
	check.OK(t, os.WriteFile(name, []byte("data"), 0o600), os.Truncate(name, 1<<19), rewrite(name, size), rewrite(name, 2))
	check.Equal(t, "the same data, and zeros", bytes.Equal(check.Must(os.ReadFile(name)), append([]byte("data"), make([]byte, size-4)...)), true)
	var stat syscall.Stat_t
	check.OK(t, syscall.Stat(name, &stat))
	check.Equal(t, "all is allocated", stat.Blocks*512 >= size, true)
}
