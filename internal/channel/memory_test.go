package channel_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/weft-hpc/weft/internal/channel"
	"github.com/weft-hpc/weft/internal/check"
)

// shared returns the bytes that are committed in the one segment that this process has open, if any. It fails the test
// if that has a name, which a kill would leave behind.
func shared(t *testing.T) int {
	for _, fd := range check.Must(filepath.Glob("/proc/self/fd/*")) {
		var st syscall.Stat_t
		if name, _ := os.Readlink(fd); strings.HasPrefix(name, "/dev/shm/") && syscall.Stat(fd, &st) == nil {
			check.Equal(t, "the segment's names", int(st.Nlink), 0)
			return int(st.Blocks) * 512
		}
	}
	return 0
}

func atMost(t *testing.T, what string, got, limit int) {
	t.Helper()
	if t.Logf("%s: %d KiB", what, got>>10); got > limit {
		t.Errorf("%s: %d KiB, want at most %d", what, got>>10, limit>>10)
	}
}

func TestChannelsBetweenAllPairsAreSmall(t *testing.T) {
	for _, c := range []struct{ ranks, each, messages int }{{128, 1, 1}, {32, 3, 50}} {
		t.Run("", func(t *testing.T) {
			j, msg := start(t, make([]int, c.ranks)...), make([]byte, 8)
			for from := range c.ranks {
				for i := range c.ranks * c.each {
					s, r := j.sender(from, i/c.each, i%c.each), j.receiver(from, i/c.each, i%c.each)
					for range c.messages {
						check.OK(t, s.Send(t.Context(), msg))
						_, _, err := r.Recv(t.Context(), msg[:0])
						check.OK(t, err)
					}
				}
			}
			if used := shared(t); used < c.ranks*(c.ranks-1)*c.each<<8 {
				t.Errorf("only %d bytes were found", used)
			}
			atMost(t, "shared memory", shared(t), 32e6)
			if c.messages == 1 {
				atMost(t, "with the heap", shared(t)+check.Heap(), 64<<20)
			}
		})
	}
}

func TestClosedChannelsKeepOnlyTheirData(t *testing.T) {
	everyRoute(t, func(t *testing.T, j *job) {
		const n = 10000
		before := check.Heap()
		for range n {
			j.once(1, 1, "12345678")
		}
		j.once(1, 2, "last")
		j.drain(j.receiver(1, 0, 2))
		eventually(t, "the blocks are back", func() bool { return shared(t) < 1<<20 })
		atMost(t, "heap, while unread", check.Heap()-before, n<<10)
		check.Equal(t, "messages", len(j.drain(check.Must(j.ranks[0].NewInbox(bytesLayout, 1, n)))), n)
	})
}

func TestNothingLeaksForEachID(t *testing.T) {
	everyRoute(t, func(t *testing.T, j *job) {
		before := 0
		for id := range 15000 {
			if id == 3000 {
				before = check.Heap()
			}
			switch j.once(1, id, "x"); id % 3 {
			case 0:
				j.drain(j.receiver(1, 0, id))
			case 1:
				j.drain(check.Must(j.ranks[0].NewInbox(bytesLayout, id, 1)))
			default:
				j.receiver(1, 0, id).Close()
			}
		}
		eventually(t, "the heap has grown by under 16 bytes for each", func() bool { return check.Heap()-before < 12000*16 })
	})
}

func TestClosedChannelsGiveSharedMemoryBack(t *testing.T) {
	j, buffer := start(t, 0, 0), 1<<20
	var closers []func()
	for id := range 16 {
		s, r := check.Must(j.ranks[1].NewSender(bytesLayout, 0, id, channel.Limits{Buffer: &buffer})), j.receiver(1, 0, id)
		check.OK(t, s.Send(t.Context(), make([]byte, 500<<10)))
		if id%2 == 0 {
			closers = append(closers, func() { check.OK(t, s.CloseWithError(errors.New(strings.Repeat("x", 20000)))) }, r.Close)
		} else {
			closers = append(closers, func() { check.Must(j.next(r)) }, r.Close, s.Close)
		}
	}
	if used := shared(t); used < 16<<20 {
		t.Fatalf("only %d bytes were in use", used)
	}
	for _, f := range closers {
		f()
	}
	eventually(t, "the memory is back", func() bool { return shared(t) < 64<<10 })
}
