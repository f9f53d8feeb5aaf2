package trace

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"regexp"
)

// This file is the format of a trace, which docs/tracing.md describes. Traces are stored data: a change to the format
// needs a new version, and the reader must go on opening the old ones.

const (
	magic   = "WEFTTRC\n"
	version = 1

	headerSize = 256      // the header, which the tail follows
	frontSize  = 16 << 10 // the header and the tail, which are mapped; the blocks follow them
	tailSize   = frontSize - headerSize
	blockHead  = 8 // a block's length and checksum

	maxText  = 1024 // the bytes of a name
	maxRanks = 1 << 24

	// MaxSize is the size at which a rank's file stops growing.
	MaxSize = 1 << 30
)

// header starts a file.
type header struct {
	Magic      [8]byte
	Version    uint32
	Rank, Size uint32
	Job        uint64 // alike on all ranks, or 0 if they could not agree on one
	Born       int64  // when the process started, by its host's wall clock
	First      Sync
	Host       [64]byte
	Checksum   uint32 // of all the above

	// These change while the rank runs.
	Length uint64 // the offset of the end of the blocks, shifted left by 16, plus the bytes in the tail
	Alive  int64  // the last time at which the rank is known to have been running
	Ending uint64
	Last   Sync // zero unless the clocks were compared again
}

// The offsets of fields in the header.
const (
	checksumAt = 124
	lengthAt   = 128
	aliveAt    = 136
	endingAt   = 144
	lastAt     = 152
)

// Sync is a comparison of a rank's clock with the job's, in nanoseconds.
type Sync struct {
	At     int64 // on the rank's clock
	Offset int64 // what must be added to that
	Error  int64 // the most that Offset can be wrong by
}

// Ending says why a trace ends where it does.
type Ending uint64

// The endings.
const (
	Unfinished Ending = iota // the rank is still running, or has ended without Finalize
	Finished
	TooLong   // the file has reached MaxSize
	Unwritten // a write has failed, as on a full disk
)

// Kind is the kind of a record.
type Kind byte

// The kinds. A record is its kind, the time since the record before it, and the numbers given here.
const (
	newSite         Kind = iota + 1 // line, and three lengths; then the call, the function and the file
	newGoroutine                    // a number for the goroutine of the records that follow
	Entered                         // site
	Left                            // how many calls have been entered since this one
	LeftCollective                  // the same, context, number, bytes, ranks
	Send                            // context, peer, tag, bytes
	Unsend                          // the same; takes back a send that has failed
	Receive                         // the same
	Put                             // peer, bytes
	Get                             // peer, bytes
	AwaitSend                       // as Send
	AwaitCollective                 // context, number
)

// numbers says how many follow the time in each kind of record.
var numbers = [...]int{
	newSite: 4, newGoroutine: 1, Entered: 1, Left: 1, LeftCollective: 5, Send: 4, Unsend: 4, Receive: 4, Put: 2, Get: 2,
	AwaitSend: 4, AwaitCollective: 2,
}

const (
	maxNumbers = 5
	maxRecord  = 1 + (1+maxNumbers)*binary.MaxVarintLen64 // without a site's names
)

// lastNumbers holds those of the last record of each kind. The next has only the differences, which are mostly short.
type lastNumbers [len(numbers)][maxNumbers]int64

var le = binary.LittleEndian

func checksum(b []byte) uint32 { return crc32.ChecksumIEEE(b) }

// FileName returns the name of a rank's file.
func FileName(rank int) string { return fmt.Sprintf("rank.%d.trace", rank) }

// FilePattern matches the names that FileName gives, and captures the rank.
var FilePattern = regexp.MustCompile(`^rank\.(\d+)\.trace$`)
