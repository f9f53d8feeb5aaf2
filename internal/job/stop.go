package job

import (
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"

	"github.com/weft-hpc/weft/internal/fault"
)

// lastSignal is the highest signal number of Linux.
const lastSignal = 64

var (
	stopping      = make(chan struct{})
	closeStopping = sync.OnceFunc(func() { close(stopping) })
)

// Stopping returns a channel that is closed once the process has had a signal that was passed to StopOn.
func Stopping() <-chan struct{} { return stopping }

// stopSignals are the signals that ask the job to stop. The guard has to outlive them.
var stopSignals struct {
	sync.Mutex
	list []syscall.Signal
}

func guardIgnores() []syscall.Signal {
	stopSignals.Lock()
	defer stopSignals.Unlock()
	return slices.Clone(stopSignals.list)
}

// StopOn catches the signals and then calls start, so that one that comes while MPI starts is not fatal. They stay
// caught for the rest of the process, unless start fails.
func StopOn(signals []os.Signal, start func() error) error {
	if len(signals) == 0 { // which would mean all of them to signal.Notify
		return start()
	}
	numbers := make([]syscall.Signal, len(signals))
	for i, s := range signals {
		number, ok := s.(syscall.Signal)
		if !ok {
			return fault.Wrap("StopOn", fault.None, fault.Invalid("%v is not a signal of the operating system", s))
		}
		if why := unusable(number); why != "" {
			return fault.Wrap("StopOn", fault.None, fault.Invalid("signal %d (%v) cannot ask a job to stop: %s", int(number), s, why))
		}
		numbers[i] = number
	}
	caught := make(chan os.Signal, 1)
	signal.Notify(caught, signals...)
	stopSignals.Lock()
	stopSignals.list = append(stopSignals.list, numbers...)
	stopSignals.Unlock()

	if err := start(); err != nil {
		signal.Stop(caught)
		return err
	}
	if len(caught) > 0 { // the program's first look must find it
		closeStopping()
	}
	go func() {
		<-caught
		closeStopping()
	}()
	return nil
}

// unusable says why a signal cannot serve as a request to stop, or returns "" if it can.
func unusable(s syscall.Signal) string {
	switch s {
	case syscall.SIGKILL, syscall.SIGSTOP:
		return "no process can catch it"
	case syscall.SIGSEGV, syscall.SIGBUS, syscall.SIGFPE, syscall.SIGILL, syscall.SIGTRAP, syscall.SIGSYS, syscall.SIGABRT:
		return "it reports a fault in the program"
	case syscall.SIGURG, syscall.SIGPROF, 32, 33, 34:
		return "Go's runtime or the C library uses it"
	case syscall.SIGCHLD, syscall.SIGPIPE:
		return "it comes whenever a child process ends or a connection breaks"
	}
	if s < 1 || s > lastSignal {
		return "there is no such signal"
	}
	return ""
}
