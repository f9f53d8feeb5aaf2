package main

import (
	"context"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"time"

	"github.com/weft-hpc/weft/internal/setting"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/ofi"
)

const (
	ringDepth  = 8
	ringMemory = 64 << 20 // for each direction, unless one message takes more
)

// ring is a rank's connections to the next rank and from the one before, with buffers for the messages in flight.
type ring struct {
	*ofi.Net
	ctx      context.Context // that of the whole job
	out      *ofi.SendConn
	in       *ofi.RecvConn
	sent     []byte
	received []byte
}

// joinRing has every rank connect before any accepts.
func joinRing(ctx context.Context, world *mpi.Comm, device ofi.Device, bytes int) (r ring, err error) {
	if r.Net, err = device.Open(); err != nil {
		return r, err
	}
	listener, err := r.Listen()
	if err != nil {
		return r, err
	}
	handles := make([]ofi.Handle, world.Size())
	if err := mpi.Allgather(world, handles, []ofi.Handle{listener.Handle()}); err != nil {
		return r, err
	}
	if r.out, err = r.Connect(ctx, handles[(world.Rank()+1)%world.Size()]); err != nil {
		return r, err
	}
	if r.in, err = listener.Accept(ctx); err != nil {
		return r, err
	}
	memory := make([]byte, 2*bytes)
	clear(memory) // so that its pages exist
	r.ctx, r.sent, r.received = ctx, memory[:bytes], memory[bytes:]
	_, err = r.Register(memory)
	return r, errors.Join(err, listener.Close())
}

// circulate passes that many messages each way, with up to depth in flight, and checks their lengths.
func (r ring) circulate(messages, depth, size int) (err error) {
	var sends, receives [ringDepth]*ofi.Request
	for i := 0; i < messages+depth && err == nil; i++ {
		slot := i % depth
		if i >= depth {
			status, errRecv := receives[slot].Wait(r.ctx)
			_, errSend := sends[slot].Wait(r.ctx)
			if err = errors.Join(errRecv, errSend); err == nil && status.Len != size {
				err = fmt.Errorf("a message of %d bytes has come with %d", size, status.Len)
			}
		}
		if i < messages && err == nil {
			if receives[slot], err = r.in.Irecv(ofi.Part{Buf: r.received[slot*size:][:size], Tag: 1}); err == nil {
				sends[slot], err = r.out.Isend(1, r.sent[slot*size:][:size])
			}
		}
	}
	return err
}

// pattern writes the bytes that a rank sends in a pass or, with verify, returns whether buf holds them.
func pattern(buf []byte, rank, pass int, verify bool) bool {
	word := uint64(rank)<<48 ^ uint64(pass)<<32 ^ uint64(len(buf))
	for len(buf) > 0 {
		var next [8]byte
		word = word*6364136223846793005 + 1442695040888963407
		binary.BigEndian.PutUint64(next[:], word)
		n := min(len(buf), len(next))
		if !verify {
			copy(buf, next[:])
		} else if string(buf[:n]) != string(next[:n]) {
			return false
		}
		buf = buf[n:]
	}
	return true
}

func ringFlags(flags *flag.FlagSet) func([]string) (job, error) {
	most := flags.Int("max", 64<<20, "the longest message in `bytes`")
	passes := flags.Int("passes", 3, "how many `times` to send each size, of which the fastest is reported")
	setting.Accept(flags, "max", setting.Bytes(0, 1<<30))
	setting.Accept(flags, "passes", setting.Count(1, 1e9))
	return func(args []string) (job, error) {
		if len(args) > 0 {
			return nil, fmt.Errorf("unexpected argument %q", args[0])
		}
		if err := memoryShare().holds(1, 2*ringBytes(*most)); err != nil {
			return nil, fmt.Errorf("with -max %d, %w", *most, err)
		}
		return func(ctx context.Context, world *mpi.Comm) error {
			devices, err := ofi.Devices()
			if err != nil {
				return err
			}
			count, err := mpi.AllreduceOne(world, len(devices), mpi.Max)
			for i := 0; i < count && err == nil; i++ { // a rank with fewer uses some again
				err = runRing(ctx, world, devices[i%len(devices)], *most, *passes)
			}
			if err == nil && world.Rank() == 0 {
				fmt.Println("\n--- SUCCESS ---")
			}
			return err
		}, nil
	}
}

// ringBytes returns the size of the buffer for each direction, given the longest message.
func ringBytes(most int) int { return max(most, min(ringDepth*most, ringMemory)) }

func runRing(ctx context.Context, world *mpi.Comm, device ofi.Device, most, passes int) error {
	r, err := joinRing(ctx, world, device, ringBytes(most))
	if err != nil {
		return err
	}
	if world.Rank() == 0 {
		fmt.Printf("%s on %s, %d ranks\n%10s %12s %16s\n", device.Name, device.Domain, world.Size(), "bytes", "µs each", "MB/s each rank")
	}
	for size := 0; ; size = min(max(4*size, 1), most) {
		depth := min(ringDepth, max(len(r.sent), ringDepth)/max(size, 1))
		best := time.Duration(1<<63 - 1)
		for pass := range passes {
			took, err := r.pass(world, pass, depth, size)
			if err != nil {
				return fmt.Errorf("%s, %d bytes: %w", device.Domain, size, err)
			}
			best = min(best, took/time.Duration(depth))
		}
		if world.Rank() == 0 {
			fmt.Printf("%10d %12.1f %16.1f\n", size, best.Seconds()*1e6, float64(size)/best.Seconds()/1e6)
		}
		if size == most {
			return r.Close()
		}
	}
}

// pass sends and checks a message in each slot, and returns how long the slowest rank took without the checking.
func (r ring) pass(world *mpi.Comm, pass, depth, size int) (time.Duration, error) {
	pattern(r.sent[:depth*size], world.Rank(), pass, false)
	lineUp, err := world.Ibarrier()
	if err == nil {
		_, err = lineUp.Wait(r.ctx)
	}
	if err != nil {
		return 0, err
	}
	start := time.Now()
	if err := r.circulate(depth, depth, size); err != nil {
		return 0, err
	}
	took := []time.Duration{time.Since(start)}
	slowest, err := mpi.Iallreduce(world, took, took, mpi.Max)
	if err == nil {
		_, err = slowest.Wait(r.ctx)
	}
	if err == nil && !pattern(r.received[:depth*size], (world.Rank()+world.Size()-1)%world.Size(), pass, true) {
		err = errPayload
	}
	return took[0], err
}
