//go:build !race

package progress

import "unsafe"

const raceEnabled = false

func raceRelease(unsafe.Pointer) {}
