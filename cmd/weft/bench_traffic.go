package main

import (
	"errors"
	"strings"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/rma"
)

// lane is one goroutine's part in a benchmark.
type lane struct {
	run  func(rounds int) error
	ends []closer
}

func (l lane) Close() error { return closeAll(l.ends) }

// rhythm says what one round of a benchmark is.
type rhythm int

const (
	oneWay   rhythm = iota // a message
	bounce                 // a message there and one back
	together               // a collective, on one goroutine
	fenced                 // perFence accesses and a fence, likewise
	burst                  // perBurst messages and an answer, likewise
)

type trafficCase struct {
	name   string
	rhythm rhythm
	open   func(b *bench, id, ints int) (lane, error)
}

// buffers returns how many messages' worth of memory one goroutine of the case takes.
func (c trafficCase) buffers(ranks int) int {
	switch name, _, _ := strings.Cut(c.name, "/"); name {
	case "ChannelStream", "ChannelSum", "ChannelSumInPlace", "ChannelDepth1", "SendStream", "SendBurst", "FabricStream":
		return 1
	case "FabricRequests", "Halo":
		return 4
	case "FabricRing":
		return 8
	case "Bcast", "FixedBcast", "Allreduce", "Allgather", "Alltoall":
		return 2 * ranks
	}
	return 2
}

var trafficCases = []trafficCase{
	{"ChannelStream", oneWay, func(b *bench, id, ints int) (lane, error) { return b.channelStream(id, ints) }},
	{"ChannelDepth1", oneWay, func(b *bench, id, ints int) (lane, error) { return b.channelStream(id, ints, rma.Depth(1)) }},
	{"ChannelSum", oneWay, func(b *bench, id, ints int) (lane, error) { return b.channelSum(id, ints, false) }},
	{"ChannelSumInPlace", oneWay, func(b *bench, id, ints int) (lane, error) { return b.channelSum(id, ints, true) }},
	{"ChannelPingPong", bounce, (*bench).channelPingPong},
	{"EpochStream", oneWay, (*bench).epochStream},
	{"SendStream", oneWay, (*bench).sendStream},
	{"SendPingPong", bounce, (*bench).sendPingPong},
	{"PutFlush", oneWay, (*bench).putFlush},
	{"SoftwarePutFence", fenced, func(b *bench, _, ints int) (lane, error) { return b.accessFence(ints, true) }},
	{"SoftwareGetFence", fenced, func(b *bench, _, ints int) (lane, error) { return b.accessFence(ints, false) }},
}

// As in the C baselines, the first and last int of a streamed message say which it is, and are checked.
func stamp(msg []int32, round int) { msg[0], msg[len(msg)-1] = int32(round), int32(round) }

var errPayload = errors.New("a message has the wrong payload")

func verify(msg []int32, round int) error {
	if msg[0] != int32(round) || msg[len(msg)-1] != int32(round) {
		return errPayload
	}
	return nil
}

// payload returns a message whose pages exist.
func payload(ints int) []int32 {
	msg := make([]int32, ints)
	fill(msg, 1)
	return msg
}

func (b *bench) channelStream(id, ints int, opts ...rma.ChanOption) (lane, error) {
	msg := payload(ints)
	if b.first {
		s, err := rma.NewSender[int32](b.mesh, b.peer, id, opts...)
		return lane{func(rounds int) (err error) {
			for round := 0; round < rounds && err == nil; round++ {
				stamp(msg, round)
				err = s.Send(b.ctx, msg)
			}
			return err
		}, []closer{s}}, err
	}
	r, err := rma.NewReceiver[int32](b.mesh, b.peer, id)
	return lane{func(rounds int) (err error) {
		for round, got := 0, msg; round < rounds && err == nil; round++ {
			if got, err = r.Recv(b.ctx, got[:0]); err == nil {
				err = verify(got, round)
			}
		}
		return err
	}, []closer{r}}, err
}

// bounce returns the run of a ping-pong.
func (b *bench) bounce(send, receive func() error) func(int) error {
	if !b.first {
		send, receive = receive, send
	}
	return func(rounds int) (err error) {
		for round := 0; round < rounds && err == nil; round++ {
			if err = send(); err == nil {
				err = receive()
			}
		}
		return err
	}
}

func (b *bench) channelPingPong(id, ints int) (lane, error) {
	s, sendErr := rma.NewSender[int32](b.mesh, b.peer, id)
	r, recvErr := rma.NewReceiver[int32](b.mesh, b.peer, id)
	out, in := payload(ints), payload(ints)
	return lane{b.bounce(
		func() error { return s.Send(b.ctx, out) },
		func() error {
			_, err := r.Recv(b.ctx, in[:0])
			return err
		},
	), []closer{s, r}}, errors.Join(sendErr, recvErr)
}

func (b *bench) sendPingPong(tag, ints int) (lane, error) {
	out, in := payload(ints), payload(ints)
	return lane{run: b.bounce(
		func() error { return mpi.Send(b.world, out, b.peer, tag) },
		func() error {
			_, err := mpi.Recv(b.ctx, b.world, in, b.peer, tag)
			return err
		},
	)}, nil
}

// stream returns the run of a stream whose messages have a fixed length.
func (b *bench) stream(ints int, send, receive func(msg []int32) error) func(int) error {
	msg := payload(ints)
	return func(rounds int) (err error) {
		for round := 0; round < rounds && err == nil; round++ {
			if b.first {
				stamp(msg, round)
				err = send(msg)
			} else if err = receive(msg); err == nil {
				err = verify(msg, round)
			}
		}
		return err
	}
}

// hasEpochs reports whether MPI can make an EpochChannel's window, which Open MPI may not across hosts.
func (b *bench) hasEpochs() bool {
	ch, err := rma.NewEpochChannel[int32](b.world, 0, 1, 1)
	return errors.Join(err, ch.Close()) == nil
}

func (b *bench) epochStream(_, ints int) (lane, error) {
	ch, err := rma.NewEpochChannel[int32](b.world, 0, 1, ints)
	return lane{b.stream(ints, ch.Send, func(msg []int32) error {
		_, err := ch.Recv(b.ctx, msg[:0])
		return err
	}), []closer{ch}}, err
}

// sendStream gives each pair a communicator, or MPI would search every pair's backlog for each message.
func (b *bench) sendStream(_, ints int) (lane, error) {
	c, err := b.world.Dup()
	return lane{b.stream(ints,
		func(msg []int32) error { return mpi.Send(c, msg, b.peer, 0) },
		func(msg []int32) error {
			_, err := mpi.Recv(b.ctx, c, msg, b.peer, 0)
			return err
		},
	), []closer{c}}, err
}

func (b *bench) putFlush(_, ints int) (lane, error) {
	w, err := rma.Allocate[int32](b.world, ints)
	if err == nil {
		err = w.LockAll()
	}
	msg := payload(ints)
	return lane{func(rounds int) (err error) {
		for round := 0; round < rounds && b.first && err == nil; round++ {
			if err = w.Put(msg, b.peer, 0); err == nil {
				err = w.Flush(b.peer)
			}
		}
		return err
	}, []closer{w}}, err
}

const perFence = 10000

// accessFence has the first rank put or get each block of the other's software window.
func (b *bench) accessFence(ints int, put bool) (lane, error) {
	w, err := rma.Allocate[int32](b.world, perFence*ints, rma.Software(b.over))
	if err != nil {
		return lane{}, err
	}
	mine, access := make([]int32, perFence*ints), w.Get
	if put {
		access = w.Put
	}
	if !b.first {
		mine = w.Local()
	}
	return lane{func(rounds int) error {
		source := b.first == put
		if source {
			stamp(mine, rounds)
		}
		err := w.Fence()
		for round := 0; round < rounds && err == nil; round++ {
			for at := 0; at < len(mine) && b.first && err == nil; at += ints {
				err = access(mine[at:at+ints], b.peer, at)
			}
			err = errors.Join(err, w.Fence())
		}
		if err == nil && !source {
			err = verify(mine, rounds)
		}
		return err
	}, []closer{w}}, nil
}
