// Command hashtable counts keys in one hash table that is spread over all ranks. Every rank runs many
// goroutines, which all add to any part of it at once, with no lock of their own and no help from its owner.
//
//	mpirun -n 4 hashtable -keys 10000 -goroutines 64
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/rma"
)

var (
	keys       = flag.Int("keys", 1000, "the number of different keys")
	slots      = flag.Int("slots", 1<<16, "the number of slots on each rank")
	goroutines = flag.Int("goroutines", 16, "the number of goroutines on each rank")
)

// slot holds a key, which never changes once it is set. The key 0 marks a free slot.
type slot struct{ Key, Count uint64 }

// table is a hash table with open addressing. Goroutines may share it.
type table struct {
	window       *rma.Window[slot]
	keys, counts *rma.Atomic[uint64]
	ranks, slots int
}

func newTable(c *mpi.Comm, slots int) (*table, error) {
	w, err := rma.Allocate[slot](c, slots)
	if err != nil {
		return nil, err
	}
	keys, errKeys := rma.FieldAtomics(w, func(s *slot) *uint64 { return &s.Key })
	counts, errCounts := rma.FieldAtomics(w, func(s *slot) *uint64 { return &s.Count })
	// One shared lock for the table's whole life spares each operation its own.
	return &table{w, keys, counts, c.Size(), slots}, errors.Join(errKeys, errCounts, w.LockAll())
}

// find returns the slot that has the key, or else a free one, which it claims if asked to.
func (t *table) find(key uint64, claim bool) (rank, index int, err error) {
	total := t.ranks * t.slots
	for probe, start := 0, int(key*0x9e3779b97f4a7c15>>1); probe < total; probe++ {
		at := (start%total + probe) % total
		rank, index = at/t.slots, at%t.slots
		var found uint64
		if claim {
			found, err = t.keys.CompareAndSwap(rank, index, 0, key)
		} else {
			found, err = t.keys.Load(rank, index)
		}
		if err != nil || found == 0 || found == key {
			return rank, index, err
		}
	}
	return 0, 0, errors.New("the table is full")
}

func (t *table) add(key, n uint64) error {
	rank, index, err := t.find(key, true)
	if err == nil {
		_, err = t.counts.Add(rank, index, n)
	}
	return err
}

// count returns what has been added under a key, once the adding is over.
func (t *table) count(key uint64) (uint64, error) {
	rank, index, err := t.find(key, false)
	if err != nil {
		return 0, err
	}
	return t.counts.Load(rank, index)
}

func main() {
	flag.Parse()
	mpi.Run(func(_ context.Context, world *mpi.Comm) error {
		t, err := newTable(world, *slots)
		if err != nil {
			return err
		}
		results := make(chan error)
		for g := range *goroutines {
			go func() {
				var err error
				for i := 0; i < *keys && err == nil; i++ {
					key := uint64(1 + (i+g)%*keys)
					err = t.add(key, key)
				}
				results <- err
			}()
		}
		for range *goroutines {
			if err := <-results; err != nil {
				return err
			}
		}
		if err := world.Barrier(); err != nil {
			return err
		}
		adders := uint64(world.Size() * *goroutines)
		for key := uint64(1); key <= uint64(*keys) && world.Rank() == 0; key++ {
			if n, err := t.count(key); err != nil || n != key*adders {
				return errors.Join(err, fmt.Errorf("key %d has the count %d, not %d", key, n, key*adders))
			}
		}
		if world.Rank() == 0 {
			fmt.Printf("all %d keys have the counts of %d goroutines\n", *keys, adders)
		}
		return t.window.Close()
	})
}
