version: "2"
run:
  build-tags:
    - mpicc
    - slurm
linters:
  default: standard
  enable:
    - copyloopvar
    - errorlint
    - gocritic
    - intrange
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
  exclusions:
    rules:
      - path: ofi/ # cgo writes 0 == 0 into the calls whose pointers it checks
        text: dupSubExpr
      - path: (mpi|rma)/ # a handle's private field is reached through package opaque
        text: field inner is unused
      - path: ofi/transport.go # that type is an alias of rma.Transport
        text: unexported-return.*rmaTransport
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
formatters:
  enable:
    - gofmt
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
