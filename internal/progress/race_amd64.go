//go:build race

package progress

import (
	"runtime"
	"unsafe"
)

const raceEnabled = true

// raceRelease tells the race detector that what this goroutine has done happens before a later atomic load of p.
func raceRelease(p unsafe.Pointer) { runtime.RaceReleaseMerge(p) }
