package main

import "github.com/weft-hpc/weft/rma"

// channelSum streams messages of which the sender sets every element, and the receiver adds them all up. They do that
// in buffers of their own, or in place.
func (b *bench) channelSum(id, ints int, inPlace bool) (lane, error) {
	own, round := payload(ints), int32(0)
	repeat := func(step func() error) func(int) error {
		return func(rounds int) (err error) {
			for ; rounds > 0 && err == nil; rounds-- {
				round++
				err = step()
			}
			return err
		}
	}
	if b.first {
		s, err := rma.NewSender[int32](b.mesh, b.peer, id)
		return lane{repeat(func() error {
			if inPlace {
				return s.SendFunc(b.ctx, ints, func(msg []int32) error {
					setAll(msg, round)
					return nil
				})
			}
			setAll(own, round)
			return s.Send(b.ctx, own)
		}), []closer{s}}, err
	}
	r, err := rma.NewReceiver[int32](b.mesh, b.peer, id)
	use := func(msg []int32) error {
		if sumAll(msg) != round*int32(ints) {
			return errPayload
		}
		return nil
	}
	return lane{repeat(func() error {
		if inPlace {
			return r.RecvFunc(b.ctx, use)
		}
		msg, err := r.Recv(b.ctx, own[:0])
		if err != nil {
			return err
		}
		return use(msg)
	}), []closer{r}}, err
}

// setAll and sumAll are not inlined, so that both ways run the same instructions. They take eight elements in a step,
// since Go does not unroll loops, and the benchmark would otherwise time the loop and not the memory.

//go:noinline
func setAll(msg []int32, v int32) {
	for ; len(msg) >= 8; msg = msg[8:] {
		msg[0], msg[1], msg[2], msg[3], msg[4], msg[5], msg[6], msg[7] = v, v, v, v, v, v, v, v
	}
	for i := range msg {
		msg[i] = v
	}
}

//go:noinline
func sumAll(msg []int32) (sum int32) {
	for ; len(msg) >= 8; msg = msg[8:] {
		sum += msg[0] + msg[1] + msg[2] + msg[3] + msg[4] + msg[5] + msg[6] + msg[7]
	}
	for _, v := range msg {
		sum += v
	}
	return sum
}
