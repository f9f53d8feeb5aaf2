package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/ofi"
)

// fabric is an endpoint, and the other rank's number on it.
type fabric struct {
	*ofi.Endpoint
	peer ofi.Peer
}

// fabricCases returns the cases for each provider that has been asked for.
func (b *bench) fabricCases() (cases []trafficCase) {
	for _, provider := range b.providers {
		lanes := func(run func(f fabric, tag uint64, ints int) func(int) error) func(*bench, int, int) (lane, error) {
			return func(b *bench, id, ints int) (l lane, err error) {
				if id == 0 { // the lanes share an endpoint
					if b.fabric, err = b.connect(provider); err != nil {
						return lane{}, err
					}
					l.ends = []closer{b.fabric}
				}
				l.run = run(b.fabric, uint64(id), ints)
				return l, nil
			}
		}
		ring := func(depth int) func(*bench, int, int) (lane, error) {
			return func(b *bench, _, ints int) (lane, error) { return b.fabricRing(provider, depth, 4*ints) }
		}
		cases = append(cases,
			trafficCase{"FabricPingPong/" + provider, bounce, lanes(b.fabricPingPong)},
			trafficCase{"FabricStream/" + provider, oneWay, lanes(b.fabricStream)},
			trafficCase{"FabricRequests/" + provider, oneWay, lanes(b.fabricRequests)},
			trafficCase{"FabricRingDepth1/" + provider, together, ring(1)},
			trafficCase{"FabricRing/" + provider, together, ring(4)})
	}
	return cases
}

func (b *bench) connect(provider string) (f fabric, err error) {
	if f.Endpoint, err = ofi.Open(ofi.UseProvider(provider), ofi.EagerLimit(b.eager)); err != nil {
		return f, err
	}
	addresses := make([]ofi.Address, 2)
	if err = mpi.Allgather(b.world, addresses, []ofi.Address{f.Address()}); err != nil {
		return f, err
	}
	if f.peer, err = f.AddPeer(addresses[b.peer]); err != nil {
		return f, err
	}
	return f, b.fabricPingPong(f, 0, 1)(2) // the first messages make the connection
}

func (b *bench) fabricPingPong(f fabric, tag uint64, ints int) func(int) error {
	out, in := layout.Bytes(payload(ints)), layout.Bytes(payload(ints))
	return b.bounce(
		func() error { return f.SendTagged(b.ctx, f.peer, tag, out) },
		func() error {
			_, err := f.RecvTagged(b.ctx, f.peer, tag, in)
			return err
		})
}

func (b *bench) fabricStream(f fabric, tag uint64, ints int) func(int) error {
	return b.stream(ints,
		func(msg []int32) error { return f.SendTagged(b.ctx, f.peer, tag, layout.Bytes(msg)) },
		func(msg []int32) error {
			_, err := f.RecvTagged(b.ctx, f.peer, tag, layout.Bytes(msg))
			return err
		})
}

// fabricRequests is a stream with four messages in flight.
func (b *bench) fabricRequests(f fabric, tag uint64, ints int) func(int) error {
	const depth = 4
	var requests [depth]*ofi.Request
	msgs := [depth][]int32{payload(ints), payload(ints), payload(ints), payload(ints)}
	return func(rounds int) (err error) {
		for round := 0; round < rounds+depth && err == nil; round++ {
			r, msg := &requests[round%depth], msgs[round%depth]
			if round >= depth {
				if _, err = (*r).Wait(b.ctx); err == nil {
					err = verify(msg, round-depth)
				}
			}
			switch {
			case err != nil || round >= rounds:
			case b.first:
				stamp(msg, round)
				*r, err = f.IsendTagged(f.peer, tag, layout.Bytes(msg))
			default:
				*r, err = f.IrecvTagged(f.peer, tag, layout.Bytes(msg))
			}
		}
		return err
	}
}

// fabricRing is the traffic of "weft ring", with some messages in flight each way.
func (b *bench) fabricRing(provider string, depth, size int) (lane, error) {
	devices, err := ofi.Devices(ofi.UseProvider(provider))
	if err != nil {
		return lane{}, err
	}
	r, err := joinRing(b.ctx, b.world, devices[0], depth*size)
	return lane{func(rounds int) error { return r.circulate(rounds, min(depth, rounds), size) }, []closer{r}}, err
}

// measureIdlePeers finds how much the process grows for each address that it adds. They differ in their id and TCP
// port, and nothing is sent to them.
func measureIdlePeers(p *idlePeers) error {
	e, err := ofi.Open(ofi.UseProvider("tcp"))
	if err != nil {
		return err
	}
	const idAt, portAt = 0, 34 // as in weft_address, whose name is a sockaddr
	address := e.Address()
	before, errBefore := resident()
	for i := 0; i < p.peers && err == nil; i++ {
		binary.LittleEndian.PutUint32(layout.One(&address)[idAt:], uint32(2*i))
		binary.BigEndian.PutUint16(layout.One(&address)[portAt:], uint16(1+i))
		_, err = e.AddPeer(address)
	}
	after, errAfter := resident()
	p.bytes = (after - before) / p.peers
	return errors.Join(err, errBefore, errAfter, e.Close())
}

func resident() (bytes int, err error) {
	debug.FreeOSMemory()
	statm, err := os.ReadFile("/proc/self/statm")
	if err == nil {
		_, err = fmt.Sscan(string(statm), new(int), &bytes)
	}
	return bytes * os.Getpagesize(), err
}
