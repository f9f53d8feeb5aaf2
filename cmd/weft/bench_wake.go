package main

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/rma"
)

// A wakeCase times single messages to a receiver that has been waiting for a while. The ranks share a clock.
type wakeCase struct {
	name    string
	idle    int // in tenths of the time of a pass
	samples int
	busy    bool // a goroutine computes on each of the receiver's processors
}

var wakeCases = []wakeCase{{"ChannelWake", 50, 3, false}, {"ChannelBusyWake", 1, 9, true}}

func (b *bench) measureWake(w *wake, c wakeCase) error {
	var delays []time.Duration
	var err error
	if b.first {
		delays, err = b.beWoken(c)
	} else {
		err = b.wakeUp(c, w.idle)
	}
	if err != nil {
		return err
	}
	if slices.Sort(delays); b.first {
		w.took = delays[len(delays)/2]
	}
	return b.world.Barrier()
}

func (b *bench) wakeUp(c wakeCase, idle time.Duration) error {
	s, err := rma.NewSender[int64](b.mesh, b.peer, 0)
	for i := 0; i < c.samples && err == nil; i++ {
		time.Sleep(idle)
		err = s.Send(b.ctx, []int64{time.Now().UnixNano()})
	}
	time.Sleep(idle / 10) // so that the last too finds this core free
	return errors.Join(err, s.Close())
}

func (b *bench) beWoken(c wakeCase) (delays []time.Duration, err error) {
	r, err := rma.NewReceiver[int64](b.mesh, b.peer, 0)
	if err != nil {
		return nil, err
	}
	if c.busy {
		defer keepComputing(mpi.Workers())()
	}
	for sent, err := range r.All(b.ctx) {
		if err != nil {
			return nil, err
		}
		delays = append(delays, time.Since(time.Unix(0, sent[0])))
	}
	if len(delays) != c.samples {
		return nil, fmt.Errorf("%d of %d messages came", len(delays), c.samples)
	}
	return delays, r.Close()
}

// sharesClock reports whether both ranks are on one host.
func (b *bench) sharesClock() (bool, error) {
	host, err := b.world.SplitShared()
	if err != nil {
		return false, err
	}
	return host.Size() == 2, host.Close()
}
