package window

import (
	"context"

	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/trace"
)

// This file is what package rma calls to have windows traced. Each method also works on a rank that is not traced.

// Traced calls start, which starts a. local is the view of its buffer, if it has one.
func (w *Window) Traced(a *libmpi.Access, local *layout.View, start func() error) error {
	if !trace.On() {
		return start()
	}
	defer trace.Enter().Leave()
	err := start()
	if err == nil {
		written, read := len(a.Src), len(a.Dst)
		if local != nil {
			written, read = min(written, local.Count*w.layout.Size), min(read, local.Count*w.layout.Size)
		}
		w.accessed(a.Target, a.Op, written, read)
	}
	return err
}

func (w *Window) accessed(target int, op libmpi.Op, written, read int) {
	if op == libmpi.NoOp {
		written = 0
	}
	if target != libmpi.ProcNull {
		trace.Accessed(trace.GroupOf(w).World(target), written, read)
	}
}

// TracedApply is Apply.
func (f *Field) TracedApply(name string, op libmpi.Op, rank, offset int, operand, compare Word) (old Word, err error) {
	if !trace.On() {
		return f.Apply(name, op, rank, offset, operand, compare)
	}
	defer trace.Enter().Leave()
	if old, err = f.Apply(name, op, rank, offset, operand, compare); err == nil {
		f.window.accessed(rank, op, f.layout.Size, f.layout.Size)
	}
	return old, err
}

func (ch *Channel) message() trace.Message {
	g := trace.GroupOf(ch)
	return trace.Message{Context: g.Context, Peer: g.World(ch.peer[0]), Bytes: ch.size}
}

// TracedSend is Send.
func (ch *Channel) TracedSend(msg []byte) error {
	if ch == nil || !trace.On() {
		return ch.Send(msg)
	}
	return trace.Sending(ch.message(), func() error { return ch.Send(msg) })
}

// TracedRecv is Recv.
func (ch *Channel) TracedRecv(ctx context.Context, use func(msg []byte)) error {
	if !trace.On() {
		return ch.Recv(ctx, use)
	}
	defer trace.Enter().Leave()
	err := ch.Recv(ctx, use)
	if err == nil {
		trace.Received(ch.message())
	}
	return err
}
