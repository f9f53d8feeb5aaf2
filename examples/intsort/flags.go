package main

import (
	"flag"
	"os"

	"github.com/weft-hpc/weft/internal/setting"
)

// This gives the flags their limits, and lets them take values such as 1e6, as those of the weft command do. The
// example is complete without this file, so copy only main.go into a module of your own.
func init() {
	setting.Accept(flag.CommandLine, "class", setting.OneOf("s", "w", "a"))
	os.Args = append(os.Args[:1], setting.Tidy(flag.CommandLine, os.Args[1:])...)
}
