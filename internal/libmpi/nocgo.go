//go:build !cgo

package libmpi

import _ "github.com/weft-hpc/weft/internal/fault" // which says what to do
