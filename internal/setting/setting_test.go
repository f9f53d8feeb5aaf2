package setting_test

import (
	"cmp"
	"flag"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/setting"
)

// table checks what each good text means, and that the error of each bad one holds a phrase.
func table[T any](t *testing.T, parse setting.Parser[T], good map[string]T, phrase string, bad ...string) {
	t.Helper()
	for text, want := range good {
		got, err := parse(text)
		check.OK(t, err)
		check.Equal(t, strconv.Quote(text), got, want)
	}
	for _, text := range bad {
		t.Run(text, func(t *testing.T) { check.Is(t, check.Err(parse(text)), nil, phrase) })
	}
}

// through returns the parser that reads a text as the value of v.
func through[T any](t *testing.T, v setting.Typed[T]) setting.Parser[T] {
	return func(text string) (T, error) {
		t.Setenv(v.Name, text)
		return v.Get()
	}
}

func TestCountsAreDecimalAndSizesAreBinary(t *testing.T) {
	table(t, setting.Count(0, 1e12), map[string]int{
		"0": 0, " 8\r": 8, "+8": 8, "010": 10, "1_000": 1000, "1e6": 1e6, "2.5E3": 2500, "64k": 64000, "1.1 K": 1100,
		"64Ki": 65536, "2M": 2e6, "1g": 1e9, "1e12": 1e12,
	}, "not a whole number from 0 to 1000000000000", "", "x", "-1", "1.5", "1e-9", "1 000", "1k2", "1MiB", "NaN", "Inf",
		"1e999", "1000000000001", "999999999999.5", "18446744073709551617")
	table(t, setting.Bytes(4, 1<<30), map[string]int{
		"4": 4, "4 bytes": 4, "64k": 65536, "64 KB": 65536, "1MiB": 1 << 20, "1.5m\r": 3 << 19, "1e6": 1e6, "1G": 1 << 30,
	}, "of bytes from 4 to 1073741824", "3", "1T", "1.0001k", "k", "64kbit")
	table(t, setting.Count(0, 1e6), nil, "a comma could mark", "1,000", "1,5k")
}

func TestPeerTimeoutMeansWhatItDoesInC(t *testing.T) {
	good, bad := map[string]time.Duration{}, []string{}
	rows := string(check.Must(os.ReadFile("../../tests/packet/timeouts.h")))
	for _, row := range regexp.MustCompile(`ROW\((".*"), (\d+)\)`).FindAllStringSubmatch(rows, -1) {
		if text := check.Must(strconv.Unquote(row[1])); row[2] == "0" {
			bad = append(bad, text)
		} else {
			good[text] = check.Must(time.ParseDuration(row[2] + "ms"))
		}
	}
	check.Equal(t, "the rows read", len(good)+len(bad), strings.Count(rows, "ROW("))
	table(t, through(t, setting.PeerTimeout), good, "not a duration from 100ms to 1000h", bad...)
	table(t, through(t, setting.PeerTimeout), nil, "a colon could follow", "1:30")
}

func TestFinalizeTimeoutIsAnyPositiveDuration(t *testing.T) {
	table(t, through(t, setting.FinalizeTimeout), map[string]time.Duration{
		"": 30 * time.Second, "1ns": 1, "120": 2 * time.Minute, setting.Forever.String(): setting.Forever,
	}, "from 1ns to 292 years", "0", "-1s", "3000000h")
	for text, want := range map[string]bool{"": false, "\r": false, "30s": true} {
		t.Setenv("WEFT_FINALIZE_TIMEOUT", text)
		check.Equal(t, "IsSet of "+text, setting.FinalizeTimeout.IsSet(), want)
	}
}

func TestSwitchesTakeTheUsualWords(t *testing.T) {
	table(t, through(t, setting.SharedMemory), map[string]bool{
		"": true, "ON": true, "True": true, "yes": true, "1": true, "Off\r": false, "FALSE": false, "no": false, "0": false,
	}, "not on or off", "2", "of")
	table(t, through(t, setting.Watchdog), map[string]setting.Watch{
		"": {}, "OFF": {}, "0": {}, "0s": {}, "Signal\r": {On: true}, "on": {On: true, Limit: 30 * time.Second},
		"1": {On: true, Limit: time.Second}, "2 min": {On: true, Limit: 2 * time.Minute},
	}, "not on, off, signal or a duration", "soon", "-5", "1us")
}

func TestCheckNamesEveryBadValue(t *testing.T) {
	t.Setenv("WEFT_MPI_LIB", " /Opt/My MPI/libmpi.so\r")
	check.Equal(t, "a path", setting.MPILibrary.Text(), "/Opt/My MPI/libmpi.so")
	check.OK(t, setting.Check())
	var want []string
	for _, name := range []string{"WEFT_FINALIZE_TIMEOUT", "WEFT_PEER_TIMEOUT", "WEFT_SHARED_MEMORY", "WEFT_WATCHDOG"} {
		t.Setenv(name, "Soon\r")
		want = append(want, name+` is "Soon", not `)
	}
	check.Is(t, setting.Check(), fault.ErrInvalid, want...)
}

func TestFlagsComeInAnyCaseAndOrder(t *testing.T) {
	parse := func(line string) (string, error) {
		flags := flag.NewFlagSet("", flag.ContinueOnError)
		flags.SetOutput(io.Discard)
		on, size, path := flags.Bool("on", false, ""), flags.Int("size", 0, ""), flags.String("path", "-", "")
		setting.Accept(flags, "size", setting.Bytes(0, 1<<20))
		err := flags.Parse(setting.Tidy(flags, strings.Split(line, "|")))
		return fmt.Sprint(*on, " ", *size, " ", cmp.Or(*path, "empty"), " ", flags.Args()), err
	}
	table(t, parse, map[string]string{
		"\r":                    "false 0 - []",
		"--SIZE| 64k\r|-On\r":   "true 65536 - []",
		"-size=0x10|-on=YES":    "true 16 - []",
		"-size|010|-on|off":     "false 8 - []",
		"-on|0|1":               "true 0 - [0 1]",
		"-1|-path|/My/A=b\r| 2": "false 0 /My/A=b [-1 2]",
		"-path||x":              "false 0 empty [x]",
		"-path|-on|--|-size":    "false 0 -on [-size]",
	}, "from 0 to 1048576", "-size|2M", "-size=-1", "-size=")
	table(t, parse, nil, "needs an argument", "1|-size")
	table(t, parse, nil, "not defined: -sizes", "-sizes|1")
	table(t, parse, nil, "help requested", "-H")
	table(t, parse, nil, `"maybe"`, "-on=maybe")
}
