package tests

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/weft-hpc/weft/internal/check"
)

const success = "\n--- SUCCESS ---\n"

func TestThreadtest(t *testing.T) {
	for _, c := range []struct {
		ranks      int
		args, want string
	}{
		{2, "1 2000 8", "16000 messages of 4 bytes"},
		{2, "0 10 1", "10 messages of 0 bytes"},
		{2, "300001 20 3", "60 messages of 1200004 bytes"},
		{8, "7 20000 4", "320000 messages of 28 bytes"},
		{2, "-epoch 1 2000 8", "16000 messages of 4 bytes"},
		{6, "-epoch 1001 20 2", "120 messages of 4004 bytes"},
	} {
		t.Run(c.args, func(t *testing.T) {
			run(t, c.ranks, nil, slices.Concat([]string{weft(t), "threadtest"}, strings.Fields(c.args))...).succeeds(t, success, c.want)
		})
	}
}

func TestThreadtestNoticesWrongMessages(t *testing.T) {
	beside := func(sender, receiver string) result {
		return run(t, 1, nil, strings.Fields(weft(t)+" threadtest "+sender+" : -n 1 "+weft(t)+" threadtest "+receiver)...)
	}
	beside("1 5 1", "1 6 1").fails(t, "rank 1", "expected 6 messages but got 5")
	beside("2 5 1", "1 5 1").fails(t, "rank 1", "expected 1 ints but got 2")
	beside("1 5 2", "1 5 1").fails(t, "rank 1", "expected 1000 but got 2000")
}

func TestThreadtestTalksToC(t *testing.T) {
	c, goRank := buildC(t, "baseline/epoch.c")+" 3 500 4", weft(t)+" threadtest -epoch 3 500 4"
	run(t, 1, nil, strings.Fields(c+" : -n 1 "+goRank)...).succeeds(t, success)
	run(t, 1, nil, strings.Fields(goRank+" : -n 1 "+c)...).succeeds(t, success)
}

func TestCommandExplainsMisuse(t *testing.T) {
	for args, want := range map[string]string{
		"":                    "usage:",
		"threadtests":         `unknown command "threadtests"`,
		"threadtest 1 2":      "need 3 arguments",
		"threadtest 1 x 1":    `ITERS is "x"`,
		"threadtest 1 1 0":    `THREADS is "0"`,
		"threadtest 1 1 1":    "even number of ranks",
		"bench":               "needs 2 ranks",
		"bench -sizes 6":      "multiple of 4",
		"bench -format json":  "unknown format",
		"bench -goroutines 0": "not a positive number",
	} {
		run(t, 0, nil, append([]string{weft(t)}, strings.Fields(args)...)...).fails(t, want)
	}
}

func TestBenchPrintsEveryCaseInBothFormats(t *testing.T) {
	bench := func(flags string) result {
		return run(t, 2, nil, strings.Fields(weft(t)+" bench -time 2ms -sizes 4,65536 -goroutines 2 -waiters 50 "+flags)...)
	}
	table, lines := bench(""), bench("-format benchstat")
	table.succeeds(t, "latency", "messages/s", "MB/s", "ChannelPingPong", "RecvWaiters", "ChannelBusyWake")
	lines.succeeds(t, "BenchmarkChannelStream/bytes=4/goroutines=2 ")
	valid := regexp.MustCompile(`(?m)^Benchmark\S+ \d+ [\d.]+ ns/op( [\d.]+ \S+)*$`)
	check.Equal(t, "results", len(valid.FindAllString(lines.output, -1)), 7*2+2+6*2+2+2+2+1)
	bench("-providers tcp -run Fabric").succeeds(t, "FabricPingPong/tcp", "FabricStream/tcp", "FabricRequests/tcp", "bytes each")
	bench("-run Nothing").fails(t, "no benchmark matches")
}

func TestCommandRingChecksEverySize(t *testing.T) {
	run(t, 3, nil, weft(t), "ring", "-max", "5000000", "-passes", "1").succeeds(t, "3 ranks", "\n         0 ", "\n   5000000 ", "SUCCESS")
	run(t, 1, []string{"WEFT_OFI_PROVIDER=shm"}, weft(t), "ring", "-max", "0").succeeds(t, "shm on", "SUCCESS")
}
