//go:build !cgo

package ofi

import _ "github.com/weft-hpc/weft/internal/fault" // which says what to do
