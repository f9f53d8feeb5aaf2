package trace

import (
	"crypto/rand"
	"hash/fnv"
	"os"
	"time"
	_ "unsafe" // for linkname
)

// Born is when this process started, by the wall clock.
var Born = time.Now().UnixNano()

// Now returns this rank's clock, in nanoseconds. That is CLOCK_MONOTONIC, whose value package time does not give away.
//
//go:linkname Now runtime.nanotime
func Now() int64

// WallClock compares this rank's clock with its host's wall clock.
func WallClock() Sync {
	best := Sync{Error: 1 << 62}
	for range 3 { // the thread may be preempted between the readings
		before, wall, after := Now(), time.Now().UnixNano(), Now()
		if after-before < best.Error {
			best = Sync{At: after, Offset: wall - (before+after)/2, Error: after - before}
		}
	}
	return best
}

// ClockID returns a number that two processes share only if they have the same clock: that of one kernel, in one time
// namespace.
func ClockID() uint64 {
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		boot = []byte(rand.Text())
	}
	namespace, _ := os.Readlink("/proc/self/ns/time") // Linux has had them since 5.6
	host, _ := os.Hostname()                          // virtual machines that are cloned while they run share a boot_id
	h := fnv.New64a()
	h.Write(append(boot, namespace+host...))
	return h.Sum64()
}
