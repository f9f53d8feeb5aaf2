// Command sweep finds the angle at which a ball flies farthest, for several amounts of air drag. Each pair of a drag
// and an angle is one task, and package pool spreads the tasks over all cores of the job.
//
//	mpirun -n 4 sweep -angles 8999 -drags 20
package main

import (
	"context"
	"flag"
	"fmt"
	"math"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/pool"
)

var (
	angles = flag.Int("angles", 89, "the number of angles, evenly spaced between 0 and 90 degrees")
	drags  = flag.Int("drags", 5, "the number of drag coefficients, from 0 in steps of 0.005 per metre")
)

const speed, gravity, step = 40.0, 9.81, 1e-4 // in metres and seconds

// throw is the input of one task. Its fields are exported so that they can travel between ranks.
type throw struct{ Drag, Degrees float64 }

func throws(yield func(throw) bool) {
	for d := range *drags {
		for a := range *angles {
			if !yield(throw{0.005 * float64(d), 90 * float64(a+1) / float64(*angles+1)}) {
				return
			}
		}
	}
}

// fly follows the ball until it lands, and returns how far it has come. Drag grows with the square of the speed.
func fly(_ context.Context, t throw) (float64, error) {
	sin, cos := math.Sincos(t.Degrees * math.Pi / 180)
	x, y, vx, vy := 0.0, 0.0, speed*cos, speed*sin
	for y >= 0 {
		slowing := t.Drag * math.Hypot(vx, vy)
		vx, vy = vx-slowing*vx*step, vy-(slowing*vy+gravity)*step
		x, y = x+vx*step, y+vy*step
	}
	// Without drag the distance has a closed form, which checks the integration.
	if exact := speed * speed * 2 * sin * cos / gravity; t.Drag == 0 && math.Abs(x-exact) > 2*speed*step {
		return x, fmt.Errorf("the ball flew %g m, and should have flown %g m", x, exact)
	}
	return x, nil
}

func main() {
	flag.Parse()
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		if flag.NArg() > 0 {
			return fmt.Errorf("unexpected argument %q", flag.Arg(0))
		}
		var best []pool.Result[throw, float64] // one for each drag, and only on rank 0
		for r, err := range pool.Map(ctx, world, throws, fly, pool.Progress(*drags**angles)) {
			switch {
			case err != nil:
				return err
			case r.Err != nil:
				return fmt.Errorf("%+v: %w", r.In, r.Err)
			case r.Index%*angles == 0: // The results come in order, so this is the first for its drag.
				best = append(best, r)
			case r.Out > best[len(best)-1].Out:
				best[len(best)-1] = r
			}
		}
		for _, r := range best {
			fmt.Printf("drag %.3f: %.1f m at %.4g degrees\n", r.In.Drag, r.Out, r.In.Degrees)
		}
		return nil
	}, mpi.ShareCores())
}
