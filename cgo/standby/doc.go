// Package standby holds the C thread that polls a library while Go's scheduler gives the poller no turn. It exports no
// Go names.
package standby

// #cgo CFLAGS: -std=gnu11 -Wall -Wextra
// #cgo LDFLAGS: -pthread
import "C"
