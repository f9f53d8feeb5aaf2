package main

import (
	"fmt"
	"path/filepath"
	"slices"
)

// sample is one round's result for a row: the two times in nanoseconds, and the figure that is judged.
type sample struct {
	c, weft, figure float64
	formula         func(c, weft float64) float64 // of the figure, if it follows from the times
}

type row struct {
	name, unit string
	measure    func(*round) sample
	judge      func(median, c float64) string
}

func verdict(met bool, format string, bound float64) string {
	if met {
		return fmt.Sprintf(format+"\tmet", bound)
	}
	return fmt.Sprintf(format+"\tMISSED", bound)
}

func atLeast(bound float64) func(float64, float64) string {
	return func(median, _ float64) string { return verdict(median >= bound, "%g or more", bound) }
}

func atMost(bound float64) func(float64, float64) string {
	return func(median, _ float64) string { return verdict(median <= bound, "at most %g", bound) }
}

func noTarget(float64, float64) string { return "none\t" }

type timer func(*round) float64

func weft(name string, bytes, goroutines int) timer {
	return func(r *round) float64 { return r.traffic(name, bytes, goroutines) }
}

func baseline(program, format string, args ...any) timer {
	return func(r *round) float64 { return r.c(program, format, args...) }
}

func reference(threads int) timer    { return baseline("epoch", "-time SECONDS 1 %d", threads) }
func twoSided(threads int) timer     { return baseline("stream", "SECONDS 4 %d", threads) }
func blocking(bytes int) timer       { return baseline("stream", "SECONDS %d 1 blocking", bytes) }
func twoSidedBounce(bytes int) timer { return baseline("pingpong", "SECONDS %d", bytes) }

func pair(c, weft timer, figure func(c, weft float64) float64) func(*round) sample {
	return func(r *round) sample {
		s := sample{c: c(r), weft: weft(r), formula: figure}
		s.figure = figure(s.c, s.weft)
		return s
	}
}

func faster(name string, c, weft timer, target float64) row {
	return row{name, "× the rate", pair(c, weft, func(c, weft float64) float64 { return c / weft }), atLeast(target)}
}

func slower(name string, c, weft timer, judge func(float64, float64) string) row {
	return row{name, "× the time", pair(c, weft, func(c, weft float64) float64 { return weft / c }), judge}
}

// withAllocations appends a row for the most that Weft allocates in a round of any of the rows, or of the other cases.
func withAllocations(name string, rows []row, others ...timer) []row {
	return append(slices.Clone(rows), row{name, "", func(r *round) sample {
		r.allocs = 0
		for _, row := range rows {
			row.measure(r)
		}
		for _, other := range others {
			other(r)
		}
		return sample{figure: r.allocs}
	}, atMost(0)})
}

func crowdRows(label, name string) []row {
	figure := func(unit string) func(*round) sample {
		return func(r *round) sample { return sample{figure: r.crowd(name, 20000, unit)} }
	}
	return []row{
		{"20,000 waiting " + label + ": new threads", "", figure("threads"), atMost(16)},
		{"20,000 waiting " + label + ": idle", "% of a core", figure("idle-cpu-%"), atMost(5)},
		{"20,000 waiting " + label + ": served, against 2,000", "× the time", func(r *round) sample {
			many := r.crowd(name, 20000, "ns/op")
			return sample{weft: many, figure: many / r.crowd(name, 2000, "ns/op")}
		}, atMost(15)},
	}
}

func excess(name string, c, weft timer, judge func(float64, float64) string) row {
	return row{name, " ns more", pair(c, weft, func(c, weft float64) float64 { return weft - c }), judge}
}

func collectiveRows() (rows []row) {
	for _, name := range []string{"Barrier", "Bcast", "Allreduce", "Allgather", "Alltoall"} {
		c := func(bytes int) timer { return baseline("collective", "SECONDS %s %d", name, bytes) }
		rows = append(rows, excess("Collectives: "+name+", 8 B, against C's collective", c(8), weft(name, 8, 1), atMost(200)))
		if name != "Barrier" {
			rows = append(rows,
				slower("Collectives: "+name+", 64 KiB, against C's collective", c(64<<10), weft(name, 64<<10, 1), atMost(1.03)),
				slower("Collectives: "+name+", 1 MiB, against C's collective", c(1<<20), weft(name, 1<<20, 1), atMost(1.03)))
		}
	}
	return append(rows, overlapRow("Collectives: Iallreduce, 64 MiB, hidden behind a sleep", "hidden-%", atLeast(80)),
		overlapRow("While computing: Iallreduce, 64 MiB, hidden", "hidden-computing-%", noTarget))
}

func fabricRows() []row {
	c := func(provider, kind string, bytes int) timer {
		return baseline("fabric", "SECONDS %s %s %d", provider, kind, bytes)
	}
	// C's stream takes the best of several numbers of messages in flight, and this the better of one and four.
	bandwidth := func(provider string) row {
		return faster("libfabric: 1 MiB stream, "+provider+", against bare libfabric", c(provider, "stream", 1<<20), func(r *round) float64 {
			several := r.bench("FabricRequests/"+provider, "-sizes=1048576", "-goroutines=1")
			return min(r.traffic("FabricStream/"+provider, 1<<20, 1), r.best(several, "Requests", "ns/op"))
		}, 0.95)
	}
	rows := []row{
		slower("libfabric: 8 B ping-pong, tcp, against bare libfabric", c("tcp", "pingpong", 8), weft("FabricPingPong/tcp", 8, 1), atMost(1.15)),
		excess("libfabric: 8 B ping-pong, shm, against bare libfabric", c("shm", "pingpong", 8), weft("FabricPingPong/shm", 8, 1), atMost(250)),
		bandwidth("tcp"),
		bandwidth("shm"),
		faster("libfabric: 8 B stream, tcp, 8 goroutines, against bare libfabric", c("tcp", "stream", 8), weft("FabricStream/tcp", 8, 8), 5),
	}
	return append(withAllocations("libfabric: allocations for each message", rows),
		row{"libfabric: memory for each of 10,000 idle peers, tcp", " bytes", func(r *round) sample {
			return sample{figure: r.best(r.bench("FabricIdlePeers"), "Idle", "B/peer")}
		}, atMost(4095)})
}

func ringRows() (rows []row) {
	for _, provider := range []string{"tcp", "shm"} {
		for _, mebibytes := range []int{1, 16} {
			// C takes the best of several numbers of messages in flight, and this the better of one and four.
			best := func(r *round) float64 {
				return min(r.traffic("FabricRingDepth1/"+provider, mebibytes<<20, 1), r.traffic("FabricRing/"+provider, mebibytes<<20, 1))
			}
			rows = append(rows, faster(fmt.Sprintf("Ring: %d MiB, %s, against bare libfabric", mebibytes, provider),
				baseline("fabric", "SECONDS %s ring %d", provider, mebibytes<<20), best, 0.95))
		}
	}
	return rows
}

func portalsRows() (rows []row) {
	for _, provider := range []string{"tcp", "shm"} {
		c := func(program, kind string, bytes int) timer {
			return baseline(program, "SECONDS %s %s %d", provider, kind, bytes)
		}
		rows = append(rows,
			slower("Portals: 8 B put, "+provider+", against the packet path", c("port", "pingpong", 8), c("portals", "pingpong", 8), atMost(1.25)),
			faster("Portals: 1 MiB puts, "+provider+", against the packet path", c("port", "stream", 1<<20), c("portals", "stream", 1<<20), 0.9))
	}
	return rows
}

// hostRows are measured across two hosts. There, only MPICH gives C a window.
func hostRows(transport string, mpich bool) []row {
	rows := []row{
		faster("channels, 8 pairs, against the best two-sided C", twoSided(8), weft("ChannelStream", 4, 8), 10),
		slower("channel ping-pong, 8 B, against C's ping-pong", twoSidedBounce(8), weft("ChannelPingPong", 8, 1), atMost(1.2)),
		fraction("channel ping-pong, against bare TCP", tcpBounce, weft("ChannelPingPong", 8, 1)),
		faster("channels, 1 MiB, against MPI_Send", blocking(1<<20), weft("ChannelStream", 1<<20, 1), 0.9),
		fraction("channels, 1 MiB, against bare TCP", tcpStream, weft("ChannelStream", 1<<20, 1)),
	}
	if mpich {
		rows = append(rows,
			faster("channels, 8 pairs, against thread_test", reference(8), weft("ChannelStream", 4, 8), 100),
			faster("10,000 puts and a fence, against MPI's window", baseline("fence", "SECONDS put 8"), weft("SoftwarePutFence", 8, 1), 5),
			faster("10,000 gets and a fence, against MPI's window", baseline("fence", "SECONDS get 8"), weft("SoftwareGetFence", 8, 1), 5))
	}
	return under(setting{transport: transport}, "Two hosts, over "+transport+": ", rows...)
}

// under returns rows that run with a setting, and have a prefix to their names.
func under(s setting, prefix string, rows ...row) []row {
	for i, row := range rows {
		rows[i].name = prefix + row.name
		rows[i].measure = func(r *round) sample {
			defer func() { r.setting = setting{} }()
			r.setting = s
			return row.measure(r)
		}
	}
	return rows
}

func teamRows(mpich bool) []row {
	against := func(what, c, name string, bytes int, target float64) row {
		return faster(what+", against C's collective", baseline("collective", "SECONDS %s %d", c, bytes), weft(name, bytes, 1), target)
	}
	short := func(s setting, prefix string, target float64) []row {
		return under(s, prefix, against("barrier", "Barrier", "TeamBarrier", 8, target),
			against("8 B all-reduce", "FloatAllreduce", "TeamAllreduce", 8, target))
	}
	rows := append(short(setting{}, "Teams, 2 ranks: ", 1), under(setting{}, "Teams, 2 ranks: ",
		against("1 MiB all-reduce", "FloatAllreduce", "TeamAllreduce", 1<<20, 1), against("1 MiB broadcast", "Bcast", "TeamBcast", 1<<20, 1))...)
	for _, ranks := range []int{4, 8} {
		prefix := fmt.Sprintf("Teams, %d ranks", ranks)
		if mpich {
			rows = append(rows, short(setting{ranks: ranks}, prefix+": ", 10)...)
		} else {
			rows = append(rows, short(setting{ranks: ranks}, prefix+": ", 1)...)
			rows = append(rows, short(setting{ranks: ranks, flags: "--mca mpi_yield_when_idle 1"}, prefix+", C yielding: ", 1)...)
		}
	}
	return withAllocations("Teams: allocations for each call", rows)
}

// rows are in an order that keeps each run close to the one that it is compared with.
func rows(mpich bool) []row {
	long := func(name string, bytes int) row {
		return slower("Send/Recv ping-pong, "+name+", against C's ping-pong", twoSidedBounce(bytes), weft("SendPingPong", bytes, 1), atMost(1.03))
	}
	all := []row{
		slower("-epoch, 8 pairs, against thread_test", reference(8), weft("EpochStream", 4, 8), atMost(1.25)),
		faster("Channels, 8 pairs, against thread_test", reference(8), weft("ChannelStream", 4, 8), 250),
		faster("Channels, 8 pairs, against the best two-sided C", twoSided(8), weft("ChannelStream", 4, 8), 3),
		slower("-epoch, 1 pair, against thread_test", reference(1), weft("EpochStream", 4, 1), atMost(1.25)),
		faster("Channels with Depth(1), 1 pair, against thread_test", reference(1), weft("ChannelDepth1", 4, 1), 3),
		faster("Channels, 1 pair, against thread_test", reference(1), weft("ChannelStream", 4, 1), 90),
		faster("Channels, 1 pair, against the best two-sided C", twoSided(1), weft("ChannelStream", 4, 1), 7),
		faster("Channels, 1 MiB, against MPI_Send", blocking(1<<20), weft("ChannelStream", 1<<20, 1), 1),
		faster("Channels, 1 MiB filled and summed in place, against Send and Recv",
			weft("ChannelSum", 1<<20, 1), weft("ChannelSumInPlace", 1<<20, 1), 1.5),
		excess("Send/Recv ping-pong, 8 B, against C's ping-pong", twoSidedBounce(8), weft("SendPingPong", 8, 1), atMost(100)),
		long("64 KiB", 64<<10),
		long("1 MiB", 1<<20),
	}
	all = withAllocations("Allocations for each message, in the above and Put", all, weft("PutFlush", 4, 1))
	all = slices.Concat(all, plainRows("Plain MPI: ", "off", 0.6, 0.85), plainRows("C with threads: ", "", 0, 0),
		plainRows("Direct: ", "on", 0.95, 1.3), crowdedDirectRows(mpich), valueRows(mpich), meshnetRows("none"), meshnetRows("core"),
		checkRows("Check mode: ", "off"), checkRows("Check mode, direct: ", "on"),
		ucxRows(), mpiLimitRows(), channelLimitRows("none"), channelLimitRows("core"), collectiveRows(),
		persistentRows("Persistent: ", "off"), persistentRows("Persistent, direct: ", "on"),
		computingRows("none"), computingRows("core"),
		teamRows(mpich), teamLimitRows(), fabricRows(), fabricLimitRows("tcp", tcpBounce, tcpStream),
		fabricLimitRows("shm", cacheLine, memcpy(1<<20)), portalsRows(), hostRows("mpi", mpich), hostRows("ofi", mpich),
		irregularRows(mpich), ringRows(),
		crowdRows("in Recv", "RecvWaiters"), crowdRows("on channels", "ChannelWaiters"))
	return append(all, slower("Start-up and shut-down of a job of 8 pairs",
		func(r *round) float64 { return r.wall(filepath.Join(r.baselines, "epoch"), "1", "0", "8") },
		func(r *round) float64 { return r.wall(r.weft, "threadtest", "1", "0", "8") },
		noTarget))
}
