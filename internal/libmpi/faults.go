package libmpi

import (
	"regexp"
	"strings"
)

// Fault is something that a library gets wrong, and that Weft works around. docs/faults.md says how, for each.
type Fault int

// The faults. The table below says what each is, and which libraries have it.
const (
	Overruns Fault = iota
	HidesTruncation
	LosesAnySource
	ReusesContexts
	WrongReductions
	DropsNaN
	InPlaceReduceCrashes
	InPlaceScatterAborts
	SkipsEmptyCollectives
	WrongBroadcastRoot
	SegmentsByDatatype
	EmptyReductionAborts
	InPlaceSkipsEmpty
	GathersInCrumbs
	BadIntercommSubsets
	ReduceScatterTakesTags
	MixesUpNeighbors
	SwapsDegrees
	ReadsPastTypes
	NoEmptySubgrid
	GraphHangs
	GraphSharesParent
	RefusesWindows
	SharesBackingFiles
	ContextsCrashWindows
	MisplacesUnaligned
	SwapCrashes
	AttachKeepsLock
	HidesFailedWrites
	JunkInHoles
	OverstatesReads
	SievesReadsWrongly
	OpenHangs
	ShortNamesOnly
	ColonMeansDriver
	FinalizeHangs
	EndsInExitHandler
	FreesFailedRequests
	SendsToTheDead
	FinalizeHangsAfterDeath
	SharesPointers
	LocksSeemDeadlocked
	RestartsStaleData
	MisreportsParts
	ReducesOnHostOnly
	PreallocatesWrongly
	MixesAtomicAccesses
	SeeksPastView
	NeedsOneName
	IdupCollides
	FromGroupHangs
	SpawnAwaitsTheDead
	SpawnMangles
	ConnectLeavesMessages
	HidesDeaths
	faultCount
)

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
var faults = [faultCount]struct {
	libraries
	what string
}{
	Overruns:                {openMPI, "A long message overwrites what follows a receive buffer that is too short. A short one may be cut with no error."},
	HidesTruncation:         {intel, "A message that is received into an empty buffer is dropped with no error."},
	LosesAnySource:          {mpich5, "A receive from any source loses a message that has come from another host already."},
	ReusesContexts:          {all, "A message for a freed communicator arrives on the next one that is made."},
	WrongReductions:         {seenIn("MPICH 4.0; Open MPI 4.1, 5.0"), "MPICH compares unsigned integers as signed, and Open MPI saturates sums of 8 and 16 bits."},
	DropsNaN:                {all, "The minimum or maximum of a NaN and a number differs from rank to rank."},
	InPlaceReduceCrashes:    {mpich4, "A long `Reduce` in place crashes, unless the root is rank 0. So can a `ReduceScatterv` in place."},
	InPlaceScatterAborts:    {mvapich, "A `ReduceScatterv` in place can abort where a rank's block overlaps the place of its result."},
	SkipsEmptyCollectives:   {libraries{"Open MPI 4.1, 5.0; MPICH 5.0", func() bool { return !oldMPICH() }}, "A rank that passes no elements skips an `Ibcast` or `Ireduce`, and is out of step from then on."},
	WrongBroadcastRoot:      {mpich, "`MPI_Ibcast` on an inter-communicator delivers junk, unless the root is rank 0."},
	SegmentsByDatatype:      {named("Open MPI 5.0", `^Open MPI v[5-9]`), "`MPI_Bcast` across hosts can hang if the ranks describe the same elements by different datatypes."},
	EmptyReductionAborts:    {mvapich, "A reduction of no elements between groups aborts if its operation does not commute."},
	InPlaceSkipsEmpty:       {openMPI4, "A rank with no elements skips an `MPI_Ialltoallv` in place, and is out of step from then on."},
	GathersInCrumbs:         {intel, "`MPI_Iallgatherv` moves long blocks in pieces as short as the shortest, or an element at a time if one is empty."},
	BadIntercommSubsets:     {all, "`MPI_Comm_split` and `MPI_Comm_create` of an inter-communicator can give one that hangs, or has its ranks in the wrong order."},
	ReduceScatterTakesTags:  {openMPI, "An open `MPI_Ireduce_scatter` on an inter-communicator collides with making another communicator from it."},
	MixesUpNeighbors:        {seenIn("MPICH 4.0, 5.0; Open MPI 4.1"), "Some forms of the neighbour all-to-all mix up the blocks that come from one rank."},
	SwapsDegrees:            {seenIn("MPICH 4.0"), "`MPI_Neighbor_alltoallw` moves the wrong lengths on a rank that has more sources than destinations, or fewer."},
	ReadsPastTypes:          {seenIn("Open MPI 4.1"), "`MPI_Ialltoallw` on a grid or a graph reads a datatype for each neighbour, and crashes if those outnumber the ranks."},
	NoEmptySubgrid:          {mpich, "`MPI_Cart_sub` that keeps no dimension gives only rank 0 a communicator."},
	GraphHangs:              {mvapich, "`MPI_Dist_graph_create` hangs."},
	GraphSharesParent:       {openMPI, "Making a graph collides with open collectives, and in 5.0 a graph that is made from a grid crashes."},
	RefusesWindows:          {seenIn("Open MPI 4.1"), "Some builds refuse a window of one rank, or any window across hosts over TCP."},
	SharesBackingFiles:      {seenIn("Open MPI 4.1"), "Windows that disjoint groups make at once share a backing file."},
	ContextsCrashWindows:    {mpich, "Running out of its 2,000 contexts while making a window crashes."},
	MisplacesUnaligned:      {seenIn("MPICH 4.0"), "Accesses land too early in a window whose base is not aligned to 16 bytes."},
	SwapCrashes:             {named("Open MPI before 4.1.5", `^Open MPI v(4\.0\.|4\.1\.[0-4]\b)`), "An 8-byte compare-and-swap crashes on memory that the origin has mapped."},
	AttachKeepsLock:         {openMPI, "After `MPI_Win_attach` has refused one region too many, the window hangs."},
	HidesFailedWrites:       {all, "A write to a full disk counts as whole, or hangs."},
	JunkInHoles:             {mpich, "A collective write, or one through a view, that lengthens the file fills the gaps with junk."},
	OverstatesReads:         {all, "A collective or strided read past the end of a file counts as whole."},
	SievesReadsWrongly:      {openMPI4, "A collective read is wrong where one rank's range lies inside another's."},
	OpenHangs:               {all, "`MPI_File_open` hangs if only some ranks can open the file."},
	ShortNamesOnly:          {all, "A long file name overflows a buffer, or is refused. Open MPI 4.1 fails on a name of one letter too."},
	ColonMeansDriver:        {mpich, "What comes before a colon in a file's name is taken for a kind of file system."},
	FinalizeHangs:           {mpich4, "`MPI_Finalize` can hang over TCP."},
	EndsInExitHandler:       {seenIn("MPICH 5.0"), "Only an exit handler tells the launcher that the rank has finished, and Go runs none."},
	FreesFailedRequests:     {seenIn("Open MPI 5.0"), "When `MPI_Testsome` reports a failure, it may also free requests that it has not reported."},
	SendsToTheDead:          {seenIn("Open MPI 5.0"), "A short send to a dead rank, or on a revoked communicator, succeeds."},
	FinalizeHangsAfterDeath: {seenIn("Open MPI 5.0"), "`MPI_Finalize` can hang after a rank has died."},
	SharesPointers:          {seenIn("Open MPI 4.1"), "Files on one communicator whose names have the same last part get one shared pointer."},
	LocksSeemDeadlocked:     {seenIn("MPICH 4.0"), "The job ends if two threads of a rank hold file locks, which the kernel takes for a deadlock."},
	RestartsStaleData:       {libraries{"MPICH 4.0; MVAPICH 4.1; Intel MPI 2021", func() bool { return oldMPICH() || mvapich.include() || intel.include() }}, "A persistent `Gather`, `Scatter` or `Allgather` moves stale data, or leaves a block out."},
	MisreportsParts:         {named("Open MPI 5.0", `^Open MPI v5\.`), "`MPI_Parrived` is true too early, or never, if the two sides have different numbers of parts. A send that is started again can complete before its parts are ready."},
	ReducesOnHostOnly:       {openMPI, "By its manual, only some blocking reductions take a GPU's memory."},
	PreallocatesWrongly:     {seenIn("Open MPI 4.1, 5.0"), "`MPI_File_preallocate` damages the file, and refuses one that is open only for writing."},
	MixesAtomicAccesses:     {seenIn("Open MPI 5.0"), "Collective accesses in atomic mode mix."},
	SeeksPastView:           {seenIn("Open MPI 4.1"), "Seeking the shared pointer from the end ignores the view's displacement."},
	NeedsOneName:            {seenIn("Open MPI 4.1"), "`MPI_File_open` hangs across hosts if the ranks reach the file by different paths."},
	IdupCollides:            {openMPI, "`MPI_Comm_idup` collides with the non-blocking collectives that follow it on the same communicator."},
	FromGroupHangs:          {openMPI, "Communicators that several threads make at once with `MPI_Comm_create_from_group` can hang."},
	SpawnAwaitsTheDead:      {all, "`MPI_Comm_spawn` waits for ever for a child that has ended before `MPI_Init`, and a missing program ends or hangs the job."},
	SpawnMangles:            {mpich5, "The launcher fails on a spawned program's argument that is empty or long, and drops backslashes."},
	ConnectLeavesMessages:   {mpich5, "An `MPI_Comm_connect` that runs out of time leaves messages, which the next one to that port takes for its own."},
	HidesDeaths:             {seenIn("Open MPI 5.0"), "After a death or a revocation, a blocking `Allgatherv` can succeed with wrong data, and others fail with no class."},
}

var present [faultCount]bool

func findFaults() {
	for f := range faults {
		present[f] = faults[f].include()
	}
}

// Has reports whether the library that was loaded needs a workaround.
func Has(f Fault) bool { return present[f] }
