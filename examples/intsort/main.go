// Command intsort is the integer sort (IS) of the NAS Parallel Benchmarks. Ten times over, it changes two keys, sends
// every key to the rank that owns its range, and finds each key's position in the sorted order. It compares five
// positions with the published ones each time. Then, untimed, it puts the keys in those positions and checks them all.
//
//	mpirun -n 4 intsort -class A
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weft-hpc/weft/mpi"
)

var className = flag.String("class", "S", "the size of the problem: S, W or A")

const iterations, bucketBits = 10, 10

// probe is a published value: in iteration i, position+drift*(i-lag) keys are less than the key at index.
type probe struct{ index, position, drift, lag int }

// class is a problem of 2^countBits keys, each less than 2^keyBits.
type class struct {
	countBits, keyBits int
	probes             []probe
}

var classes = map[string]class{
	"S": {16, 11, []probe{{48427, 0, 1, 0}, {17148, 18, 1, 0}, {23627, 346, 1, 0},
		{62548, 64917, -1, 0}, {4431, 65463, -1, 0}}},
	"W": {20, 16, []probe{{357773, 1249, 1, 2}, {934767, 11698, 1, 2}, {875723, 1039987, -1, 0},
		{898999, 1043896, -1, 0}, {404505, 1048018, -1, 0}}},
	"A": {23, 19, []probe{{2112377, 104, 1, 1}, {662041, 17523, 1, 1}, {5336171, 123928, 1, 1},
		{3642833, 8288932, -1, 1}, {4250760, 8388264, -1, 1}}},
}

// generate returns n keys from the given index on. Each is the mean of four numbers from NAS's random generator.
func (c class) generate(first, n int) []int32 {
	const multiplier, mask = 1220703125, 1<<46 - 1
	x := uint64(314159265)
	for power, skip := uint64(multiplier), 4*first; skip > 0; power, skip = power*power, skip/2 {
		if skip%2 == 1 {
			x *= power
		}
	}
	keys := make([]int32, n)
	for i := range keys {
		var sum uint64
		for range 4 {
			x = x * multiplier & mask
			sum += x
		}
		keys[i] = int32(sum >> (48 - c.keyBits))
	}
	return keys
}

// sorter is one rank's part of the problem. Its slices are used again in each iteration.
type sorter struct {
	class
	world          *mpi.Comm
	first          int     // the index of keys[0] among all keys
	keys, bucketed []int32 // this rank's input, and the same in the order of the buckets
	received       []int32 // the keys from low up to high, from all ranks
	low, high      int
	lesser         int     // the number of keys below low
	positions      []int32 // for each key from low up to high, how many of those received are less
}

// exchange counts the keys in buckets, and sends each rank a run of buckets with about its share of the keys.
func (s *sorter) exchange() (err error) {
	shift, ranks := uint(s.keyBits-bucketBits)%32, s.world.Size()
	var sizes, totals, next [1 << bucketBits]int32
	for _, key := range s.keys {
		sizes[key>>shift]++
	}
	if err := mpi.Allreduce(s.world, totals[:], sizes[:], mpi.Sum); err != nil {
		return err
	}
	parts, bucket, end, before := make([][]int32, ranks), 0, int32(0), 0
	for r := range parts {
		start, low, lesser := end, bucket<<shift, before
		for ; bucket < len(sizes) && before*ranks < (r+1)<<s.countBits; bucket++ {
			next[bucket] = end
			end, before = end+sizes[bucket], before+int(totals[bucket])
		}
		if parts[r] = s.bucketed[start:end]; r == s.world.Rank() {
			s.low, s.high, s.lesser = low, bucket<<shift, lesser
		}
	}
	scatter(s.bucketed, s.keys, &next, shift)
	s.received, err = mpi.AlltoallAppend(s.world, s.received[:0], nil, parts)
	return err
}

// scatter copies each key to the next free place of its bucket.
func scatter(dst, keys []int32, next *[1 << bucketBits]int32, shift uint) {
	for _, key := range keys {
		place := &next[key>>shift]
		dst[*place] = key
		*place++
	}
}

// iterate finds the positions in one iteration, and returns how many published values this rank has confirmed.
func (s *sorter) iterate(i int) (confirmed int, err error) {
	for index, key := range map[int]int{i: i, i + iterations: 1<<s.keyBits - i} {
		if at := index - s.first; at >= 0 && at < len(s.keys) {
			s.keys[at] = int32(key)
		}
	}
	if err := s.exchange(); err != nil {
		return 0, err
	}
	positions, sum := s.positions[s.low:s.high], int32(0)
	clear(positions)
	counts := s.positions
	for _, key := range s.received {
		counts[key]++
	}
	for k, count := range positions {
		positions[k], sum = sum, sum+count
	}
	for _, p := range s.probes {
		if key := int(s.generate(p.index, 1)[0]); key >= s.low && key < s.high {
			if got, want := s.lesser+int(s.positions[key]), p.position+p.drift*(i-p.lag); got != want {
				return 0, fmt.Errorf("in iteration %d, key %d has the position %d, not %d", i, p.index, got, want)
			}
			confirmed++
		}
	}
	return confirmed, nil
}

// verify puts the keys in their positions. They must rise within and across the ranks, and add up as the input does.
func (s *sorter) verify() error {
	sorted, lost, last := make([]int32, len(s.received)), 0, int32(0)
	for _, key := range s.received {
		sorted[s.positions[key]] = key
		s.positions[key]++
	}
	for _, key := range s.keys {
		lost += int(key)
	}
	for _, key := range sorted {
		lost, last = lost-int(key), key
	}
	previous := []int32{0}
	if err := mpi.Exscan(s.world, previous, []int32{last}, mpi.Max); err != nil {
		return err
	}
	lost, err := mpi.AllreduceOne(s.world, lost, mpi.Sum)
	if err == nil && lost != 0 {
		return errors.New("the sorted keys are not those of the input")
	}
	if err == nil && !slices.IsSorted(append(previous, sorted...)) {
		return errors.New("the keys are out of order")
	}
	return err
}

func run(_ context.Context, world *mpi.Comm) error {
	name := strings.ToUpper(*className)
	c, ok := classes[name]
	if !ok {
		return fmt.Errorf("the class is %q, not S, W or A", name)
	}
	if flag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q", flag.Arg(0))
	}
	first, end := world.Rank()<<c.countBits/world.Size(), (world.Rank()+1)<<c.countBits/world.Size()
	s := sorter{class: c, world: world, first: first, keys: c.generate(first, end-first),
		bucketed: make([]int32, end-first), positions: make([]int32, 1<<c.keyBits)}
	if _, err := s.iterate(1); err != nil { // The benchmark allows one untimed iteration, which touches the memory.
		return err
	}
	if err := world.Barrier(); err != nil {
		return err
	}
	start, confirmed := time.Now(), 0
	for i := 1; i <= iterations; i++ {
		n, err := s.iterate(i)
		if err != nil {
			return err
		}
		confirmed += n
	}
	took, errTook := mpi.AllreduceOne(world, time.Since(start).Nanoseconds(), mpi.Max)
	confirmed, errConfirmed := mpi.AllreduceOne(world, confirmed, mpi.Sum)
	if err := errors.Join(errTook, errConfirmed, s.verify()); err != nil || world.Rank() != 0 {
		return err
	}
	if want := iterations * len(c.probes); confirmed != want {
		return fmt.Errorf("%d published positions were checked, not %d", confirmed, want)
	}
	fmt.Printf("%d keys are sorted, and all %d published positions match\n", 1<<c.countBits, confirmed)
	fmt.Printf("BenchmarkIntegerSort/class=%s %d %d ns/op\n", name, iterations, took/iterations)
	return nil
}

func main() {
	flag.Parse()
	mpi.Run(run)
}
