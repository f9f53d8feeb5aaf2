package collective

import (
	"math/rand/v2"
	"testing"

	"github.com/weft-hpc/weft/internal/check"
)

func TestGenerationsCountEachIDAndKeepRunsInOneEntry(t *testing.T) {
	g, model, rng := generations{}, map[teamName]uint64{}, rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		name := teamName{rng.Int64N(40) - 20, rng.Uint64N(2)}
		check.Equal(t, "the generation", g.next(name), model[name])
		model[name]++
	}
	for id := range int64(2000) {
		g.next(teamName{id % 1000, 7})
	}
	check.Equal(t, "the entries for ids in a run", len(g[7]), 1)
}
