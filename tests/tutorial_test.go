package tests

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/weft-hpc/weft/internal/check"
)

// Each program of the tutorial is followed by its command, and by what that prints. There "..." stands for any text.
func TestTutorialPrintsWhatItSays(t *testing.T) {
	page := text("../docs/tutorial.md")
	steps := regexp.MustCompile("(?s)```go\n(.*?)```.*?```console\n\\$ (.*?)\n(.*?)```").FindAllStringSubmatch(page, -1)
	check.Equal(t, "the programs that have a command", len(steps), strings.Count(page, "```go\n"))
	for i, step := range steps {
		source, command, dir := step[1], strings.Fields(step[2]), t.TempDir()
		var r result
		if file := filepath.Join(dir, "main.go"); command[0] == "mpirun" {
			check.OK(t, os.WriteFile(file, []byte(source), 0o600))
			command[len(command)-1] = filepath.Join(dir, "demo")
			goTool(t, "..", nil, "build", "-ldflags=-s -w", "-o", command[len(command)-1], file).succeeds(t)
			r = run(t, check.Must(strconv.Atoi(command[2])), nil, command[3:]...)
		} else {
			file = filepath.Join(dir, "main_test.go")
			check.OK(t, os.WriteFile(file, []byte(source), 0o600))
			r = goTool(t, "..", nil, "test", "-v", file)
		}
		check.Equal(t, "program "+strconv.Itoa(i)+" fails, and prints:\n"+r.output, r.err != nil, strings.Contains(step[3], "deadlock"))
		for line := range strings.Lines(strings.ReplaceAll(step[3], "/src/demo", dir)) {
			check.Contains(t, r.output, strings.TrimPrefix(line, "..."))
		}
	}
}
