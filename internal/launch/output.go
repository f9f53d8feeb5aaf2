package launch

import (
	"os"
	"syscall"
	"time"
	"unsafe"
)

// A launcher reads each rank's output from a pipe, a limited number of bytes at a time, and passes on each piece as it
// is. If the pipe holds more than that, the piece ends in the middle of a line, and another rank's piece may come next.
// So a line stays whole if it is written at once, and the pipe then holds no more than one piece.

// atomicWrite is PIPE_BUF, the longest write that the kernel never divides.
const atomicWrite = 4096

// Output is a file to which a rank writes lines. Its methods are for one goroutine at a time.
type Output struct {
	file  *os.File
	piece int // how many bytes the launcher passes on together, or 0 if no launcher reads the file
}

// NewOutput returns the Output of standard error or of standard output.
func NewOutput(f *os.File) Output {
	var capacity int
	withDescriptor(f, func(fd uintptr) {
		if n, _, errno := syscall.Syscall(syscall.SYS_FCNTL, fd, syscall.F_GETPIPE_SZ, 0); errno == 0 {
			capacity = int(n)
		}
	})
	return Output{f, min(fromEnvironment().outputPiece(), capacity)}
}

// outputPiece returns how many bytes of a rank's output the launcher passes on together, or 0 if there is no launcher.
func (l Launcher) outputPiece() int {
	switch {
	case l.name == "":
		return 0
	case l.srun:
		return 1024
	case l.family == mpich && isSet("I_MPI_HYDRA_UUID"): // Intel's variant of MPICH's launcher
		return 16 << 10
	case l.family == mpich:
		return 64 << 10
	}
	return 4096 // as Open MPI's does
}

// MaxLine returns the length of the longest line that stays whole, with its newline, or 0 if there is no limit.
func (o Output) MaxLine() int { return o.piece }

// WriteLine waits until the launcher can take the line in one piece with what is still in the pipe, and then writes it.
func (o Output) WriteLine(line []byte) error {
	if o.piece > 0 {
		room := max(o.piece-len(line), 0)
		if len(line) > atomicWrite { // it goes in undivided only if the writer never has to wait for a free page
			room = 0
		}
		withDescriptor(o.file, func(fd uintptr) {
			for pause := 20 * time.Microsecond; unread(fd) > room && hasReaderAfter(fd, pause); {
				pause = min(2*pause, 10*time.Millisecond)
			}
		})
	}
	_, err := o.file.Write(line)
	return err
}

// withDescriptor calls f, unless the file has been closed. Unlike File.Fd, it leaves the file's mode alone.
func withDescriptor(file *os.File, f func(fd uintptr)) {
	if raw, err := file.SyscallConn(); err == nil {
		_ = raw.Control(f) // writing reports a closed file
	}
}

// unread returns how many bytes are in a pipe, or 0 if the kernel does not say.
func unread(fd uintptr) int {
	var n int32
	_, _, _ = syscall.Syscall(syscall.SYS_IOCTL, fd, syscall.TIOCINQ, uintptr(unsafe.Pointer(&n)))
	return int(n)
}

// hasReaderAfter sleeps, and reports whether any process still has the pipe open for reading.
func hasReaderAfter(fd uintptr, pause time.Duration) bool {
	poll := struct { // with no events asked for, only the loss of the last reader is reported
		fd               int32
		events, happened int16
	}{fd: int32(fd)}
	limit := syscall.NsecToTimespec(int64(pause))
	_, _, errno := syscall.Syscall6(syscall.SYS_PPOLL, uintptr(unsafe.Pointer(&poll)), 1, uintptr(unsafe.Pointer(&limit)), 0, 0, 0)
	return errno == syscall.EINTR || errno == 0 && poll.happened == 0
}
