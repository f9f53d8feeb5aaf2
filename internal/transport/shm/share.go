package shm

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/weft-hpc/weft/internal/bootstrap"
)

// A segment's file never has a name, so a job that is killed at any moment leaves nothing in /dev/shm. The host's first
// rank creates it, and passes its descriptor to each of the others over a socket in Linux's abstract namespace.

// batch is how many descriptors are sent before any is received. A socket's buffer holds a few hundred.
const batch = 64

// caller is what each rank tells the others.
type caller struct {
	socket [26]byte // its name, which nobody can guess before it is bound
	file   identity // of the segment, on the first rank
}

type identity struct{ device, inode uint64 }

func identify(fd int) (identity, error) {
	var st syscall.Stat_t
	err := syscall.Fstat(fd, &st)
	return identity{st.Dev, st.Ino}, err
}

func (c *caller) address() syscall.Sockaddr {
	return &syscall.SockaddrUnix{Name: "@weft-" + string(c.socket[:])}
}

// errApart means that the ranks cannot reach each other's sockets, as when each has a network namespace of its own.
var errApart = errors.New("the ranks of the host cannot pass descriptors")

// shareFile returns the same new file on every rank of a host. A rank may have it even if there is an error.
func shareFile(host bootstrap.Group) (file *os.File, err error) {
	var mine caller
	copy(mine.socket[:], rand.Text())
	socket, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_DGRAM|syscall.SOCK_CLOEXEC|syscall.SOCK_NONBLOCK, 0)
	if err == nil {
		defer func() { _ = syscall.Close(socket) }() // all that it has carried has arrived
		err = syscall.Bind(socket, mine.address())
	}
	if err == nil && host.Rank() == 0 {
		const unnamed = 0x400000 | syscall.O_DIRECTORY // O_TMPFILE
		if file, err = os.OpenFile(dir, os.O_RDWR|os.O_EXCL|unnamed, 0o600); err == nil {
			mine.file, err = identify(int(file.Fd()))
		}
	}
	if err = host.Agree(err); err != nil {
		return file, err
	}
	all, err := bootstrap.Allgather(host, mine)
	for first := 1; first < len(all) && err == nil; first += batch {
		reached := true
		for i := first; host.Rank() == 0 && i < min(first+batch, len(all)); i++ {
			reached = reached && syscall.Sendmsg(socket, []byte{0}, syscall.UnixRights(int(file.Fd())), all[i].address(), 0) == nil
		}
		var verdicts []bool
		if verdicts, err = bootstrap.Allgather(host, reached); err != nil || !verdicts[0] {
			return file, errors.Join(err, errApart)
		}
		if rank := host.Rank(); rank >= first && rank < first+batch {
			file, err = receiveFile(socket, all[0].file)
		}
		err = host.Agree(err)
	}
	return file, err
}

// receiveFile returns the file that is waiting at a socket. Any process may write there, so it takes no other.
func receiveFile(socket int, want identity) (*os.File, error) {
	for control := make([]byte, syscall.CmsgSpace(4)); ; {
		_, n, flags, _, err := syscall.Recvmsg(socket, []byte{0}, control, syscall.MSG_CMSG_CLOEXEC)
		if err == nil && flags&syscall.MSG_CTRUNC != 0 && n == 0 {
			err = syscall.EMFILE
		}
		if err != nil {
			return nil, fmt.Errorf("receiving the shared memory's descriptor: %w", err)
		}
		messages, _ := syscall.ParseSocketControlMessage(control[:n]) // what cannot be parsed holds no descriptor
		for _, m := range messages {
			fds, _ := syscall.ParseUnixRights(&m) // likewise
			for _, fd := range fds {
				if got, err := identify(fd); err == nil && got == want {
					return os.NewFile(uintptr(fd), dir), nil
				}
				_ = syscall.Close(fd) // it is a stranger's
			}
		}
	}
}
