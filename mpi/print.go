package mpi

import (
	"bytes"
	"errors"
	"fmt"
	"os"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/libmpi"
)

// PrintfInOrder prints every rank's text to standard output, in the order of the ranks. It formats as [fmt.Printf]
// does, and adds a newline to a text that lacks one at its end. A rank with nothing to say passes "". It is collective,
// and does not work on an inter-communicator.
//
// A launcher keeps no order between the output of different ranks, even across a barrier. So rank 0 of c gathers the
// texts and writes them all. The call returns once it has, and fails on every rank if it could not.
func PrintfInOrder(c *Comm, format string, args ...any) error {
	const op = "PrintfInOrder"
	text := fmt.Appendf(nil, format, args...)
	if len(text) > 0 && text[len(text)-1] != '\n' {
		text = append(text, '\n')
	}
	texts, err := ragged(c, op, libmpi.Gather, [][]byte{text}, 0)
	if err != nil {
		return err
	}
	var failure []byte
	if c.Rank() == 0 {
		if _, err = os.Stdout.Write(bytes.Join(texts, nil)); err != nil {
			failure = fmt.Appendf(nil, "rank 0 could not print: %v", err)
		}
	}
	failure, lost := only(ragged(c, op, libmpi.Bcast, atRoot(c, [][]byte{failure}, 0), 0))
	if err == nil && len(failure) > 0 {
		err = errors.New(string(failure))
	}
	return join(fault.Wrap(op, fault.None, err), lost)
}
