package copier

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestEveryWayCopiesAnyPieceAndNothingElse(t *testing.T) {
	const most = 3 * least
	source := rand.NewChaCha8([32]byte{1})
	random := rand.New(source)
	src, got, want := make([]byte, most+line), make([]byte, most+2*line), make([]byte, most+2*line)
	var c Copier
	for i := range 2 * maxCycle {
		if c.pieces >= 2*trials { // whatever the trials have found
			c.best[i%2], c.best[1-i%2] = 1, 2*margin
		}
		_, _ = source.Read(src) // cannot fail
		from, to, n := random.IntN(line), random.IntN(line), random.IntN(most)
		copy(want[to:], src[from:][:n])
		if copied := c.Copy(got[to:], src[from:][:n]); copied != n || !bytes.Equal(got, want) {
			t.Fatalf("piece %d: copied %d of %d bytes from %d to %d: %s", i, copied, n, from, to, cmp.Diff(want, got))
		}
	}
}
