// Command sessions plays a program with libraries that have sessions. Its argument lists what happens, in order.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/rma"
)

// use is what a library does with its session.
func use(s *mpi.Session, name string, base int) *mpi.Comm {
	everyone := check.Must(s.Group("mpi://WORLD"))
	c := check.Must(s.Comm(everyone, name))
	w := check.Must(rma.Allocate[int](c, 1))
	check.Must(0, errors.Join(w.Fence(), w.Put([]int{base + c.Rank()}, (c.Rank()+1)%c.Size(), 0), w.Fence()))
	sum := check.Must(mpi.AllreduceOne(c, w.Local()[0], mpi.Sum))
	if check.Must(0, w.Close()); c.Rank() == 0 {
		fmt.Println(name, "has the sum", sum)
	}
	return c
}

func sets(s *mpi.Session) {
	names := check.Must(s.ProcessSets())
	for _, name := range names {
		check.Must(s.Group(name))
	}
	everyone := check.Must(s.Group("mpi://WORLD"))
	self := check.Must(s.Comm(check.Must(s.Group("mpi://SELF")), ""))
	pair := check.Must(s.Comm(check.Must(everyone.Include(2, 0)), strings.Repeat("any text\n", 1000)))
	fmt.Println("rank", everyone.Rank(), "is", self.Rank(), "of", self.Size(), "and", pair.Rank(), "of", pair.Size(), slices.Contains(names, "mpi://SELF"))
	if pair != nil {
		fmt.Println("the pair is", check.Must(mpi.AllgatherValue(pair, everyone.Rank())))
	}
	fmt.Println(check.Err(s.Group("mpi://nowhere")))
}

func main() {
	open, comms := map[string]*mpi.Session{}, map[string]*mpi.Comm{}
	for _, step := range os.Args[1:] {
		switch verb, name, _ := strings.Cut(step, ":"); verb {
		case "open":
			open[name] = check.Must(mpi.NewSession())
		case "use":
			comms[name] = use(open[name], name, 1)
		case "sets":
			sets(open[name])
		case "close":
			check.Must(0, errors.Join(open[name].Close(), open[name].Close()))
			fmt.Println(check.Err(open[name].ProcessSets()), comms[name].Barrier())
		case "run":
			mpi.Run(func(_ context.Context, world *mpi.Comm) error { return world.Barrier() })
		case "init":
			check.Must(0, check.Must(mpi.Init()).Barrier())
		case "finalize":
			check.Must(0, mpi.Finalize())
		case "many":
			var libraries sync.WaitGroup
			for i := range 4 {
				libraries.Add(1)
				go func() {
					defer libraries.Done()
					s := check.Must(mpi.NewSession())
					use(s, fmt.Sprint("library ", i), i)
					check.Must(0, s.Close())
				}()
			}
			libraries.Wait()
		case "again":
			fmt.Println(check.Err(mpi.NewSession()))
		}
	}
}
