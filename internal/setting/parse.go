package setting

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// A Parser reads a value in any letter case, and ignores the white space around it. Its error continues a sentence
// such as `THREADS is "x", `.
type Parser[T any] func(text string) (T, error)

// space is the white space of ASCII, which is all that the C code knows.
const space = " \t\n\v\f\r"

// Trim removes the white space around a value, such as the carriage return of a file that was saved on Windows.
func Trim(text string) string { return strings.Trim(text, space) }

// Word returns a name in the form in which it is compared: trimmed, and in lower case.
func Word(text string) string { return strings.ToLower(Trim(text)) }

// OneOf returns the parser of a choice among some words in lower case.
func OneOf(words ...string) Parser[string] {
	return func(text string) (string, error) {
		if last := len(words) - 1; !slices.Contains(words, Word(text)) {
			return "", fmt.Errorf("not %s or %s", strings.Join(words[:last], ", "), words[last])
		}
		return Word(text), nil
	}
}

// Switch is the parser of on and off.
func Switch(text string) (bool, error) {
	switch Word(text) {
	case "on", "true", "t", "yes", "y", "1", "enable", "enabled":
		return true, nil
	case "off", "false", "f", "no", "n", "0", "disable", "disabled":
		return false, nil
	}
	return false, errors.New("not on or off")
}

// term matches a number such as 1_000, 2.5 or 1e6, and the unit after it.
var term = sync.OnceValue(func() *regexp.Regexp {
	const digits, gap = `\d+(?:_\d+)*`, "[" + space + "]*"
	return regexp.MustCompile(`^((?:` + digits + `\.?\d*|\.\d+)(?:e[+-]?\d+)?)` + gap + `([a-zµμ]*)` + gap)
})

// units maps the spellings of a unit, which are separated by spaces, to its worth.
type units map[string]float64

var (
	// These are in nanoseconds. cgo/packet/settings.c has the same list.
	timeUnits = units{
		"ns nsec nsecs nanosecond nanoseconds": 1, "us µs μs usec usecs microsecond microseconds": 1e3,
		"ms msec msecs millisecond milliseconds": 1e6, "s sec secs second seconds": 1e9,
		"m min mins minute minutes": 60e9, "h hr hrs hour hours": 3600e9, "d day days": 86400e9,
	}
	countUnits = units{"k": 1e3, "m": 1e6, "g": 1e9, "ki": 1 << 10, "mi": 1 << 20, "gi": 1 << 30}
	byteUnits  = units{
		"b byte bytes": 1, "k kb ki kib": 1 << 10, "m mb mi mib": 1 << 20, "g gb gi gib": 1 << 30, "t tb ti tib": 1 << 40,
	}
)

// cut reads the term at the start of text. A number without a unit is worth bare. The value is NaN if there is no
// term or its unit is unknown.
func (u units) cut(text string, bare float64) (value float64, rest string) {
	match := term().FindStringSubmatch(text)
	if match == nil {
		return math.NaN(), ""
	}
	worth := math.NaN()
	if rest = text[len(match[0]):]; match[2] == "" && rest == "" {
		worth = bare
	}
	for spellings, w := range u {
		if slices.Contains(strings.Fields(spellings), match[2]) {
			worth = w
		}
	}
	value, _ = strconv.ParseFloat(strings.ReplaceAll(match[1], "_", ""), 64) // infinite if it overflows
	return value * worth, rest
}

func unsigned(text string) string { return strings.TrimPrefix(Word(text), "+") }

// doubt explains why text has more than one reading, or returns "".
func doubt(text string) string {
	switch {
	case strings.Contains(text, ","):
		return "; a comma could mark either a fraction or thousands, so write 1.5 or 1_500"
	case strings.Contains(text, ":"):
		return "; a colon could follow either hours or minutes, so write 1h30m or 1m30s"
	}
	return ""
}

// Forever is the longest duration.
const Forever time.Duration = math.MaxInt64

// Duration returns the parser of a duration such as 1500ms, "2 min" or 1m30s. A number alone means seconds.
func Duration(least, most time.Duration) Parser[time.Duration] {
	name := strings.NewReplacer(Forever.String(), "292 years", "h0m0s", "h").Replace
	return func(text string) (time.Duration, error) {
		total, rest := timeUnits.cut(unsigned(text), 1e9)
		for rest != "" {
			var more float64
			more, rest = timeUnits.cut(rest, math.NaN()) // the 30 of 1m30 needs a unit
			total += more
		}
		switch total = math.Round(total); {
		case total == float64(most): // which as a float64 may be just past Forever
			return most, nil
		case total >= float64(least) && total < float64(most):
			return time.Duration(total), nil
		}
		return 0, fmt.Errorf("not a duration from %v to %s, such as 30, 1.5s or 2m30s%s", least, name(most.String()), doubt(text))
	}
}

// Count returns the parser of a count such as 1_000, 1e6 or 64k, where k is 1,000 and Ki is 1,024.
func Count(least, most int) Parser[int] { return whole(countUnits, "", least, most) }

// Bytes returns the parser of a size such as 4096, 64k or 1MiB, where k, KB and KiB are all 1,024.
func Bytes(least, most int) Parser[int] { return whole(byteUnits, " of bytes", least, most) }

// whole needs most to be below 2^50, so that a float64 tells whole numbers from fractions.
func whole(u units, of string, least, most int) Parser[int] {
	return func(text string) (int, error) {
		exact, rest := u.cut(unsigned(text), 1)
		n := math.Round(exact) // 1.1k comes out a little above 1100
		if rest == "" && math.Abs(exact-n) <= n/(1<<51) && n >= float64(least) && n <= float64(most) {
			return int(n), nil
		}
		return 0, fmt.Errorf("not a whole number%s from %d to %d%s", of, least, most, doubt(text))
	}
}
