package rma_test

import (
	"errors"
	"testing"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/rma"
)

type entry struct {
	Used   bool
	Small  int16
	Weight float32
	Count  int64
	Wide   complex128
}

var outside int64

func TestAtomicsOnFields(t *testing.T) {
	everyWindow(t, 2, map[string]func(*testing.T, fixture[entry]){
		"each operation touches only its field": func(t *testing.T, f fixture[entry]) {
			to, at := f.next, f.at(f.next, 1)
			used := check.Must(rma.FieldAtomics(f.Window, func(e *entry) *bool { return &e.Used }))
			small := check.Must(rma.FieldAtomics(f.Window, func(e *entry) *int16 { return &e.Small }))
			weight := check.Must(rma.FieldAtomics(f.Window, func(e *entry) *float32 { return &e.Weight }))
			wide := check.Must(rma.FieldAtomics(f.Window, func(e *entry) *complex128 { return &e.Wide }))
			check.OK(t, weight.Store(to, at, 1.5), wide.Store(to, at, 1i))
			check.Equal(t, "old values", []any{
				check.Must(used.CompareAndSwap(to, at, false, true)), check.Must(used.Load(to, at)),
				check.Must(small.Swap(to, at, -3)), check.Must(small.Add(to, at, 1)),
				check.Must(weight.CompareAndSwap(to, at, 9, 4)), check.Must(weight.CompareAndSwap(to, at, 1.5, 2.5)),
				check.Must(weight.Add(to, at, 1)), check.Must(wide.Add(to, at, 2)),
			}, []any{false, true, int16(0), int16(-3), float32(1.5), float32(1.5), float32(2.5), 1i})
			settle(t, f)
			check.Equal(t, "local", f.local, []entry{{}, {Used: true, Small: -2, Weight: 3.5, Wide: 2 + 1i}})

			check.Is(t, check.Err(used.Add(to, at, true)), mpi.ErrInvalid, "booleans")
			check.Is(t, check.Err(wide.CompareAndSwap(to, at, 0, 0)), mpi.ErrInvalid, "8 bytes")
			check.Is(t, check.Err(small.Load(to, at+1)), rma.ErrBounds, "Atomic.Load")
			check.Is(t, check.Err(rma.Atomics(f.Window)), mpi.ErrInvalid, "FieldAtomics")
			check.Is(t, check.Err(rma.FieldAtomics(f.Window, func(*entry) *int64 { return &outside })), mpi.ErrInvalid, "address of a field")
			check.OK(t, f.Close())
			check.Is(t, check.Err(small.Load(to, at)), mpi.ErrClosed)
		},
		"adds and swaps of many goroutines lose nothing": func(t *testing.T, f fixture[entry]) {
			const goroutines, each = 6, 20
			count := check.Must(rma.FieldAtomics(f.Window, func(e *entry) *int64 { return &e.Count }))
			if f.comm.Rank() == 1 { // the others take a lock for each call
				check.OK(t, f.LockAll())
			}
			check.Go(t, goroutines, func(g int) (err error) {
				for done, guess := 0, int64(0); done < each && err == nil; {
					var old int64
					if g%2 == 0 {
						_, err = count.Add(0, f.at(0, 0), 1)
						done++
					} else if old, err = count.CompareAndSwap(0, f.at(0, 0), guess, guess+1); old == guess {
						done++
					}
					guess = old
				}
				return err
			})()
			check.OK(t, f.comm.Barrier())
			check.Equal(t, "count", check.Must(count.Load(0, f.at(0, 0))), int64(goroutines*each*f.comm.Size()))
		},
		"whole structs are put and replaced": func(t *testing.T, f fixture[entry]) {
			e := []entry{{true, 1, 2, 3, 4}}
			check.OK(t, errors.Join(f.Fence(), f.Put(e, f.next, f.at(f.next, 0)), f.Accumulate(e, f.next, f.at(f.next, 1), rma.Replace), f.Fence()))
			check.Equal(t, "local", f.local, []entry{e[0], e[0]})
			check.Is(t, f.FetchAndOp(new(entry), &e[0], f.next, f.at(f.next, 0), rma.Replace), mpi.ErrInvalid, "not a number")
		},
	})
}
