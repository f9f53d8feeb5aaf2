package tests

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/internal/setting"
)

func text(path string) string { return string(check.Must(os.ReadFile(path))) }

func pages() []string { return append(check.Must(filepath.Glob("../docs/*.md")), "../README.md") }

// goTool runs the go command in a directory.
func goTool(t *testing.T, dir string, env []string, args ...string) result {
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	output, err := cmd.CombinedOutput()
	return result{string(output), err}
}

// A snippet is a whole file, or declarations to which this adds the imports.
func TestManualSnippetsCompile(t *testing.T) {
	const module = "github.com/weft-hpc/weft/"
	imports := []string{
		"context", "errors", "fmt", "testing", "time", module + "mpi", module + "mpi/empi", module + "mpi/mpitest", module + "rma", module + "rma/coll",
		"slices", "unsafe", "os", "log/slog", module + "pool", module + "rma/mailbox",
	}
	dir, count := t.TempDir(), 0
	var files []string
	for _, page := range slices.DeleteFunc(pages(), func(page string) bool { return strings.HasSuffix(page, "tutorial.md") }) { // that is run
		for _, match := range regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(text(page), -1) {
			source := match[1]
			if !strings.HasPrefix(source, "package ") {
				for _, path := range imports {
					if regexp.MustCompile(`\b` + filepath.Base(path) + `\.[A-Z]`).MatchString(match[1]) {
						source = fmt.Sprintf("import %q\n%s", path, source)
					}
				}
				source = "package snippet\n" + source
			}
			count++
			files = append(files, filepath.Join(dir, fmt.Sprint(filepath.Base(page), count, ".go")))
			check.OK(t, os.WriteFile(files[count-1], []byte(source), 0o600))
		}
	}
	for _, file := range files {
		goTool(t, "..", nil, "build", "-o", os.DevNull, file).succeeds(t)
	}
	check.Equal(t, "there are snippets", count > 3, true)
}

func TestManualLinksLeadSomewhere(t *testing.T) {
	for _, page := range pages() {
		for _, match := range regexp.MustCompile(`\]\(([\w./]*[./]\w+|LICENSE)[)#]`).FindAllStringSubmatch(text(page), -1) {
			check.OK(t, check.Err(os.Stat(filepath.Join(filepath.Dir(page), match[1]))))
		}
	}
}

func TestManualAndDoctorListEverySetting(t *testing.T) {
	names := func(pattern, text string) []string {
		found := map[string]bool{}
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
			// Weft sets these for its own processes.
			if !strings.HasPrefix(match[1], "WEFT_MPITEST_") && match[1] != "WEFT_PARENT" {
				found[match[1]] = true
			}
		}
		return slices.Sorted(maps.Keys(found))
	}
	var code strings.Builder
	check.OK(t, filepath.WalkDir("..", func(path string, _ fs.DirEntry, err error) error {
		if regexp.MustCompile(`^\.\./(cgo|internal|mpi|ofi|portals|rma)/.*\.(go|c)$`).MatchString(path) && !strings.HasSuffix(path, "_test.go") {
			code.WriteString(text(path))
		}
		return err
	}))
	read := names(`"(WEFT_\w+)"`, code.String())
	var declared []string // which the doctor lists
	for _, v := range setting.All {
		declared = append(declared, v.Name)
	}
	check.Equal(t, "the declared", slices.Sorted(slices.Values(declared)), read)
	check.Equal(t, "the manual's", names("(?m)^\\| `(WEFT_\\w+)`", text("../docs/running.md")), read)
}
