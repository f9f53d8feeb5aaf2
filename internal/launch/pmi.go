package launch

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
)

// pmi speaks version 1 of the protocol of MPICH's launcher. It uses the library's own socket, and so may be used only
// while the library is not using that.
type pmi struct{ socket int }

// ask sends a command, and returns the fields of the one line that answers it.
func (r *pmi) ask(format string, args ...any) (map[string]string, error) {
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
