package ofi_test

import (
	"fmt"
	"math/rand"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"
	"weak"

	"github.com/weft-hpc/weft/internal/bootstrap"
	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/ofi"
	"github.com/weft-hpc/weft/portals"
)

// onStandIn runs body once for each profile, in a process whose libfabric is the stand-in of tests/standin. It
// returns what each has printed.
func onStandIn(t *testing.T, body func(t *testing.T, profile string), profiles ...string) (outputs []string) {
	if profile := os.Getenv("STANDIN"); profile != "" {
		if slices.Contains(profiles, profile) {
			t.Run(profile, func(t *testing.T) { body(t, profile) })
		}
		return nil
	}
	if output, err := exec.CommandContext(t.Context(), "make", "-C", "..", "build/libstandin.so").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	library := check.Must(filepath.Abs("../build/libstandin.so"))
	for _, profile := range profiles {
		t.Run(profile, func(t *testing.T) {
			cmd := exec.CommandContext(t.Context(), os.Args[0], only(t), "-test.timeout=1m")
			cmd.Env = append(os.Environ(), "WEFT_OFI_LIB="+library, "STANDIN="+profile, "STANDIN_COUNT=1")
			output, err := cmd.CombinedOutput()
			if outputs = append(outputs, string(output)); err != nil {
				t.Errorf("%v\n%.3000s", err, output)
			}
		})
	}
	return outputs
}

// loop opens an endpoint that is its own peer.
func loop(opts ...ofi.Option) (*ofi.Endpoint, ofi.Peer) {
	e := check.Must(ofi.Open(opts...))
	return e, check.Must(e.AddPeer(e.Address()))
}

func carry(t *testing.T, e *ofi.Endpoint, self ofi.Peer, dst, src []byte) {
	t.Helper()
	received := check.Must(e.Irecv(self, dst))
	check.OK(t, e.Send(t.Context(), self, src), check.Err(received.Wait(t.Context())))
	check.Equal(t, "message", dst, src)
}

func TestAdaptersComeBeforeTCPAndAreDescribed(t *testing.T) {
	onStandIn(t, func(t *testing.T, profile string) {
		devices := check.Must(ofi.Devices())
		check.Contains(t, devices[0].Name, profile)
		check.Equal(t, "adapters, and their speed", []int{len(devices), devices[0].Speed}, []int{2, 200_000})
	}, "efa", "verbs", "cxi", "psm3", "opx", "ucx")
}

func TestAProviderThatDoesNotOpenGivesWayToTheNext(t *testing.T) {
	onStandIn(t, func(t *testing.T, profile string) {
		for fault, why := range map[string]string{"domain": "fi_domain: No such device", "name": "an address that Weft can hold"} {
			t.Setenv("STANDIN_FAULT", fault)
			e, self := loop()
			check.Equal(t, "provider", e.Provider().Name, "tcp;ofi_rxm")
			carry(t, e, self, make([]byte, 5), payload(0, 5))
			check.OK(t, e.Close())
			check.Is(t, check.Err(ofi.Open(ofi.UseProvider(profile))), nil, profile, why)
		}
	}, "ucx")
}

func TestABufferThatIsSentAgainIsNotRegisteredAgain(t *testing.T) {
	const messages = 200
	for _, output := range onStandIn(t, func(t *testing.T, _ string) {
		e, self := loop()
		dst, src := make([]byte, 1<<20), payload(1, 1<<20)
		for range messages {
			carry(t, e, self, dst, src)
		}
		check.OK(t, e.Close())
	}, "efa", "cxi") {
		if count := registrations(output); count > messages/4 { // the endpoint's own buffers take some
			t.Errorf("%d messages took %d registrations", messages, count)
		}
	}
}

func registrations(output string) int {
	return check.Must(strconv.Atoi(regexp.MustCompile(`(\d+) registrations`).FindStringSubmatch(output)[1]))
}

func TestAPartOfABufferIsNotOfferedWithTheKeyOfTheWhole(t *testing.T) {
	const messages = 200
	for _, output := range onStandIn(t, func(t *testing.T, _ string) {
		e, self := loop()
		dst, src := make([]byte, 1<<17), payload(1, 1<<17)
		for i := range messages {
			carry(t, e, self, dst[i:], src[i:])
		}
		check.OK(t, e.Close())
	}, "efa") {
		if count := registrations(output); count < messages || count > messages*5/4 { // the receiver's key goes to nobody
			t.Errorf("%d messages took %d registrations", messages, count)
		}
	}
}

// The stand-in ends the process if it is given a registration whose pages have gone.
func TestNoRegistrationOutlivesItsPages(t *testing.T) {
	onStandIn(t, func(t *testing.T, _ string) {
		e, self := loop()
		sizes := rand.New(rand.NewSource(1))
		for i := range 100 {
			n := 1 << (17 + sizes.Intn(3))
			carry(t, e, self, make([]byte, n), payload(i, n))
			mapped := check.Must(syscall.Mmap(-1, 0, n, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON))
			copy(mapped, payload(i, n))
			carry(t, e, self, make([]byte, n), mapped)
			check.OK(t, syscall.Munmap(mapped))
			debug.FreeOSMemory()
		}
		check.OK(t, e.Close())
	}, "efa", "cxi")
}

func TestReadOnlyMemoryIsSentAndIsNoRegion(t *testing.T) {
	onStandIn(t, func(t *testing.T, _ string) {
		file := check.Must(os.Open(os.Args[0]))
		constant := check.Must(syscall.Mmap(int(file.Fd()), 0, 1<<20, syscall.PROT_READ, syscall.MAP_SHARED))
		e, self := loop(ofi.Need(ofi.RMA))
		carry(t, e, self, make([]byte, len(constant)), constant)
		written := make([]byte, len(constant))
		check.OK(t, e.Write(t.Context(), self, check.Must(e.Register(written, ofi.Writable)).Key(), 0, constant))
		check.Equal(t, "written", written, constant)
		check.Is(t, check.Err(e.Register(constant, ofi.Readable)), ofi.ErrInvalid, "read-only")
		check.OK(t, e.Close(), file.Close())
	}, "verbs")
}

func TestAnEndpointThatWillNotCloseKeepsItsBuffers(t *testing.T) {
	onStandIn(t, func(t *testing.T, _ string) {
		e, memory := check.Must(ofi.Open(ofi.Need(ofi.RMA), ofi.Timeout(time.Second))), make([]byte, 1<<16)
		alive := weak.Make(&memory[0])
		check.Must(e.Register(memory, ofi.Writable))
		t.Setenv("STANDIN_FAULT", "close")
		check.Is(t, e.Close(), nil, "refuses to close")
		runtime.GC()
		check.Equal(t, "the region's memory is still there", alive.Value() != nil, true)
	}, "efa")
}

// alone is a group of one rank, as far as opening a wire needs one.
type alone struct{ bootstrap.Group }

func (alone) Agree(cause error) error               { return cause }
func (alone) Allgather(mine []byte) ([]byte, error) { return slices.Clone(mine), nil }

// A link keeps its buffers if its wire does not close.
func TestAWireOrAnInterfaceThatWillNotCloseSaysSo(t *testing.T) {
	onStandIn(t, func(t *testing.T, _ string) {
		t.Setenv("WEFT_PORTALS_DIR", t.TempDir())
		wire, ni := check.Must(ofi.Transport().Open(alone{}, time.Second)), check.Must(portals.Open())
		t.Setenv("STANDIN_FAULT", "close")
		check.Is(t, wire.Close(), nil, "refuses to close")
		check.Equal(t, "closing the interface fails", ni.Close() != nil, true)
	}, "efa")
}

func TestEachRankTakesTheNearestAdapter(t *testing.T) {
	onStandIn(t, func(t *testing.T, _ string) {
		// The stand-in's two cards are on these buses. A core that no host has stands for another socket.
		const near, far = "0-4095", "8000"
		chosen := func(localRank int, cores ...string) string {
			const script = `mount -t tmpfs bus /sys/bus && for card in 0 1; do
				dir=/sys/bus/pci/devices/feed:0$card:00.0 && mkdir -p $dir && echo $1 >$dir/local_cpulist && shift; done && exec "$@"`
			args := []string{"--mount", "--map-root-user", "sh", "-c", script, "-", cores[0], cores[1], os.Args[0], only(t)}
			if os.Geteuid() == 0 {
				args = slices.Delete(args, 1, 2)
			}
			cmd := exec.CommandContext(t.Context(), "unshare", args...)
			cmd.Env = append(os.Environ(), "SECOND=1", fmt.Sprint("SLURM_LOCALID=", localRank))
			output, err := cmd.CombinedOutput()
			if err != nil {
				t.Fatalf("%v\n%s", err, output)
			}
			return string(output)
		}
		if os.Getenv("SECOND") != "" {
			e := check.Must(ofi.Open())
			fmt.Printf("%s of [%s]\n", e.Provider().Domain, check.Must(ofi.Devices())[1].PCIPath)
			check.OK(t, e.Close())
			return
		}
		check.Contains(t, chosen(0, far, near), "cxi1 of [/sys/bus/pci/devices/feed:01:00.0]")
		check.Contains(t, chosen(1, near, far), "cxi0 of")
		check.Contains(t, chosen(2, near, near), "cxi0 of")
		check.Contains(t, chosen(3, near, near), "cxi1 of")
	}, "cxi")
}
