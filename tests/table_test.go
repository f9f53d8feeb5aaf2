package tests

import (
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/weft-hpc/weft/internal/check"
)

// beyond matches the functions in an mpi.h that are not MPI 4.1's own: the forms with large counts, those that MPI 5 has
// added, the deprecated and removed ones of MPI 1, and one that only Open MPI declares.
var beyond = regexp.MustCompile(`_c$|^Abi_|_(to|from)int$|^(Address|Attr_\w+|Keyval_\w+|Errhandler_(create|get|set)|Session_set_info|Type_(extent|hindexed|hvector|lb|ub|struct))$`)

// declared returns the functions in the installed mpi.h, and whether it is of MPI 4.1 or later.
func declared(t *testing.T) (functions []string, complete bool) {
	command, env := compiler("mpicc")
	cmd := exec.CommandContext(t.Context(), command, "-E", "-P", "-x", "c", "-")
	cmd.Env, cmd.Stdin = append(os.Environ(), env...), strings.NewReader("#include <mpi.h>\n#if MPI_VERSION * 10 + MPI_SUBVERSION >= 41\nCOMPLETE\n#endif\n")
	header := string(check.Must(cmd.Output()))
	for _, match := range regexp.MustCompile(`\bPMPI_(\w+)\s*\(`).FindAllStringSubmatch(header, -1) {
		if !beyond.MatchString(match[1]) {
			functions = append(functions, match[1])
		}
	}
	return functions, strings.Contains(header, "\nCOMPLETE")
}

func TestTableHasEveryFunctionOfMPI(t *testing.T) {
	functions, complete := declared(t)
	check.Equal(t, "the header has hundreds of functions", len(functions) > 350, true)
	api := goTool(t, "..", nil, "doc", "-all", "./mpi").output + goTool(t, "..", nil, "doc", "-all", "./rma").output
	quoted, exported := regexp.MustCompile("`([^`]+)`"), regexp.MustCompile(`^(?:[cgrpfsw]\.|rma\.)?([A-Z]\w*)$`)
	listed, ofMPI := map[string]bool{}, false
	for line := range strings.Lines(text("../docs/mpi.md")) {
		cells := strings.Split(line, " | ")
		if ofMPI = strings.HasPrefix(line, "| MPI | ") || ofMPI && strings.HasPrefix(line, "|"); !ofMPI || len(cells) != 2 {
			continue
		}
		counterparts := quoted.FindAllStringSubmatch(cells[1], -1)
		for _, name := range quoted.FindAllStringSubmatch(cells[0], -1) {
			matches := slices.DeleteFunc(slices.Clone(functions), func(f string) bool { return !check.Must(path.Match(name[1], f)) })
			for _, f := range matches {
				listed[f] = true
			}
			if constant := name[1] == strings.ToUpper(name[1]) && name[1] != "T_*"; complete && !constant && len(matches) == 0 {
				t.Errorf("mpi.h has no %s", name[1])
			}
			if strings.HasPrefix(cells[1], "the same names") {
				counterparts = append(counterparts, name)
			}
		}
		for _, name := range counterparts {
			if id := exported.FindStringSubmatch(name[1]); id != nil && !regexp.MustCompile(`(?m)^(func (\(.*?\) )?|type |const |\t)`+id[1]+`\b`).MatchString(api) {
				t.Errorf("Weft has no %s", name[1])
			}
		}
	}
	check.Equal(t, "the functions that the manual leaves out", slices.DeleteFunc(functions, func(f string) bool { return listed[f] }), nil)
}
