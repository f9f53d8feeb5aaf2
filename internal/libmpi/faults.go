package libmpi

import (
	"regexp"
	"strings"
)

// Fault is something that a library gets wrong, and that Weft works around. docs/faults.md says how, for each.
type Fault struct {
	libraries
	what    string
	present bool
}

// libraries is a set of libraries, by the names and versions with which the fault has been seen.
type libraries struct {
	names   string
	include func() bool
}

func named(names, pattern string) libraries {
	return libraries{names, func() bool { return regexp.MustCompile(pattern).MatchString(about.Name) }}
}

// Vendors give MPICH their own version numbers, so the version of the standard tells its age.
func oldMPICH() bool { return !about.openMPI && about.Major*10+about.Minor < 41 }

var (
	all      = libraries{"All", func() bool { return true }}
	openMPI  = libraries{"Open MPI 4.1, 5.0", IsOpenMPI}
	openMPI4 = libraries{"Open MPI 4.1", func() bool { return about.openMPI && strings.Contains(about.Name, " v4.") }}
	mpich    = libraries{"MPICH 4.0, 5.0", func() bool { return !about.openMPI }}
	mpich4   = libraries{"MPICH 4.0", oldMPICH}
	mvapich  = named("MVAPICH 4.1", `MVAPICH Version: 4\.1`)
	intel    = named("Intel MPI 2021", `^Intel`)
	mpich5   = libraries{"MPICH 5.0", func() bool { return !about.openMPI && !oldMPICH() }}
)

// seenIn is for a workaround that is always on, since it tries the library first or does no harm to the others.
func seenIn(names string) libraries { return libraries{names, all.include} }

// faults is the one table of the workarounds. A test holds the manual against it.
var faults []*Fault

func listed(in libraries, what string) *Fault {
	f := &Fault{libraries: in, what: what}
	faults = append(faults, f)
	return f
}

// The faults. Code asks [Has] about those whose workarounds cost something. The other workarounds are always on, and
// their comments name the fault.
var (
	Overruns                = listed(openMPI, "A long message overwrites what follows a receive buffer that is too short. A short one may be cut with no error.")
	HidesTruncation         = listed(intel, "A message that is received into an empty buffer is dropped with no error.")
	LosesAnySource          = listed(mpich5, "A receive from any source loses a message that has come from another host already.")
	ReusesContexts          = listed(all, "A message for a freed communicator arrives on the next one that is made.")
	WrongReductions         = listed(seenIn("MPICH 4.0; Open MPI 4.1, 5.0"), "MPICH compares unsigned integers as signed, and Open MPI saturates sums of 8 and 16 bits.")
	DropsNaN                = listed(all, "The minimum or maximum of a NaN and a number differs from rank to rank.")
	InPlaceReduceCrashes    = listed(mpich4, "A long `Reduce` in place crashes, unless the root is rank 0. So can a `ReduceScatterv` in place.")
	InPlaceScatterAborts    = listed(mvapich, "A `ReduceScatterv` in place can abort where a rank's block overlaps the place of its result.")
	SkipsEmptyCollectives   = listed(libraries{"Open MPI 4.1, 5.0; MPICH 5.0", func() bool { return !oldMPICH() }}, "A rank that passes no elements skips an `Ibcast` or `Ireduce`, and is out of step from then on.")
	WrongBroadcastRoot      = listed(mpich, "`MPI_Ibcast` on an inter-communicator delivers junk, unless the root is rank 0.")
	SegmentsByDatatype      = listed(named("Open MPI 5.0", `^Open MPI v[5-9]`), "`MPI_Bcast` across hosts can hang if the ranks describe the same elements by different datatypes.")
	EmptyReductionAborts    = listed(mvapich, "A reduction of no elements between groups aborts if its operation does not commute.")
	InPlaceSkipsEmpty       = listed(openMPI4, "A rank with no elements skips an `MPI_Ialltoallv` in place, and is out of step from then on.")
	GathersInCrumbs         = listed(intel, "`MPI_Iallgatherv` moves long blocks in pieces as short as the shortest, or an element at a time if one is empty.")
	BadIntercommSubsets     = listed(all, "`MPI_Comm_split` and `MPI_Comm_create` of an inter-communicator can give one that hangs, or has its ranks in the wrong order.")
	ReduceScatterTakesTags  = listed(openMPI, "An open `MPI_Ireduce_scatter` on an inter-communicator collides with making another communicator from it.")
	MixesUpNeighbors        = listed(seenIn("MPICH 4.0, 5.0; Open MPI 4.1"), "Some forms of the neighbour all-to-all mix up the blocks that come from one rank.")
	SwapsDegrees            = listed(seenIn("MPICH 4.0"), "`MPI_Neighbor_alltoallw` moves the wrong lengths on a rank that has more sources than destinations, or fewer.")
	ReadsPastTypes          = listed(seenIn("Open MPI 4.1"), "`MPI_Ialltoallw` on a grid or a graph reads a datatype for each neighbour, and crashes if those outnumber the ranks.")
	NoEmptySubgrid          = listed(mpich, "`MPI_Cart_sub` that keeps no dimension gives only rank 0 a communicator.")
	GraphHangs              = listed(mvapich, "`MPI_Dist_graph_create` hangs.")
	GraphSharesParent       = listed(openMPI, "Making a graph collides with open collectives, and in 5.0 a graph that is made from a grid crashes.")
	RefusesWindows          = listed(seenIn("Open MPI 4.1"), "Some builds refuse a window of one rank, or any window across hosts over TCP.")
	SharesBackingFiles      = listed(seenIn("Open MPI 4.1"), "Windows that disjoint groups make at once share a backing file.")
	ContextsCrashWindows    = listed(mpich, "Running out of its 2,000 contexts while making a window crashes.")
	MisplacesUnaligned      = listed(seenIn("MPICH 4.0"), "Accesses land too early in a window whose base is not aligned to 16 bytes.")
	SwapCrashes             = listed(named("Open MPI before 4.1.5", `^Open MPI v(4\.0\.|4\.1\.[0-4]\b)`), "An 8-byte compare-and-swap crashes on memory that the origin has mapped.")
	AttachKeepsLock         = listed(openMPI, "After `MPI_Win_attach` has refused one region too many, the window hangs.")
	HidesFailedWrites       = listed(all, "A write to a full disk counts as whole, or hangs.")
	JunkInHoles             = listed(mpich, "A collective write, or one through a view, that lengthens the file fills the gaps with junk.")
	OverstatesReads         = listed(all, "A collective or strided read past the end of a file counts as whole.")
	SievesReadsWrongly      = listed(openMPI4, "A collective read is wrong where one rank's range lies inside another's.")
	OpenHangs               = listed(all, "`MPI_File_open` hangs if only some ranks can open the file.")
	ShortNamesOnly          = listed(all, "A long file name overflows a buffer, or is refused. Open MPI 4.1 fails on a name of one letter too.")
	ColonMeansDriver        = listed(mpich, "What comes before a colon in a file's name is taken for a kind of file system.")
	FinalizeHangs           = listed(mpich4, "`MPI_Finalize` can hang over TCP.")
	EndsInExitHandler       = listed(seenIn("MPICH 5.0"), "Only an exit handler tells the launcher that the rank has finished, and Go runs none.")
	FreesFailedRequests     = listed(seenIn("Open MPI 5.0"), "When `MPI_Testsome` reports a failure, it may also free requests that it has not reported.")
	SendsToTheDead          = listed(seenIn("Open MPI 5.0"), "A short send to a dead rank, or on a revoked communicator, succeeds.")
	FinalizeHangsAfterDeath = listed(seenIn("Open MPI 5.0"), "`MPI_Finalize` can hang after a rank has died.")
	SharesPointers          = listed(seenIn("Open MPI 4.1"), "Files on one communicator whose names have the same last part get one shared pointer.")
	LocksSeemDeadlocked     = listed(seenIn("MPICH 4.0"), "The job ends if two threads of a rank hold file locks, which the kernel takes for a deadlock.")
	RestartsStaleData       = listed(libraries{"MPICH 4.0; MVAPICH 4.1; Intel MPI 2021", func() bool { return oldMPICH() || mvapich.include() || intel.include() }}, "A persistent `Gather`, `Scatter` or `Allgather` moves stale data, or leaves a block out.")
	MisreportsParts         = listed(named("Open MPI 5.0", `^Open MPI v5\.`), "`MPI_Parrived` is true too early, or never, if the two sides have different numbers of parts. A send that is started again can complete before its parts are ready.")
	ReducesOnHostOnly       = listed(openMPI, "By its manual, only some blocking reductions take a GPU's memory.")
	PreallocatesWrongly     = listed(seenIn("Open MPI 4.1, 5.0"), "`MPI_File_preallocate` damages the file, and refuses one that is open only for writing.")
	MixesAtomicAccesses     = listed(seenIn("Open MPI 5.0"), "Collective accesses in atomic mode mix.")
	SeeksPastView           = listed(seenIn("Open MPI 4.1"), "Seeking the shared pointer from the end ignores the view's displacement.")
	NeedsOneName            = listed(seenIn("Open MPI 4.1"), "`MPI_File_open` hangs across hosts if the ranks reach the file by different paths.")
	IdupCollides            = listed(openMPI, "`MPI_Comm_idup` collides with the non-blocking collectives that follow it on the same communicator.")
	GroupTakesTag           = listed(openMPI, "`MPI_Comm_create_group` sends messages with the program's tag, which a receive of any tag can take.")
	FromGroupHangs          = listed(openMPI, "Communicators that several threads make at once with `MPI_Comm_create_from_group` can hang.")
	SpawnAwaitsTheDead      = listed(all, "`MPI_Comm_spawn` waits for ever for a child that has ended before `MPI_Init`, and a missing program ends or hangs the job.")
	SpawnMangles            = listed(mpich5, "The launcher fails on a spawned program's argument that is empty or long, and drops backslashes.")
	ConnectLeavesMessages   = listed(mpich5, "An `MPI_Comm_connect` that runs out of time leaves messages, which the next one to that port takes for its own.")
	HidesDeaths             = listed(seenIn("Open MPI 5.0"), "After a death or a revocation, a blocking `Allgatherv` can succeed with wrong data, and others fail with no class.")
)

func findFaults() {
	for _, f := range faults {
		f.present = f.include()
	}
}

// Has reports whether the library that was loaded needs a workaround.
func Has(f *Fault) bool { return f.present }
