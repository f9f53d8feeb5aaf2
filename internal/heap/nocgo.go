//go:build !cgo

package heap

import _ "github.com/weft-hpc/weft/internal/fault" // which says what to do
