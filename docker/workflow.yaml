# Copy this to .github/workflows/ to test a project that uses Weft under both MPIs. Package mpitest starts the ranks.
name: mpi
on: [push, pull_request]

jobs:
  test:
    runs-on: ubuntu-latest
    container: golang:1.26-bookworm
    timeout-minutes: 20
    strategy:
      matrix:
        mpi: [mpich, openmpi-bin]
    env:
      GOFLAGS: -buildvcs=false
      # A job that hangs says what it waits for.
      WEFT_WATCHDOG: 30s
    steps:
      - uses: actions/checkout@v4
      - run: apt-get update && apt-get install -y --no-install-recommends ${{ matrix.mpi }} libfabric-dev
      - run: go run github.com/weft-hpc/weft/cmd/weft doctor
      # Ranks spin while they wait, so packages take turns.
      - run: go test -p 1 ./...
