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
