package tests

import (
	"regexp"
	"runtime"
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
		"bench -format json":  "not table or benchstat",
		"bench -goroutines 0": "not a whole number from 1 to",
		"version 2":           "unexpected argument",

		"threadtest -1 1 1":                   `INTS is "-1", not a whole number from 0 to 17179869184`,
		"threadtest 1 99999999999999999999 1": "from 0 to 1000000000000",
		"threadtest 1 1 1e9":                  "from 1 to 250000",
		"threadtest 1 1,000 1":                "a comma could mark",
		"threadtest 1e10 1 1e5":               "share of this host's available memory",
		"threadtest -transport pigeon 1 1 1":  "not mpi, ofi or portals",
		"ring -max 2G":                        "from 0 to 1073741824",
		"ring -passes NaN":                    "from 1 to 1000000000",
		"bench -time -1s":                     "from 0s to 24h",
		"bench -sizes 4,1T":                   "from 4 to 68719476736",
		"bench -waiters 1e18":                 "from 1 to 250000",
		"bench -eager 1G":                     "from 0 to 1048576",
	} {
		run(t, 0, nil, append([]string{weft(t)}, strings.Fields(args)...)...).fails(t, want)
	}
}

func TestCommandRefusesWhatTheJobCannotHold(t *testing.T) {
	for args, want := range map[string]string{
		"threadtest -epoch 1 1 10k":                   "10000 epoch channels are over the limit of ",
		"bench -goroutines 1,10k -run Epoch -sizes 4": "10000 epoch channels are over the limit of ",
		"bench -sizes 4,64G -goroutines 1,1k":         "share of this host's available memory",
	} {
		run(t, 2, nil, append([]string{weft(t)}, strings.Fields(args)...)...).fails(t, want)
	}
	example(t, 1, "heat", "-size", "1e7").fails(t, "share of memory")
	example(t, 1, "hashtable", "-goroutines", "1e9").fails(t, "from 0 to 1000000")
	example(t, 1, "farm", "-below", "1e18").fails(t, "from 0 to 100000000000")
}

func TestCommandTakesWhatPeopleType(t *testing.T) {
	env := []string{
		"WEFT_PEER_TIMEOUT= 60\r", "WEFT_SHARED_MEMORY=False\r", "WEFT_WATCHDOG=Off", "WEFT_FINALIZE_TIMEOUT=2 min",
		"WEFT_OFI_PROVIDER= TCP\r", "WEFT_OFI_DOMAIN=LO\r", "WEFT_OFI_LIB=libfabric.so.1\r", "WEFT_PORTALS_DIR=" + t.TempDir() + "\r",
	}
	run(t, 2, env, weft(t), "ThreadTest", "1Ki", " 1e2", "2\r", "--Transport", "Portals\r").succeeds(t, "200 messages of 4096 bytes")
	run(t, 2, env, weft(t), "RING", "-MAX=64k", "-passes", " 1\r").succeeds(t, "on lo,", "\n     65536 ", success)
	run(t, 2, env, weft(t), "bench", "-time", "1 MS", "-sizes", "4, 1KiB", "-goroutines", "1", "-providers", " TCP\r",
		"-format", "Benchstat", "-run", "fabricpingpong").succeeds(t, "BenchmarkFabricPingPong/tcp/bytes=1024/")
	example(t, 2, "farm", "-Below", "1e4\r", "-deadline", "10").succeeds(t, "1229 primes below 10000")
}

func TestCommandNamesEveryBadSetting(t *testing.T) {
	env := []string{"WEFT_PEER_TIMEOUT=1,5", "WEFT_SHARED_MEMORY=maybe", "WEFT_WATCHDOG=soon", "WEFT_PORTALS_DIR=/nowhere", "weft_watchdog=1"}
	bad := []string{`WEFT_PEER_TIMEOUT is "1,5"`, `WEFT_SHARED_MEMORY is "maybe"`, `WEFT_WATCHDOG is "soon"`}
	run(t, 1, env, weft(t), "doctor").
		fails(t, append(bad, "the self-test has passed", "WEFT_PORTALS_DIR does not name a directory", "weft_watchdog is set")...)
	t.Run("at start-up", func(t *testing.T) { run(t, 2, env, weft(t), "threadtest", "1", "1", "1").fails(t, bad...) })
}

func TestCommandPrintsItsVersion(t *testing.T) {
	for _, name := range []string{"version", "--version", "Version\r"} {
		run(t, 0, nil, weft(t), name).succeeds(t, "weft ", runtime.Version(), "linux/"+runtime.GOARCH)
	}
}

func TestBenchPrintsEveryCaseInBothFormats(t *testing.T) {
	bench := func(flags string) result {
		return run(t, 2, nil, strings.Fields(weft(t)+" bench -time 2ms -sizes 4,65536 -goroutines 2 -waiters 50 "+flags)...)
	}
	table, lines := bench(""), bench("-format benchstat")
	table.succeeds(t, "latency", "messages/s", "MB/s", "ChannelPingPong", "RecvWaiters", "ChannelBusyWake",
		"SendBurst", "90th percentile", "HaloProgress", "hidden, computing")
	lines.succeeds(t, "BenchmarkChannelStream/bytes=4/goroutines=2 ")
	valid := regexp.MustCompile(`(?m)^Benchmark\S+ \d+ [\d.]+ ns/op( [\d.]+ \S+)*$`)
	check.Equal(t, "results", len(valid.FindAllString(lines.output, -1)), 9*2+4*2+2+4*2+2+3+6*2+2+2+2+2*2+1+1+9*2)
	bench("-providers tcp -run Fabric").succeeds(t, "FabricPingPong/tcp", "FabricStream/tcp", "FabricRequests/tcp", "bytes each")
	bench("-run Nothing").fails(t, "no benchmark matches")
}

func TestBenchHasEveryPatternOfThePlainBaseline(t *testing.T) {
	names := []string{"SendPingPong", "SendBurst", "Halo", "Barrier", "DoubleAllreduce", "FixedBcast", "Alltoall"}
	plain := buildC(t, "baseline/plain.c")
	inC := run(t, 2, nil, append([]string{plain, "0.001", "4096"}, names...)...)
	inGo := run(t, 2, nil, weft(t), "bench", "-time=1ms", "-sizes=4096", "-goroutines=1", "-format=benchstat", "-run=^("+strings.Join(names, "|")+")/")
	for _, name := range names {
		inC.succeeds(t, "Benchmark"+name+"/")
		inGo.succeeds(t, "Benchmark"+name+"/")
	}
	run(t, 2, nil, plain, "0.001", "8", "Nothing").fails(t)
}

func TestCommandRingChecksEverySize(t *testing.T) {
	run(t, 3, nil, weft(t), "ring", "-max", "5000000", "-passes", "1").succeeds(t, "3 ranks", "\n         0 ", "\n   5000000 ", "SUCCESS")
	run(t, 1, []string{"WEFT_OFI_PROVIDER=shm"}, weft(t), "ring", "-max", "0").succeeds(t, "shm on", "SUCCESS")
}
