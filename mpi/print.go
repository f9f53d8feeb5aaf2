package mpi

import (
	"bytes"
	"errors"
	"fmt"
	"os"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/libmpi"
)

// PrintfInOrder prints every rank's text to standard output, in rank order. It formats the text as [fmt.Printf] does,
// and adds a newline if the text does not end in one. A rank that has nothing to print passes "". The call is
// collective, and does not work on an inter-communicator.
//
// A launcher does not keep the output of different ranks in order, even across a barrier. So rank 0 of c gathers the
// texts and writes them all. The call returns after that write, and fails on every rank if the write has failed.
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
