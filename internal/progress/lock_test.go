package progress

import (
	"context"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
)

func TestLockExcludesEveryKindOfHold(t *testing.T) {
	var l Lock
	l.Init(nil)
	count := 0
	check.Go(t, 8, func(g int) error {
		for i := range 5000 {
			if (g+i)%3 != 0 && l.TryBrief() {
				count++
				l.ReleaseBrief()
				continue
			}
			if err := l.Acquire(t.Context()); err != nil {
				return err
			}
			count++
			l.Release()
		}
		return nil
	})()
	check.Equal(t, "count", count, 8*5000)
}

func TestWaiterThatGivesUpPassesTheLockOn(t *testing.T) {
	var l Lock
	l.Init(nil)
	check.OK(t, l.Acquire(t.Context()))
	ctx, cancel := context.WithCancel(t.Context())
	first := check.Blocks(t, func() error { return l.Acquire(ctx) })
	second := check.Blocks(t, func() error { return l.Acquire(t.Context()) })
	cancel()
	check.Is(t, first(), context.Canceled)
	l.Release()
	check.OK(t, second())
	check.Equal(t, "Try while held", l.Try(), false)
}

func TestBellWakesItsSleeper(t *testing.T) {
	var b Bell
	b.Arm()
	woken := check.Blocks(t, func() error {
		for b.armed.Load() == 1 {
			b.Sleep(time.Hour)
		}
		return nil
	})
	b.Ring()
	check.OK(t, woken())
}
