//go:build !cgo

package native

import _ "github.com/weft-hpc/weft/internal/fault" // which says what to do
