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
