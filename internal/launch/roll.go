package launch

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"

	"github.com/weft-hpc/weft/internal/libmpi"
)

// Roll is a list of the ranks that run Weft, kept outside MPI. A rank signs it before MPI_Init, and reads it afterwards,
// when all ranks have entered that call. Of two ranks that have signed, either each sees the other or neither does.
type Roll struct {
	Signed   func(rank int) bool
	Complete func() bool  // whether Signed can see every rank, so that one which it does not see does not run Weft
	Close    func()       // ends the use of Signed, here and by other ranks
	Barrier  func() error // waits for all ranks without calling MPI; nil if the launcher cannot
}

// SignRoll adds this rank to the roll that reaches furthest. It returns nil if there is none.
func (l Launcher) SignRoll() *Roll {
	switch {
	case l.name == "":
		return nil
	case strings.HasSuffix(l.program, "/hydra_pmi_proxy") && isSet("PMI_FD") && !libmpi.IsOpenMPI():
		return l.signWithPMI()
	case l.pmix && regexp.MustCompile(`^Open MPI v(4\.|5\.0\.)`).MatchString(libmpi.Version()): // see weft_pmix_sign
		return signWithPMIx()
	}
	return l.signOnHost()
}

// signWithPMI uses the store of MPICH's launcher.
func (l Launcher) signWithPMI() *Roll {
	launcher := &pmi{number("PMI_FD")}
	if _, err := launcher.ask("init pmi_version=1 pmi_subversion=1"); err != nil { // the first of these empties the store
		return nil
	}
	answer, err := launcher.ask("get_my_kvsname")
	store := answer["kvsname"]
	if err == nil {
		_, err = launcher.ask("put kvsname=%s key=weft-%d value=roll1", store, l.rank)
	}
	if err != nil {
		return nil
	}
	return &Roll{
		Signed: func(rank int) bool {
			answer, _ := launcher.ask("get kvsname=%s key=weft-%d", store, rank) // without the launcher, the job is ending
			return answer["value"] == "roll1"
		},
		Complete: func() bool { return true },
		Close:    func() {},
		Barrier: func() error {
			_, err := launcher.ask("barrier_in")
			return err
		},
	}
}

// signWithPMIx adds to what Open MPI's ranks publish in MPI_Init. It must use the same copy of PMIx as they do, which
// before version 5 belongs to a component.
func signWithPMIx() *Roll {
	user := libmpi.Path()
	for _, path := range pmixComponents(user) {
		if regexp.MustCompile(`\dx\.so$`).MatchString(path) { // such as ext3x and pmix3x
			user = path
		}
	}
	if !libmpi.PMIxSign(user) {
		return nil
	}
	exchanged := func() bool {
		// A site may have turned off the exchange, and then what a rank sees depends on timing.
		async, collect := libmpi.Parameter[bool]("pmix_base_async_modex"), libmpi.Parameter[bool]("pmix_base_collect_data")
		return async != nil && !*async && collect != nil && *collect
	}
	signed := func(rank int) bool { return exchanged() && libmpi.PMIxHasSigned(rank) }
	complete := func() bool { // Open MPI 5 may not show the ranks of another command
		return exchanged() && (strings.Contains(libmpi.Version(), " v4.") || number("OMPI_NUM_APP_CTX") <= 1)
	}
	return &Roll{Signed: signed, Complete: complete, Close: libmpi.PMIxLeave}
}

// signOnHost binds a socket in Linux's abstract namespace, which only the ranks on this host can see.
func (l Launcher) signOnHost() *Roll {
	processes, _ := os.Readlink("/proc/self/ns/pid") // it only tells containers apart
	job := processes + strconv.Itoa(os.Getppid())
	if l.srun {
		job = os.Getenv("SLURM_JOB_ID") + "." + os.Getenv("SLURM_STEP_ID")
	}
	address := func(rank int) syscall.Sockaddr {
		return &syscall.SockaddrUnix{Name: fmt.Sprintf("@weft-roll-%d-%s-%d", os.Getuid(), job, rank)}
	}
	socket, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_SEQPACKET|syscall.SOCK_CLOEXEC|syscall.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	leave := func() { _ = syscall.Close(socket) } // it has carried no data
	if syscall.Bind(socket, address(l.rank)) != nil || syscall.Listen(socket, 8) != nil {
		leave()
		return nil
	}
	signed := func(rank int) bool {
		caller, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_SEQPACKET|syscall.SOCK_CLOEXEC|syscall.SOCK_NONBLOCK, 0)
		if err != nil {
			return false
		}
		defer func() { _ = syscall.Close(caller) }() // likewise
		return syscall.Connect(caller, address(rank)) == nil
	}
	return &Roll{Signed: signed, Complete: func() bool { return false }, Close: leave}
}
