package setting

import (
	"flag"
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// Accept makes a flag that has been declared already read its value with parse.
func Accept[T any](flags *flag.FlagSet, name string, parse Parser[T]) {
	f := flags.Lookup(name)
	plain := f.Value
	f.Value = parsedFlag{plain, func(text string) error {
		// An integer flag of Go's also takes 0x400 and the other forms of Go's own literals.
		if n, err := strconv.ParseInt(Trim(text), 0, 64); err == nil && holds[int](plain) {
			text = strconv.FormatInt(n, 10)
		}
		value, err := parse(text)
		if err != nil {
			return fmt.Errorf("it is %w", err)
		}
		return plain.Set(fmt.Sprint(value))
	}}
}

type parsedFlag struct {
	plain flag.Value
	set   func(string) error
}

func (f parsedFlag) Set(text string) error { return f.set(text) }

func (f parsedFlag) String() string {
	if f.plain == nil { // package flag asks the zero value, to see whether a default is worth printing
		return "0"
	}
	return f.plain.String()
}

func holds[T any](v flag.Value) (is bool) {
	if g, ok := v.(flag.Getter); ok {
		_, is = g.Get().(T)
	}
	return is
}

// Tidy rewrites a command line into the form that flags.Parse takes. It trims each argument, drops blank ones, puts the
// names of flags in lower case, and moves flags in front of the other arguments, which may be negative numbers. A
// boolean flag takes whatever [Switch] does, and a word such as "off" may also be the next argument.
func Tidy(flags *flag.FlagSet, args []string) []string {
	var named, others []string
	for i := 0; i < len(args); i++ {
		arg := Trim(args[i])
		if arg == "--" {
			others = append(others, args[i+1:]...)
			break
		}
		name, value, hasValue := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		if !strings.HasPrefix(arg, "-") || !startsWithLetter(name) {
			if arg != "" {
				others = append(others, arg)
			}
			continue
		}
		f := flags.Lookup(Word(name))
		isBool := f != nil && holds[bool](f.Value)
		if f != nil && !hasValue && i+1 < len(args) {
			if _, err := Switch(args[i+1]); !isBool || err == nil && startsWithLetter(Trim(args[i+1])) {
				i++
				value, hasValue = args[i], true
			}
		}
		if on, err := Switch(value); isBool && err == nil {
			value = strconv.FormatBool(on)
		}
		if arg = "-" + Word(name); hasValue {
			arg += "=" + Trim(value)
		} else if !isBool {
			return append(named, arg) // Parse stops here, since the flag is -help, is unknown or lacks its value
		}
		named = append(named, arg)
	}
	return append(append(named, "--"), others...)
}

func startsWithLetter(text string) bool { return strings.IndexFunc(text, unicode.IsLetter) == 0 }
