package launch

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// maxRoll is the size of job up to which every rank may ask after every other.
const maxRoll = 1024

// Roll is a list of the ranks that run Weft, kept by MPICH's launcher. It speaks version 1 of that launcher's
// protocol, PMI, over the library's own socket, and so only while the library is not using that.
type Roll struct {
	socket, size int
	store        string
}

// SignRoll adds this rank to the list, which MPI_Init then shares. It returns nil if the launcher keeps none.
func (l Launcher) SignRoll() *Roll {
	socket, err := strconv.Atoi(os.Getenv("PMI_FD"))
	if err != nil || !strings.HasSuffix(l.program, "/hydra_pmi_proxy") || l.size > maxRoll {
		return nil
	}
	r := &Roll{socket: socket, size: l.size}
	if _, err := r.ask("init pmi_version=1 pmi_subversion=1"); err != nil { // the first of these empties the store
		return nil
	}
	answer, err := r.ask("get_my_kvsname")
	if r.store = answer["kvsname"]; err == nil {
		_, err = r.ask("put kvsname=%s key=weft-%s value=here", r.store, os.Getenv("PMI_RANK"))
	}
	if err != nil {
		return nil
	}
	return r
}

// Complete reports whether every rank has signed.
func (r *Roll) Complete() bool {
	for rank := 0; r != nil && rank < r.size; rank++ {
		if answer, err := r.ask("get kvsname=%s key=weft-%d", r.store, rank); err != nil || answer["value"] != "here" {
			return false
		}
	}
	return r != nil
}

// Barrier waits for all ranks without calling MPI.
func (r *Roll) Barrier() error {
	_, err := r.ask("barrier_in")
	return err
}

// ask sends a command, and returns the fields of the one line that answers it.
func (r *Roll) ask(format string, args ...any) (map[string]string, error) {
	if _, err := syscall.Write(r.socket, fmt.Appendf(nil, "cmd="+format+"\n", args...)); err != nil {
		return nil, fmt.Errorf("writing to the launcher: %w", err)
	}
	var line string
	for buf := make([]byte, 1024); !strings.HasSuffix(line, "\n"); {
		switch n, err := syscall.Read(r.socket, buf); {
		case errors.Is(err, syscall.EINTR):
		case n <= 0:
			return nil, errors.Join(errors.New("the launcher does not answer"), err)
		default:
			line += string(buf[:n])
		}
	}
	fields := map[string]string{}
	for _, field := range strings.Fields(line) {
		key, value, _ := strings.Cut(field, "=")
		fields[key] = value
	}
	return fields, nil
}
