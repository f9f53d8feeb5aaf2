package empi_test

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"reflect"
	"testing"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/empi"
	"github.com/weft-hpc/weft/mpi/mpitest"
)

// methods checks the eight methods that have a suffix, on two ranks.
func methods[T mpi.Number](suffix string) func(*testing.T, *empi.Comm) {
	return func(t *testing.T, cm *empi.Comm) {
		call := func(name string, args ...any) {
			var values []reflect.Value
			for _, arg := range args {
				values = append(values, reflect.ValueOf(arg))
			}
			err, _ := reflect.ValueOf(cm).MethodByName(name + suffix).Call(values)[0].Interface().(error)
			check.OK(t, err)
		}
		me := cm.Rank()
		mine, got := [][]T{{1, 2}, {3, 5}}[me], make([]T, 5)
		expect := func(name string, want ...[]T) {
			check.Equal(t, name+suffix, got, append(want[me%len(want)], make([]T, 5)...)[:5])
			clear(got)
		}
		atRoot := func(s []T) []T { return [][]T{nil, s}[me] }

		call("Send", 1-me, 4, mine)
		call("Recv", 1-me, 4, got)
		expect("Recv", []T{3, 5}, []T{1, 2})
		copy(got, mine)
		call("Bcast", 1, got)
		expect("Bcast", []T{3, 5})
		call("Reduce", 1, empi.OpProd, atRoot(got[:2]), mine)
		expect("Reduce", nil, []T{3, 10})
		call("AllReduce", empi.OpSum, got[:1], mine)
		call("AllReduce", empi.OpSum, got, []T(nil))
		expect("AllReduce", []T{8})
		call("Gather", 1, atRoot(got), mine)
		expect("Gather", nil, []T{1, 2, 3, 5})
		call("AllGather", got, mine)
		expect("AllGather", []T{1, 2, 3, 5})
		call("Scatter", 1, got[:2], atRoot([]T{6, 7, 8, 9, 10}))
		expect("Scatter", []T{6, 7}, []T{8, 9})
	}
}

func TestEveryMethodOfEveryType(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, _ *mpi.Comm) {
		empi.Init()
		for _, f := range []func(*testing.T, *empi.Comm){
			methods[float64]("F64"), methods[float32]("F32"), methods[int]("Int"), methods[int64]("I64"), methods[uint64]("U64"),
			methods[int32]("I32"), methods[uint32]("U32"), methods[int16]("I16"), methods[uint16]("U16"), methods[int8]("I8"),
			methods[uint8]("U8"), methods[complex128]("C128"), methods[complex64]("C64"),
		} {
			f(t, check.Must(empi.NewComm(nil)))
		}
	})
}

func TestOperationsGroupsAndErrors(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		var logged bytes.Buffer
		log.SetOutput(&logged)
		check.OK(t, empi.InitThreadSafe(), empi.Error(0, "nothing"))
		cm := check.Must(empi.NewComm([]int{2, 0}))
		check.Equal(t, "ranks", []int{empi.WorldRank(), empi.WorldSize(), cm.Rank()}, []int{world.Rank(), 3, []int{1, -1, 0}[world.Rank()]})
		if cm.Weft() == nil {
			check.Is(t, cm.Barrier(), mpi.ErrInvalid, "left out")
			return
		}
		for op, want := range [][]int32{{9, 4}, {6, 4}, {3, 0}, {18, 0}, {1, 0}, {1, 1}, {2, 0}, {7, 4}, {9, 4}} {
			got := [][]int32{{6, 0}, {3, 4}}[cm.Rank()]
			check.OK(t, cm.AllReduceI32(empi.Op(op), got, nil))
			check.Equal(t, fmt.Sprint("operation ", op), got, want)
		}
		check.Equal(t, "ToC tells operations apart", empi.OpSum.ToC() != empi.OpMax.ToC(), true)
		check.Is(t, cm.AllReduceF32(empi.OpBAND, []float32{0}, nil), mpi.ErrInvalid, "does not apply to float32")
		check.Is(t, empi.Error(1, "sending"), nil, "sending", "buffer")
		empi.LogErrors = false
		check.Is(t, cm.AllGatherInt([]int{0, 0}, []int{1, 2}), mpi.ErrInvalid)
		check.Equal(t, "lines logged", bytes.Count(logged.Bytes(), []byte("\n")), 2)
	})
}

func TestPrinting(t *testing.T) {
	check.Equal(t, "before Init", []any{empi.IsOn(), empi.WorldRank(), empi.WorldSize()}, []any{false, 0, 1})
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		stdout, file := os.Stdout, check.Must(os.Create(t.TempDir()+"/out"))
		os.Stdout = file
		empi.Printf("a%d\n", 1)
		empi.Println("b", 2)
		empi.AllPrintf("c%d\n", 3)
		empi.AllPrintln("d", 4)
		empi.PrintAllProcs = true
		empi.Println("e")
		os.Stdout = stdout
		want := []string{"a1\nb 2\nP0: c3\nP0: d 4\ne\n", "P1: c3\nP1: d 4\nP1: e\n"}[world.Rank()]
		check.Equal(t, "output", string(check.Must(os.ReadFile(file.Name()))), want)
		empi.Finalize()
		check.Equal(t, "after Finalize", []any{empi.IsOn(), mpi.Self() == nil}, []any{true, true})
	})
}
