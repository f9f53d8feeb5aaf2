package tests

import (
	"encoding/binary"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/weft-hpc/weft/internal/check"
)

func example(t *testing.T, ranks int, name string, args ...string) result {
	t.Helper()
	return run(t, ranks, nil, append([]string{build(t, name, nil, "go build", "../examples/"+name)}, args...)...)
}

func TestExamplePipelineSums(t *testing.T) {
	example(t, 4, "pipeline").succeeds(t, "sum: 998500500")
}

func serialHeat(size, steps int) []float64 {
	plate := make([]float64, size*size)
	at := func(row, column int) float64 {
		if row < 0 {
			return 100
		} else if row == size || column < 0 || column == size {
			return 0
		}
		return plate[row*size+column]
	}
	for range steps {
		next := slices.Clone(plate)
		for i := range next {
			row, column := i/size, i%size
			next[i] = (at(row-1, column) + at(row+1, column) + at(row, column-1) + at(row, column+1)) / 4
		}
		plate = next
	}
	return plate
}

func TestExampleHeatMatchesTheSerialResultAcrossRestarts(t *testing.T) {
	plate := t.TempDir() + "/plate"
	example(t, 4, "heat", "-size=23", "-steps=40", "-save", plate).succeeds(t)
	example(t, 3, "heat", "-size=23", "-steps=25", "-load", plate, "-save", plate).succeeds(t, "the last step changed")
	want := check.Must(binary.Append(nil, binary.NativeEndian, serialHeat(23, 65)))
	check.Equal(t, "checkpoint", check.Must(os.ReadFile(plate)), want)
	example(t, 2, "heat", "-size=24", "-load", plate).fails(t, "loading", "EOF")
}

func TestExampleFarmSurvivesAStalledWorker(t *testing.T) {
	r := example(t, 3, "farm", "-below=100000", "-deadline=100ms", "-stall=1s")
	r.succeeds(t, "9592 primes below 100000")
	check.Equal(t, "no task was late", strings.Contains(r.output, "; 0 tasks"), false)
}

func TestExampleHashTableLosesNoUpdate(t *testing.T) {
	example(t, 2, "hashtable", "-keys=300", "-slots=160").succeeds(t, "all 300 keys have the counts of 32 goroutines")
	example(t, 2, "hashtable", "-keys=9", "-slots=4").fails(t, "the table is full")
}

func TestExampleFabricSwapsAddressesOverMPI(t *testing.T) {
	for _, provider := range []string{"tcp", "shm"} {
		t.Setenv("WEFT_OFI_PROVIDER", provider)
		example(t, 3, "fabric").succeeds(t, "over "+provider, "through ranks 0 1 2")
	}
}
