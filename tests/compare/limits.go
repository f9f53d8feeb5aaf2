package main

import (
	"fmt"
	"slices"
)

var (
	bareRing  = baseline("memory", "SECONDS ring")
	cacheLine = baseline("memory", "SECONDS line")
	twoLines  = baseline("memory", "SECONDS lines")
	tcpBounce = baseline("tcp", "SECONDS pingpong 8")
	tcpStream = baseline("tcp", "SECONDS stream 1048576")
)

func memcpy(bytes int) timer { return baseline("memory", "SECONDS copy %d", bytes) }

// fraction is the row of a path that has a limit, and no target.
func fraction(name string, limit, path timer) row {
	return row{name, " of the limit", pair(limit, path, func(limit, path float64) float64 { return limit / path }), noTarget}
}

// channelLimitRows have the ranks free to move, or each bound to a core.
func channelLimitRows(binding string) []row {
	woken := func(name string) timer {
		return func(r *round) float64 { return r.best(r.bench(name, "-time=200ms"), name, "ns/op") } // idle for a second
	}
	micros := func(_, ns float64) float64 { return ns / 1e3 }
	return under(setting{flags: "--bind-to " + binding}, "Limits, bound to "+binding+": ",
		faster("channels, 8 pairs, against thread_test", reference(8), weft("ChannelStream", 4, 8), 1000),
		faster("channel, 1 pair, against the bare ring", bareRing, weft("ChannelStream", 4, 1), 0.7),
		fraction("channel, 256 ints in each message, against the bare ring", bareRing,
			func(r *round) float64 { return r.traffic("ChannelStream", 1<<10, 1) / 256 }),
		row{"channels, 1 to 1,000 pairs: the best rate against the worst", "×", func(r *round) sample {
			var times []float64
			for _, pairs := range []int{1, 8, 64, 1000} {
				times = append(times, r.traffic("ChannelStream", 4, pairs))
			}
			return sample{weft: slices.Max(times), figure: slices.Max(times) / slices.Min(times)}
		}, atMost(2)},
		slower("channel ping-pong, against the cache line", cacheLine, weft("ChannelPingPong", 8, 1), atMost(1.5)),
		slower("channel ping-pong, against a line for each way", twoLines, weft("ChannelPingPong", 8, 1), atMost(1.5)),
		fraction("channel, 1 MiB, against memcpy", memcpy(1<<20), weft("ChannelStream", 1<<20, 1)),
		row{"channel waking after an idle second, beside a bare futex", " µs", pair(baseline("memory", "1 wake"), woken("ChannelWake"), micros), atMost(100)},
		row{"channel waking while goroutines compute on every core", " µs", pair(func(*round) float64 { return 0 }, woken("ChannelBusyWake"), micros), noTarget},
	)
}

func mpiLimitRows() []row {
	return under(setting{}, "Limits: ",
		fraction("C's MPI_Send ping-pong, against the cache line", cacheLine, twoSidedBounce(8)),
		fraction("mpi.Send ping-pong, against the cache line", cacheLine, weft("SendPingPong", 8, 1)),
		fraction("C's MPI_Send, 1 MiB, against memcpy", memcpy(1<<20), blocking(1<<20)),
		fraction("mpi.Send, 1 MiB, against memcpy", memcpy(1<<20), weft("SendStream", 1<<20, 1)),
	)
}

func teamLimitRows() []row {
	return under(setting{}, "Teams, limits: ",
		fraction("barrier, against the cache line", cacheLine, weft("TeamBarrier", 8, 1)),
		fraction("1 MiB broadcast, against memcpy", memcpy(1<<20), weft("TeamBcast", 1<<20, 1)),
	)
}

// fabricLimitRows show the paths on one provider against a limit of latency and one of bandwidth.
func fabricLimitRows(provider string, latency, bandwidth timer) []row {
	return under(setting{}, fmt.Sprintf("libfabric, limits, %s: ", provider),
		fraction("ping-pong", latency, weft("FabricPingPong/"+provider, 8, 1)),
		fraction("Portals ping-pong", latency, baseline("portals", "SECONDS %s pingpong 8", provider)),
		fraction("1 MiB stream", bandwidth, weft("FabricStream/"+provider, 1<<20, 1)),
		fraction("1 MiB Portals puts", bandwidth, baseline("portals", "SECONDS %s stream 1048576", provider)),
	)
}
