package channel_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/internal/fault"
)

func TestKthSenderPairsWithKthReceiver(t *testing.T) {
	everyRoute(t, func(t *testing.T, j *job) {
		for from := range 2 { // rank 0 sends to itself
			for step := range 30 {
				text := fmt.Sprint(step)
				switch step % 5 {
				case 0: // the receiver gives up before its sender has opened
					j.receiver(from, 0, 1).Close()
					s := j.sender(from, 0, 1)
					eventually(t, "the sender is refused", func() bool { return errors.Is(check.Err(s.TrySend([]byte(text))), fault.ErrPeerClosed) })
					s.Close()
				case 1:
					check.Must(j.ranks[0].NewInbox(bytesLayout, 1, 1)).Close()
					s := j.sender(from, 0, 1)
					_ = s.Send(t.Context(), []byte(text)) // it may have been refused already
					s.Close()
				case 2:
					j.once(from, 1, text)
					j.receiver(from, 0, 1).Close()
				case 3:
					r := j.receiver(from, 0, 1)
					j.once(from, 1, text)
					check.Equal(t, "messages", j.drain(r), []string{fmt.Sprint(from, ":", step)})
				default:
					j.once(from, 1, text)
					check.Equal(t, "messages", j.drain(j.receiver(from, 0, 1)), []string{fmt.Sprint(from, ":", step)})
				}
			}
		}
	})
}

func TestInboxFromReportsARankThatLeftWithoutOpening(t *testing.T) {
	for _, early := range []bool{true, false} {
		everyRoute(t, func(t *testing.T, j *job) {
			if early {
				check.OK(t, j.ranks[1].Close())
			}
			in := check.Must(j.ranks[0].NewInboxFrom(bytesLayout, 1, []int{1, 2}))
			check.OK(t, j.ranks[1].Close())
			msg, err := j.next(in)
			check.Is(t, err, fault.ErrPeerClosed, "without having opened")
			j.once(2, 1, "late")
			check.Equal(t, "messages", append([]string{msg}, j.drain(in)...), []string{"1:", "2:late"})
		})
	}
}

func TestInboxFromLeavesOtherRanksToOtherReceivers(t *testing.T) {
	everyRoute(t, func(t *testing.T, j *job) {
		j.once(2, 1, "other")
		j.once(1, 1, "first")
		j.once(1, 1, "second")
		in := check.Must(j.ranks[0].NewInboxFrom(bytesLayout, 1, []int{1}))
		check.Is(t, check.Err(j.ranks[0].NewReceiver(bytesLayout, 1, 1)), fault.ErrInUse)
		check.Is(t, check.Err(j.ranks[0].NewInbox(bytesLayout, 1, 1)), fault.ErrInUse)
		check.Equal(t, "a receiver beside it", j.drain(j.receiver(2, 0, 1)), []string{"2:other"})
		check.Equal(t, "the inbox", j.drain(in), []string{"1:first"})
		check.Equal(t, "the next receiver", j.drain(j.receiver(1, 0, 1)), []string{"1:second"})
		check.Equal(t, "an inbox of no ranks", j.drain(check.Must(j.ranks[0].NewInboxFrom(bytesLayout, 1, nil))), nil)
		for _, ranks := range [][]int{{1, 1}, {3}, {-1}} {
			check.Is(t, check.Err(j.ranks[0].NewInboxFrom(bytesLayout, 1, ranks)), fault.ErrInvalid, fmt.Sprint(ranks[0]))
		}
	})
}

func TestInboxesReportALostRankThatNeverOpened(t *testing.T) {
	t.Setenv("WEFT_PEER_TIMEOUT", "1s")
	j := start(t, 0, 1, 0)
	j.network.Silence(1, true)
	named, open := check.Must(j.ranks[0].NewInboxFrom(bytesLayout, 1, []int{1})), check.Must(j.ranks[0].NewInbox(bytesLayout, 2, 1))
	check.Is(t, check.Err(j.next(named)), fault.ErrPeerLost)
	check.Equal(t, "the rest", j.drain(named), nil)
	check.Is(t, check.Err(j.next(open)), fault.ErrPeerLost, "have not opened")
	j.once(2, 2, "the one it was for")
	check.Equal(t, "the rest", j.drain(open), []string{"2:the one it was for"})
}

func TestInboxReadsEachRanksChannelsInOrder(t *testing.T) {
	everyRoute(t, func(t *testing.T, j *job) {
		var want []string
		for i := range 3000 {
			j.once(i%3, 1, fmt.Sprint(i))
			want = append(want, fmt.Sprint(i%3, ":", i))
		}
		got := j.drain(check.Must(j.ranks[0].NewInbox(bytesLayout, 1, len(want))))
		byRank := func(a, b string) int { return int(a[0]) - int(b[0]) }
		slices.SortStableFunc(got, byRank)
		slices.SortStableFunc(want, byRank)
		check.Equal(t, "messages", got, want)
	})
}

func TestClosedInboxRefusesTheRestOfOneRanksSenders(t *testing.T) {
	everyRoute(t, func(t *testing.T, j *job) {
		in := check.Must(j.ranks[0].NewInbox(bytesLayout, 1, 5))
		j.once(1, 1, "heard")
		check.Must(j.next(in))
		in.Close()
		for range 4 {
			s := j.sender(1, 0, 1)
			check.Is(t, s.Send(t.Context(), make([]byte, 4<<20)), fault.ErrPeerClosed)
			s.Close()
		}
		j.once(1, 1, "next")
		check.Equal(t, "the next receiver", j.drain(j.receiver(1, 0, 1)), []string{"1:next"})
	})
}

func TestInboxOfNoRanksMayOutliveItsMesh(t *testing.T) {
	j := start(t, 0, 0)
	in := check.Must(j.ranks[0].NewInboxFrom(bytesLayout, 1, nil))
	check.OK(t, j.ranks[0].Close())
	in.Close()
	check.Is(t, check.Err(j.next(in)), fault.ErrClosed)
}
