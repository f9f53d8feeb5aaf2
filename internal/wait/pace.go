package wait

import "time"

// The pace of a poller, which does the polling for a library that has no wake-up when no waiter does.
const (
	// Eager is how long it goes without a nap after a waiter parks or something happens.
	Eager = 100 * time.Microsecond
	// MinNap is its shortest nap. A nap lasts an eighth of the time since then.
	MinNap = 20 * time.Microsecond
	// MaxNap is its longest, and so the most that polling adds to a wait. It is documented.
	MaxNap = 2 * time.Millisecond
)
