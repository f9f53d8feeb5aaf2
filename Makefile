# Every job runs where loopback is the only network, and with a time limit in seconds.
LOOPBACK := tests/bin/loopback
MPIS := mpich openmpi
baselines = $(foreach mpi,$(1),$(patsubst tests/baseline/%.c,build/$(mpi)/%,$(wildcard tests/baseline/*.c)))
BASELINES := $(call baselines,$(MPIS))
# With micromamba, the benchmarks of one host run under these too.
NEWER_MPIS := $(if $(shell command -v micromamba),mpich5 openmpi5)
C_FILES := $(wildcard cgo/*/*.[ch] tests/*/*.[ch] tests/*/*/*.c examples/*/*.[ch])
C_LIBRARY := $(wildcard cgo/heap/heap.c cgo/packet/*.c cgo/portals/*.c cgo/signals/*.c)
C_WARNINGS := -Wall -Wextra -Werror
RPATH := -Wl,-rpath,
CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/weft
LINT_VERSION := v2.15.0
LINT := $(CACHE)/golangci-lint-$(LINT_VERSION)/golangci-lint
# The commit whose Go API and C symbols programs rely on.
RELEASE := 53f7d2e10e4114cbe958a16b9b935bb455325630
APIDIFF_VERSION := v0.0.0-20261121134650-e1094eeca1b5
APIDIFF := $(CACHE)/apidiff-$(APIDIFF_VERSION)/apidiff

# Jobs spin, so packages take turns. The cache does not know which MPI a test ran under.
GO_TEST := $(LOOPBACK) 900 go test -p 1 -count=1
CHECKED := GOEXPERIMENT=cgocheck2 GORACE=atexit_sleep_ms=0
CHECKED_TEST := -short -race ./internal/... ./mpi ./rma/... ./ofi ./portals ./pool
# What takes longest with the race detector, and has little concurrency of its own.
SLOW_WITH_RACE := ^Test(Model|Random|ChannelsBehave|LongLists|TwentyThousand|WaitBehind|CommunicatorsAreFreed|Software|PersistentCollectives$$)
# Every package but ./tests, which holds the whole jobs.
SUITES = $(filter-out %/weft/tests,$(shell go list ./...))
# The whole jobs that compile Weft again in another mode, or wait for seconds. "make test" runs the others.
LONG_JOBS := ^Test(Tutorial|ManualSnippets|CommandRefusesWhat|SoakMemory|CheckNeeds|Installing|HeapGoesStale|HeapStaysRight|JoiningA|CProgramCalls|GoHands|Fortran|Bench|Deferred|HostsPartition|ProfilesOfAll|ExampleSweep|ExampleWord|ExampleSearch|ExampleInteger|DeadlockLong|DeadlockOfSome|RaceDetector|ReportFindsTheLate|Spawn|PortServes|ExampleWorkers|RequestsAndShared|Sessions|RanksInGoAndCShare|PersistentCollectivesAnd)
# What "make test" repeats under Open MPI: the tests that make the widest range of MPI calls.
SECOND_MPI := ^Test(Model|Messages|Matching|Collectives|Channels$$|Accesses|Epochs|ABI|LaunchersOwn|FailingRank|LoggerWrites)
# The whole jobs that no library affects, and those that one affects most.
NEUTRAL_JOBS := ^Test(Tutorial|Report|AJobOutlives|Watchdog|DeadlockOfSomeRanks|CheckNeeds|DeadlockLong|RaceDetector|ThreadtestNotices|Bench|ExamplePipeline|Deferred|Command|Missing|ExampleFarm|ExampleSweep|ExampleWord|MeshMemory|HostsLose|HostsRun|HostsPartition|Fences|Manual|Installing|Traffic|Soak|Heap|Module|RanksOfAny|Profiles|ExampleErrgroup|LoggerDivides|StopSignalsLeave)
LIBRARY_JOBS := ^Test(Spawn|Sessions|PortServes|ExampleWorkers|PersistentCollectivesAnd|TableHas|GPU|Survivors|ABI|Launchers|LibraryOf|FailingRank|Abort|ThreadtestTalks|FinalizeReturns|LongMessages|Dockers|ExampleHeat|HostsShare|Profilers|Verdict|ChildOf|ExitWithout|WriteTo|WriteBeyond|JoiningA)
# What the further libraries and hosts run of mpi and rma, to keep CI short. With ALL=1 they run everything, at every size.
MAIN := $(if $(ALL),,-short -run '$(SECOND_MPI)|^Test(Persistent|Partitioned|ViewsIn|NonBlockingAccess|Ports|CheckF)')
# mpitest's check mode closes the quick paths, so most runs turn it off.
UNCHECKED := WEFT_CHECK=off
# What applies across hosts, where C has no window under Open MPI 4.1.
ACROSS := -short ./rma/... -run '^Test(Channels$$|Accesses|Epochs|Random|Collectives|Ranks|ATeam)'
EMULATED := Lock|Channels|Inbox|Accesses|Collectives|Reductions|Messages
HOSTS := $(CURDIR)/tests/bin/hosts
# One run of the suites over libfabric is enough, since it does not depend on the MPI.
NO_OFI := TRANSPORTS=mpi
# gRPC is tested from a module of its own. This tag spares it the compiling of its tracing pages.
GRPC_TAGS := grpcnotrace
DIRECT := WEFT_DIRECT=on
CONDA := $(addprefix $(CACHE)/,mpich5/bin/mpirun openmpi5/bin/mpirun mpi4py/bin/python libfabric2/lib/libfabric.so.1)
MPICH5 := WEFT_MPIRUN=$(CACHE)/mpich5/bin/mpirun
STANDARD_ABI := $(MPICH5) WEFT_MPI_LIB=$(CACHE)/mpich5/lib/libmpi_abi.so.1
# Its ofi transport would add a second to each start, and go unused.
OPENMPI5 := WEFT_MPIRUN=$(CACHE)/openmpi5/bin/mpirun OMPI_MCA_btl=^ofi
# Intel's mpirun would start whichever mpiexec.hydra is first on PATH.
VENDORS := $(addprefix $(CACHE)/,impi_rt/bin/mpiexec mvapich/bin/mpiexec)
MODULES := $(foreach module,mpich5 impi_rt mvapich,pmi2:$(CACHE)/$(module)) pmix:$(CACHE)/openmpi5
SLURM := $(CACHE)/slurm-wlm
OLDER_GO := go1.24.9 $(if $(ALL),go1.25.3)
ADAPTERS := efa verbs cxi $(if $(ALL),psm3 opx ucx)
# The tests that name a software provider, which the stand-in hides.
SOFTWARE_ONLY := ^Test(ProvidersAre|WhatAProvider|AddressesMarshal)
# Debian's MPICH and its UCX, to stand in front of those that conda-forge's Python would load.
SYSTEM_MPICH = $(shell ls /usr/lib/*/libuc[mpst].so.0 /usr/lib/*/libmpich.so.12 | paste -sd:)

.PHONY: help demo test test-long test-c test-checked test-conda test-adapters test-cluster test-arm64 soak prepare bench lint compatible setup clean build/weft
.NOTPARALLEL:

help: ## List the tasks
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-14s %s\n", $$1, $$2 }' Makefile

demo: build/weft ## Run the main job under MPICH and Open MPI
	$(LOOPBACK) 120 mpirun.mpich -n 2 build/weft threadtest 1 2000000 8
	$(LOOPBACK) 120 mpirun.openmpi -n 2 build/weft threadtest 1 2000000 8

test: setup ## Run the short form of the tests under MPICH, and the main ones under Open MPI too
	WEFT_MPIRUN=mpirun.mpich $(NO_OFI) $(GO_TEST) -short $(SUITES)
	WEFT_MPIRUN=mpirun.mpich $(GO_TEST) ./tests -skip '$(LONG_JOBS)'
	WEFT_MPIRUN=mpirun.openmpi $(UNCHECKED) $(NO_OFI) $(GO_TEST) -short ./mpi ./rma ./tests -run '$(SECOND_MPI)'
	WEFT_MPIRUN=mpirun.openmpi $(UNCHECKED) $(DIRECT) $(GO_TEST) -short ./mpi -run '^TestModelOfCommunication'

test-long: setup ## Run every size, provider and transport under MPICH, and the main tests under Open MPI, in direct mode and on two hosts
	WEFT_MPIRUN=mpirun.mpich $(UNCHECKED) $(GO_TEST) $(SUITES)
	WEFT_MPIRUN=mpirun.mpich $(GO_TEST) ./tests -run '$(LONG_JOBS)'
	go -C tests/grpc mod download
	WEFT_MPIRUN=mpirun.mpich $(LOOPBACK) 900 go -C tests/grpc test -count=1 -tags $(GRPC_TAGS) .
	WEFT_MPIRUN=mpirun.openmpi $(UNCHECKED) $(NO_OFI) $(GO_TEST) $(MAIN) ./mpi ./rma/...
	WEFT_MPIRUN=mpirun.openmpi $(NO_OFI) $(GO_TEST) ./tests $(if $(ALL),-skip '$(NEUTRAL_JOBS)',-run '$(LIBRARY_JOBS)')
	WEFT_MPIRUN='$(HOSTS) mpirun.openmpi' $(UNCHECKED) $(NO_OFI) $(GO_TEST) $(ACROSS)
	WEFT_MPIRUN='$(HOSTS) mpirun.mpich' $(GO_TEST) -short ./rma/meshnet
	WEFT_MPIRUN=mpirun.mpich $(UNCHECKED) $(DIRECT) $(GO_TEST) -short ./mpi
	WEFT_MPIRUN='$(HOSTS) mpirun.mpich' WEFT_CHECK=on $(DIRECT) $(GO_TEST) $(MAIN) ./mpi
	WEFT_MPIRUN='$(HOSTS) mpirun.openmpi' $(UNCHECKED) $(GO_TEST) $(MAIN) ./mpi
	WEFT_MPIRUN='$(HOSTS) mpirun.openmpi' $(DIRECT) $(GO_TEST) ./tests -run '^Test(StopSignalTo|LoggerWrites)'

test-c: setup ## Build the C library with CMake and run its tests under AddressSanitizer and UBSan
	@tests/bin/install-packages cmake pkgconf
	for sanitize in $(if $(ALL),OFF) ON; do dir=build/c-sanitize-$$sanitize; \
		cmake -S . -B $$dir -DWEFT_SANITIZE=$$sanitize -DCMAKE_C_FLAGS=-Werror --log-level=WARNING && \
		cmake --build $$dir -j 2 >/dev/null && (cd $$dir && ctest --output-on-failure) || exit; done

test-checked: setup ## Run the tests of the libraries with the race detector and cgo's pointer checks
	WEFT_MPIRUN=mpirun.mpich $(UNCHECKED) $(NO_OFI) $(CHECKED) $(GO_TEST) $(CHECKED_TEST) $(if $(ALL),,-skip '$(SLOW_WITH_RACE)')

test-conda: setup $(CONDA) ## Run the tests under MPICH 5, its standard ABI, Open MPI 5 and libfabric 2 (needs micromamba)
	WEFT_OFI_LIB=$(CACHE)/libfabric2/lib/libfabric.so.1 LIBFABRIC_MAJOR=2 $(GO_TEST) ./ofi
	$(MPICH5) WEFT_OFI_LIB=$(CACHE)/mpich5/lib/libfabric.so.1 $(GO_TEST) ./portals
	WEFT_MPIRUN=mpirun.mpich PYTHON='env LD_PRELOAD=$(SYSTEM_MPICH) $(CACHE)/mpi4py/bin/python' $(GO_TEST) ./tests -run Mpi4py
	$(MPICH5) $(GO_TEST) ./mpi ./tests -run '$(LIBRARY_JOBS)|CountBeyond|RawHandles'
	$(STANDARD_ABI) $(UNCHECKED) $(NO_OFI) $(GO_TEST) $(MAIN) ./mpi ./rma
	$(STANDARD_ABI) $(GO_TEST) ./tests -run '^Test(ABI|Launchers|Joining)'
	$(OPENMPI5) $(UNCHECKED) $(NO_OFI) $(GO_TEST) $(MAIN) ./mpi ./rma
	$(OPENMPI5) WEFT_MPIRUN='$(HOSTS) $(CACHE)/openmpi5/bin/mpirun' $(GO_TEST) -short ./mpi -run '^TestViewsIn'
	$(OPENMPI5) $(GO_TEST) ./tests -run '$(LIBRARY_JOBS)'

test-adapters: setup build/libstandin.so ## Run the suites of ofi, Portals and NCCL on a stand-in for each kind of adapter
	@tests/bin/install-packages cmake pkgconf
	cmake -S . -B build/adapters --log-level=WARNING && cmake --build build/adapters -j 2 --target ring conformance >/dev/null
	for adapter in $(ADAPTERS); do \
		export WEFT_OFI_LIB=$(CURDIR)/build/libstandin.so STANDIN=$$adapter && echo $$adapter && \
		WEFT_MPIRUN=mpirun.mpich $(GO_TEST) ./ofi ./portals -skip '$(SOFTWARE_ONLY)' && \
		WEFT_OFI_PROVIDER=$$adapter $(LOOPBACK) 120 build/adapters/tests/portals/conformance && \
		WEFT_PEER_TIMEOUT=2s $(LOOPBACK) 120 build/adapters/tests/nccl/ring build/adapters/libnccl-net-weft.so || exit; done

test-cluster: setup $(CONDA) $(VENDORS) $(SLURM)/usr/bin/srun ## Run tests under Slurm, Intel MPI, MVAPICH and older Go (needs micromamba and root)
	MODULES='$(MODULES)' OMPI_MCA_btl=^ofi $(LOOPBACK) 600 tests/bin/slurm $(SLURM) go test -count=1 -tags slurm ./tests -run '^TestSlurm'
	$(foreach mpirun,$(VENDORS),WEFT_MPIRUN=$(mpirun) $(UNCHECKED) $(NO_OFI) $(GO_TEST) $(MAIN) ./mpi ./rma && \
		WEFT_MPIRUN=$(mpirun) $(GO_TEST) ./tests -run '^Test(Launchers|FailingRank|Abort|ChildOf|WriteTo|LoggerWrites)' &&) true
	$(foreach go,$(OLDER_GO),GOTOOLCHAIN=$(go) WEFT_MPIRUN=mpirun.mpich $(GO_TEST) ./internal/watch ./internal/site ./tests -run '^Test(Heap|Here)' &&) true

test-arm64: setup ## Cross-compile mpi and rma for linux/arm64, and run some of their tests under qemu-user
	@tests/bin/install-packages qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross
	tests/bin/arm64 $(CACHE)/arm64 -short ./internal/progress ./mpi ./rma/... -run '$(EMULATED)'

soak: setup ## Run the fault suite at length under both MPIs; make test has its short form
	$(foreach mpi,$(MPIS),SOAK=30s WEFT_MPIRUN=mpirun.$(mpi) $(LOOPBACK) 1800 go test -count=1 -timeout 30m -v ./tests -run '^TestSoak|^TestHosts' &&) true

prepare: setup $(CONDA) $(VENDORS) $(SLURM)/usr/bin/srun ## Install and compile what the longer tests need, ahead of time
	$(foreach go,$(OLDER_GO),GOTOOLCHAIN=$(go) go version &&) true
	$(CHECKED) go test -exec true $(CHECKED_TEST) >/dev/null

bench: build/weft $(call baselines,$(MPIS) $(NEWER_MPIS)) ## Measure Weft beside C, and draw the plots; BENCH='-rounds 3 -run Channels' passes flags
	@tests/bin/install-packages ucx-utils
	go build -o build/compare ./tests/compare
	go build -o build/intsort ./examples/intsort
	$(LOOPBACK) 7200 build/compare -plots docs $(BENCH) $(foreach mpi,$(MPIS),mpirun.$(mpi)=build/$(mpi))
	$(if $(NEWER_MPIS),OMPI_MCA_btl=^ofi $(LOOPBACK) 3600 build/compare -run '^(Channels|Send/Recv|Plain MPI:|Direct:|Limits:)' $(BENCH) \
		$(foreach mpi,$(NEWER_MPIS),$(CACHE)/$(mpi)/bin/mpirun=build/$(mpi)))

lint: setup $(BASELINES) $(LINT) compatible ## Check the Go and the C, and that they are compatible with the release
	@tests/bin/install-packages clang-format
	clang-format --dry-run --Werror $(C_FILES)
	$(foreach file,$(filter-out $(C_LIBRARY),$(wildcard cgo/*/*.c)),$(CC) -std=gnu11 -O2 $(C_WARNINGS) -c -o /dev/null $(file) &&) true
	CC=mpicc.mpich go vet -tags mpicc,slurm ./...
	CC=mpicc.mpich $(LINT) run
	cd tests/grpc && CC=mpicc.mpich $(LINT) run --build-tags $(GRPC_TAGS)

compatible: setup $(APIDIFF) ## Compare the Go API and the exported C symbols with those of the release
	@tests/bin/install-packages cmake git
	tests/bin/compatible $(APIDIFF) $(RELEASE) $(CACHE)

setup: ## Install the compilers, both MPIs, mpi4py, libfabric, UCX and the Go modules, where they are missing
	@tests/bin/install-packages gcc gfortran libc6-dev iproute2 nftables mpich libmpich-dev openmpi-bin libopenmpi-dev python3-mpi4py libfabric-dev libucx-dev
	@go mod download

clean: ## Remove what was built
	rm -rf build

build/weft: setup
	go build -o $@ ./cmd/weft

build/libstandin.so: $(filter-out %/mpi.c,$(wildcard tests/standin/*.[ch])) tests/standin/versions.map
	@mkdir -p $(@D)
	$(CC) -std=gnu11 -O2 -g $(C_WARNINGS) -shared -fPIC -o $@ $(filter %.c,$^) -Wl,--version-script=$(filter %.map,$^) -lfabric

.SECONDEXPANSION:
$(call baselines,$(MPIS) $(NEWER_MPIS)): tests/baseline/$$(@F).c $(wildcard tests/baseline/*.h) build/libweft.a \
		| setup $$(patsubst build/%,$(CACHE)/%/bin/mpirun,$$(filter %5,$$(@D)))
	@mkdir -p $(@D)
	$(if $(filter %5,$(@D)),MPICH_CC=$(CC) OMPI_CC=$(CC) $(CACHE)/$(notdir $(@D))/bin/mpicc $(RPATH)$(CACHE)/$(notdir $(@D))/lib,mpicc.$(notdir $(@D))) \
		-O2 $(C_WARNINGS) -Icgo/portals -pthread -o $@ $< build/libweft.a -ldl $(if $(filter fabric,$(@F)),-lfabric)

build/libweft.a: $(C_LIBRARY) $(wildcard cgo/*/*.h) | setup
	@rm -rf build/objects $@ && mkdir -p build/objects
	cd build/objects && $(CC) -std=gnu11 -O2 -g $(C_WARNINGS) -c $(abspath $(C_LIBRARY)) && $(AR) rcs ../$(@F) *.o

$(CACHE)/%5/bin/mpirun:
	micromamba create --yes --quiet --prefix $(CACHE)/$*5 --channel conda-forge '$*=5'

$(VENDORS): $(CACHE)/%/bin/mpiexec:
	micromamba create --yes --quiet --prefix $(CACHE)/$* --channel conda-forge $*

# Installing these would start their daemons.
$(SLURM)/usr/bin/srun: | setup
	mkdir -p $(SLURM) && cd $(SLURM) && apt-get -qq update && \
		apt-get -qq download slurmctld slurmd slurm-client slurm-wlm-basic-plugins liblua5.1-0 libmunge2 && \
		for package in *.deb; do dpkg-deb --extract $$package .; done

# Debian builds mpi4py for Open MPI alone. This one works with any MPICH.
$(CACHE)/mpi4py/bin/python:
	micromamba create --yes --quiet --prefix $(CACHE)/mpi4py --channel conda-forge mpi4py mpich=5

$(CACHE)/libfabric2/lib/libfabric.so.1:
	micromamba create --yes --quiet --prefix $(CACHE)/libfabric2 --channel conda-forge libfabric1=2

$(LINT):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

$(APIDIFF):
	GOBIN=$(@D) go install golang.org/x/exp/cmd/apidiff@$(APIDIFF_VERSION)
