//go:build !cgo

package portals

import _ "github.com/weft-hpc/weft/internal/fault" // which says what to do
