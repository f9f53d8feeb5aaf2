package mpitest

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// rankLevel matches the name of the subtest in which a rank runs the body. Users need not know of that level.
const rankLevel = `rank_\d+`

// withoutRank removes the rank's level from the names of the test's subtests in text.
func withoutRank(test, text string) string {
	return regexp.MustCompile(regexp.QuoteMeta(test+"/")+rankLevel).ReplaceAllLiteralString(text, test)
}

// flagValue returns the value of one of go test's flags, which is empty if this version of Go lacks it.
func flagValue(name string) string {
	if f := flag.Lookup("test." + name); f != nil {
		return f.Value.String()
	}
	return ""
}

// rankFlags makes a test binary run only the named test, with the flags that the user gave where they still apply.
func rankFlags(test string) []string {
	levels := strings.Split(test, "/")
	for i, name := range levels {
		levels[i] = "^" + regexp.QuoteMeta(name) + "$"
	}
	exactly := strings.Join(levels, "/")

	var run, skip []string
	for _, rest := range below(test, flagValue("run")) {
		if len(rest) == 0 {
			run = append(run, exactly)
			continue
		}
		// The test's own subtests are on the rank's level, and may prepare for the body.
		run = append(run, fmt.Sprintf("%s/(^%s$|%s)/%s", exactly, rankLevel, rest[0], strings.Join(rest, "/")))
	}
	for _, rest := range below(test, flagValue("skip")) {
		if len(rest) > 0 {
			skip = append(skip, fmt.Sprintf("%s/^%s$/%s", exactly, rankLevel, strings.Join(rest, "/")))
		}
	}
	// In this form of -v, the end of a subtest is printed at once, and not when its parent ends.
	flags := []string{"-test.v=test2json", "-test.run=" + cmp.Or(strings.Join(run, "|"), exactly)}
	if len(skip) > 0 {
		flags = append(flags, "-test.skip="+strings.Join(skip, "|"))
	}

	flag.Visit(func(f *flag.Flag) {
		value := f.Value.String()
		switch name, isTesting := strings.CutPrefix(f.Name, "test."); {
		case !isTesting:
		case name == "cpu":
			value = strconv.Itoa(runtime.GOMAXPROCS(0)) // the one of the list whose turn it is
		case (name == "blockprofile" || name == "mutexprofile") && value != "":
			value = os.DevNull // this turns sampling on, and startProfiles writes the rank's file
		case !slices.Contains(inherited, name):
			return
		}
		flags = append(flags, "-"+f.Name+"="+value)
	})
	return flags
}

// inherited lists the flags of go test that the ranks get as they are.
var inherited = []string{
	"short", "failfast", "parallel", "fullpath", "gocoverdir", "artifacts", "outputdir",
	"memprofilerate", "blockprofilerate", "mutexprofilefraction",
}

// below returns, for each alternative in a pattern of -run or -skip that matches the test, the levels that are left for
// its subtests.
func below(test, pattern string) (rests [][]string) {
	names := strings.Split(test, "/")
	for _, levels := range split(pattern) {
		n := min(len(names), len(levels))
		if slices.EqualFunc(levels[:n], names[:n], matches) {
			rests = append(rests, levels[n:])
			if n+1 < len(levels) && typedRank.MatchString(levels[n]) {
				rests = append(rests, levels[n+1:]) // on every rank, or the others would wait for that one
			}
		}
	}
	return rests
}

// typedRank matches the rank's level in a pattern that was copied from t.Name.
var typedRank = regexp.MustCompile(`^\^?` + rankLevel + `\$?$`)

// matches reports whether one level of a pattern selects name, in which package testing has replaced the spaces.
func matches(level, name string) bool {
	ok, _ := regexp.MatchString(strings.Map(func(r rune) rune { // package testing has refused a bad pattern
		if unicode.IsSpace(r) {
			return '_'
		}
		return r
	}, level), name)
	return ok
}

// split divides a pattern as go test does: into alternatives at "|" and those into levels at "/", except inside brackets
// and parentheses.
func split(pattern string) [][]string {
	var alternatives [][]string
	var levels []string
	var start, brackets, parentheses int
	for i := 0; i < len(pattern); i++ {
		switch c := pattern[i]; {
		case c == '\\':
			i++
		case c == '[':
			brackets++
		case c == ']':
			brackets = max(brackets-1, 0)
		case brackets > 0:
		case c == '(':
			parentheses++
		case c == ')':
			parentheses--
		case parentheses == 0 && (c == '/' || c == '|'):
			levels, start = append(levels, pattern[start:i]), i+1
			if c == '|' {
				alternatives, levels = append(alternatives, levels), nil
			}
		}
	}
	return append(alternatives, append(levels, pattern[start:]))
}
