package libmpi

// #include "weft_mpi.h"
import "C"

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/weft-hpc/weft/internal/fault"
)

// OpenPort opens a port, and returns its name.
func OpenPort() (string, error) {
	var t text
	err := failure(C.weft_mpi_port_open(&t[0]))
	return t.String(), err
}

// ClosePort closes a port.
func ClosePort(name string) error { return failure(C.weft_mpi_port_close(cString(name))) }

// Meet accepts on the root's port, or connects to it. MPICH fails once a limit other than 0 has passed, rounded up to seconds.
func Meet(comm Handle, root int, port string, accept bool, limit time.Duration) (inter Handle, err error) {
	hints := Hints{}
	if limit > 0 && !about.openMPI {
		hints["timeout"] = strconv.Itoa(int(min(limit-1, 1e9*time.Second)/time.Second) + 1)
	}
	err = withInfo(hints, func(info C.weft_handle) (err error) {
		inter, err = made(C.weft_mpi_port_meet(flag(accept), cString(port), info, C.int(root), C.weft_handle(comm)))
		return err
	})
	if inter == 0 && err == nil { // as Open MPI 4 ends a call that has been withdrawn
		err = fmt.Errorf("%w: the other side's ranks are not known", ErrLibrary)
	}
	return inter, err
}

// CanLimitAccept reports whether an accept can be made to end. MPICH takes a limit for it from version 4.1 on, and Intel MPI none.
func CanLimitAccept() bool { return !oldMPICH() && !intel.include() }

// naming lets one call of the name service run at a time. MPICH would mix up the launcher's answers.
var naming sync.Mutex

// Publish gives the name of a port to the launcher's name service.
func Publish(service, port string) error {
	naming.Lock()
	defer naming.Unlock()
	return failure(C.weft_mpi_name_publish(1, cString(service), cString(port)))
}

// Unpublish undoes Publish.
func Unpublish(service, port string) error {
	naming.Lock()
	defer naming.Unlock()
	return failure(C.weft_mpi_name_publish(0, cString(service), cString(port)))
}

// Lookup returns what has been published for a service.
func Lookup(service string) (string, error) {
	naming.Lock()
	defer naming.Unlock()
	var t text
	err := failure(C.weft_mpi_name_lookup(cString(service), &t[0]))
	return t.String(), err
}

// Withdraw ends a call of Meet in Open MPI, which runs on another thread or another rank. It returns when that call
// has, which closes returned. The call succeeds if the other side had come already.
//
// Each side's root publishes its ranks under the port's name and its own role, and waits to read the other's. Reading
// removes the entry. So this reads its own side's, which then no peer can, and publishes a list for the other side that
// every rank refuses: a whole job, without its size.
func Withdraw(port string, accept bool, returned <-chan struct{}) {
	const refused = "0.*"
	ours, theirs := port+":connect", port+":accept"
	if accept {
		ours, theirs = theirs, ours
	}
	ends := func(within time.Duration) bool {
		select {
		case <-returned:
			return true
		case <-time.After(within):
			return false
		}
	}
	ranks, err := Lookup(ours)
	for ; err != nil; ranks, err = Lookup(ours) {
		if ends(20 * time.Millisecond) {
			return
		}
	}
	published := Publish(theirs, refused) == nil
	late := !published || !ends(5*time.Second)
	if published {
		_ = Unpublish(theirs, refused) // the call reports its own failure
	}
	if late { // a peer has come in between, and needs the entry after all
		_ = Publish(ours, ranks)
		<-returned
		_ = Unpublish(ours, ranks)
	}
}

// samplePort is the name of a port of this process's.
var samplePort = sync.OnceValues(func() (string, error) {
	name, err := OpenPort()
	if err != nil {
		return "", err
	}
	return name, ClosePort(name)
})

// CheckPortName fails unless a name has the form of this library's own, since the libraries do not check what they parse.
func CheckPortName(name string) error {
	sample, err := samplePort()
	if err == nil && (len(name) > max(255, len(sample)+64) || formOf(name) != formOf(sample)) {
		return fault.Invalid("%.80q is not the name of a port of %s", name, Version())
	}
	return err
}

// formOf returns a port's name without what differs from port to port. Open MPI's is a process and a number, and
// MPICH's is a list of key#value$.
func formOf(name string) string {
	if about.openMPI {
		return strconv.FormatBool(regexp.MustCompile(`^[\w@-]+\.\d+:\d{1,10}$`).MatchString(name))
	}
	if strings.ContainsRune(name, 0) {
		return ""
	}
	name = regexp.MustCompile(`\b(tag|port)#\d{1,5}\$`).ReplaceAllString(name, "$1\x00")
	name = regexp.MustCompile(`\b(description|ifname)#[\w.:-]+\$`).ReplaceAllString(name, "$1\x00")
	return regexp.MustCompile(`connentry#([[:xdigit:]]{2}|\[\d{1,3}\])+\$`).ReplaceAllStringFunc(name, formOfAddress)
}

// formOfAddress is given a field that holds bytes in hexadecimal, with [n] for n zeros. From MPICH 4.1 on they begin with
// a host's name. What is left of them is their number, and whether they are an IPv4 socket's address.
func formOfAddress(field string) string {
	digits := regexp.MustCompile(`\[\d+\]`).ReplaceAllStringFunc(field[len("connentry#"):len(field)-1], func(run string) string {
		n, _ := strconv.Atoi(run[1 : len(run)-1]) // it is up to three digits
		return strings.Repeat("00", n)
	})
	address, _ := hex.DecodeString(digits) // they have been matched in pairs
	address = regexp.MustCompile(`^[\w.-]+\x00`).ReplaceAll(address, nil)
	return fmt.Sprint("connentry\x00", len(address), bytes.HasPrefix(address, []byte{syscall.AF_INET, 0}))
}
