package channel

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/weft-hpc/weft/internal/codec"
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/transport"
)

// This file is the error that a sender closes with. It travels beside the ring, so that closing needs no room there and
// waits for nobody. The route carries its bytes, and the senderFailed flag says that there was one even if it could
// not.

// These bound the memory that an error takes until its receiver has drained the channel.
const (
	maxErrorText = 1 << 20
	maxOthers    = 64 << 10         // of the names by which errors.Is knows a program's own sentinels
	maxReport    = 2 * maxErrorText // of all of it, encoded
)

// The bits of fault.Report.Known that stand for these errors.
var eofBit, unexpectedEOFBit = fault.ReportOf(io.EOF).Known, fault.ReportOf(io.ErrUnexpectedEOF).Known

// CloseWithError is Close, after which the receiver gets cause in place of io.EOF, unless that is nil.
func (s *Sender) CloseWithError(cause error) error {
	if s == nil || s.mesh == nil {
		return nil
	}
	var report []byte
	if cause != nil && !s.ref.Closed() {
		report, _ = codec.Marshal(reportOf(cause)) // the codec takes any Report
	}
	return s.wrap("Sender.CloseWithError", s.close(report))
}

// reportOf describes a sender's error, such that no receiver can take it for the clean end.
func reportOf(cause error) fault.Report {
	r := fault.ReportOf(cause)
	if r.Known&eofBit != 0 {
		r.Known, r.Exact = r.Known&^eofBit|unexpectedEOFBit, false
	}
	if over := len(r.Text) - maxErrorText; over > 0 {
		r.Text = fmt.Sprintf("%s... (%d more bytes)", strings.ToValidUTF8(r.Text[:maxErrorText], ""), over)
	}
	slices.SortStableFunc(r.Others, func(a, b string) int { return len(a) - len(b) }) // a sentinel's text is short
	room := maxOthers
	r.Others = slices.DeleteFunc(slices.Compact(r.Others), func(name string) bool {
		room -= len(name) + 1
		return room < 0
	})
	return r
}

// outcome returns what a receiver gets once it has drained a channel whose sender will write no more, or nil for the
// clean end.
func (p *pipe) outcome() error {
	if p.flags.Load()&senderFailed == 0 {
		return p.loss()
	}
	var report fault.Report
	data, err := p.route.failure(p)
	if err == nil && codec.Unmarshal(data, &report) != nil {
		err = transport.ErrGarbled
	}
	if err != nil {
		return fmt.Errorf("the sender has failed, and its error could not be passed on: %w", err)
	}
	return fmt.Errorf("the sender has failed: %w", report.Restore())
}
