module github.com/weft-hpc/weft

go 1.24

require (
	github.com/fxamacker/cbor/v2 v2.10.0
	github.com/google/go-cmp v0.7.0
	golang.org/x/net v0.43.0
	golang.org/x/sync v0.10.0
)

require github.com/x448/float16 v0.8.4 // indirect
