package tests

import (
	"encoding/json"
	"fmt"
	"go/ast"
	"go/doc"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/weft-hpc/weft/internal/check"
)

// docExample is an Example function that go test only compiles, because it has no Output comment.
type docExample struct {
	dir, function string
	prints        []string // the lines that its last comment promises
}

func (e docExample) name() string { return strings.ReplaceAll(e.dir, "/", "-") + "." + e.function }

// Each example runs as a job of two ranks. One that ends with the comment "On two ranks, it prints:" must print the lines
// that follow, in any order.
func TestTutorialExamplesOfGoDocRun(t *testing.T) {
	skips := map[string]string{"mpi-mpitest.Example": "it is a test, which that package's TestTheExamplePasses runs"}
	env := map[string][]string{"mpi.ExamplePort": {"MPIR_CVAR_CH4_NETMOD=ofi"}} // MPICH has ports only over libfabric
	if strings.HasSuffix(launcher(), "mpirun.mpich") {
		skips["mpi.ExampleComm_Spawn"] = "MPICH 4.0 over UCX cannot spawn"
		skips["mpi.ExamplePort"] = "MPICH 4.0 over UCX has no ports"
	}
	examples, files := findDocExamples(t)
	for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(skips)), maps.Keys(env)) {
		check.Equal(t, name+" exists", slices.ContainsFunc(examples, func(e docExample) bool { return e.name() == name }), true)
	}
	binary := linkDocExamples(t, examples, files)
	for _, e := range examples {
		t.Run(e.name(), func(t *testing.T) {
			if why := skips[e.name()]; why != "" {
				t.Skip(why)
			}
			t.Parallel()
			dir := t.TempDir() // for the files that it writes
			self := filepath.Join(dir, e.name())
			check.OK(t, os.Link(binary, self))
			r := run(t, 2, env[e.name()], "env", "-C", dir, self)
			r.succeeds(t)
			for _, line := range e.prints {
				check.Contains(t, "\n"+r.output, "\n"+line+"\n")
			}
		})
	}
}

// findDocExamples returns the examples of the public packages, and by directory the files that they need.
func findDocExamples(t *testing.T) (examples []docExample, files map[string][]string) {
	promise := regexp.MustCompile(`(?s)^On two ranks, it prints:\n(.*)\n$`)
	files = map[string][]string{}
	root, positions := check.Must(filepath.Abs("..")), token.NewFileSet()
	for _, file := range append(check.Must(filepath.Glob(root+"/*/*_test.go")), check.Must(filepath.Glob(root+"/*/*/*_test.go"))...) {
		dir := check.Must(filepath.Rel(root, filepath.Dir(file)))
		if strings.HasPrefix(dir, "internal") {
			continue
		}
		syntax, err := parser.ParseFile(positions, file, nil, parser.ParseComments)
		check.OK(t, err)
		found := doc.Examples(syntax)
		if len(found) > 0 || strings.HasPrefix(filepath.Base(file), "example") {
			files[dir] = append(files[dir], file)
		}
		for _, one := range found {
			if one.Output != "" || one.EmptyOutput {
				continue
			}
			e := docExample{dir: dir, function: "Example" + one.Name}
			for _, comment := range commentsIn(syntax, one.Code) {
				if match := promise.FindStringSubmatch(comment); match != nil {
					e.prints = strings.Split(match[1], "\n")
				}
			}
			examples = append(examples, e)
		}
	}
	return examples, files
}

func commentsIn(file *ast.File, code ast.Node) (comments []string) {
	for _, group := range file.Comments {
		if code.Pos() <= group.Pos() && group.End() <= code.End() {
			comments = append(comments, group.Text())
		}
	}
	return comments
}

// linkDocExamples builds one program that holds all the examples. The name of its file chooses which one it runs, so an
// example can spawn os.Args[0]. An overlay shows the go command each package's test files as an ordinary package.
func linkDocExamples(t *testing.T, examples []docExample, files map[string][]string) string {
	const module = "github.com/weft-hpc/weft/"
	dir, virtual := t.TempDir(), check.Must(filepath.Abs("godoc"))
	overlay := map[string]string{filepath.Join(virtual, "main.go"): filepath.Join(dir, "main.go")}
	var imports, table strings.Builder
	aliases := map[string]string{}
	for _, e := range examples {
		if aliases[e.dir] == "" {
			aliases[e.dir] = fmt.Sprint("p", len(aliases))
			fmt.Fprintf(&imports, "%s %q\n", aliases[e.dir], path.Join(module, "tests/godoc", e.dir))
			for _, file := range files[e.dir] {
				overlay[filepath.Join(virtual, e.dir, strings.TrimSuffix(filepath.Base(file), "_test.go")+"_doc.go")] = file
			}
		}
		fmt.Fprintf(&table, "%q: %s.%s,\n", e.name(), aliases[e.dir], e.function)
	}
	source := fmt.Sprintf(`package main
import ("os"; "path/filepath"; %s)
func main() { map[string]func(){%s}[filepath.Base(os.Args[0])]() }
`, &imports, &table)
	list, binary := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "examples")
	check.OK(t, os.WriteFile(filepath.Join(dir, "main.go"), []byte(source), 0o600),
		os.WriteFile(list, check.Must(json.Marshal(map[string]any{"Replace": overlay})), 0o600))
	goTool(t, ".", nil, "build", "-ldflags=-s -w", "-overlay", list, "-o", binary, "./godoc").succeeds(t)
	return binary
}
