//go:build !amd64 && !arm64

package watch

import "runtime"

func self() uintptr {
	var header [64]byte
	return uintptr(parse(string(header[:runtime.Stack(header[:], false)])).id)
}
