package ofi_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/ofi"
)

// CI says which libfabric each run is meant to test.
func TestTheIntendedLibraryIsLoaded(t *testing.T) {
	major, _, err := ofi.Version()
	check.Equal(t, "major version", fmt.Sprint(check.Must(major, err)), cmp.Or(os.Getenv("LIBFABRIC_MAJOR"), fmt.Sprint(max(major, 1))))
}

func TestMissingLibraryIsAnErrorThatSaysWhatToDo(t *testing.T) {
	for library, want := range map[string]string{"/nowhere/libfabric.so": "apt install libfabric1", "libm.so.6": "is not libfabric"} {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=TestTheIntendedLibraryIsLoaded")
		cmd.Env = append(os.Environ(), "WEFT_OFI_LIB="+library)
		output, err := cmd.CombinedOutput()
		check.Is(t, err, nil)
		check.Contains(t, string(output), library, want)
	}
}

func TestProvidersAreListedBestFirst(t *testing.T) {
	list := check.Must(ofi.Providers())
	find := func(name string) int {
		return slices.IndexFunc(list, func(p ofi.Provider) bool { return p.Name == name })
	}
	check.Equal(t, "tcp comes before udp, and that before shm", find("tcp;ofi_rxm") < find("udp;ofi_rxd") && find("udp;ofi_rxd") < find("shm"), true)
	check.Equal(t, "shm", list[find("shm")].Caps.String(), "tagged,rma,atomics,packets")
	check.Contains(t, list[find("tcp;ofi_rxm")].String(), "tcp;ofi_rxm on ", "atomics,packets,other-hosts")

	p := check.Must(ofi.OpenPort())
	check.Equal(t, "the default", []string{p.Provider().Name, p.Provider().Domain}, []string{list[0].Name, list[0].Domain})
	t.Setenv("WEFT_OFI_PROVIDER", "udp")
	e := check.Must(ofi.OpenEndpoint(ofi.UseDomain("lo")))
	check.Equal(t, "from the environment", e.Provider().Name, "udp;ofi_rxd")
	check.OK(t, p.Close(), e.Close())
}

func TestWhatAProviderLacksIsAnErrorThatNamesAnother(t *testing.T) {
	open := func(opts ...ofi.Option) error { return check.Err(ofi.OpenEndpoint(opts...)) }
	check.Is(t, open(ofi.UseProvider("shm"), ofi.Need(ofi.OtherHosts|ofi.RMA)), errors.ErrUnsupported, `"shm" has no support for other hosts;`, `"tcp;ofi_rxm"`)
	check.Is(t, open(ofi.UseProvider("pigeons")), errors.ErrUnsupported, `no provider "pigeons"`, `"shm"`)
	check.Is(t, open(ofi.UseProvider("tcp"), ofi.UseDomain("eth99")), errors.ErrUnsupported, `"eth99"`, `"lo"`)
	check.Is(t, open(ofi.Timeout(0)), ofi.ErrInvalid, "timeout")
	check.Is(t, check.Err(ofi.OpenPort(ofi.EagerLimit(10))), ofi.ErrInvalid, "from 224")
	check.Is(t, check.Err(ofi.OpenPort(ofi.Window(-1))), ofi.ErrInvalid, "window")
}

func TestAddressesMarshalAndAreChecked(t *testing.T) {
	p, other := check.Must(ofi.OpenPort(ofi.UseProvider("shm"))), check.Must(ofi.OpenPort(ofi.UseProvider("shm")))
	e := check.Must(ofi.OpenEndpoint(ofi.UseProvider("tcp")))
	var a ofi.Address
	check.OK(t, json.Unmarshal(check.Must(json.Marshal(p.Address())), &a), a.UnmarshalText([]byte(" "+a.String()+"\n")))
	check.Equal(t, "the same peer", check.Must(p.AddPeer(a)), check.Must(p.AddPeer(p.Address())))
	data := check.Must(a.MarshalBinary())
	for i := range data {
		damaged := slices.Clone(data)
		damaged[i] ^= 4
		check.Is(t, a.UnmarshalBinary(damaged), ofi.ErrInvalid, "damaged")
		check.Is(t, a.UnmarshalBinary(data[:i]), ofi.ErrInvalid)
	}
	check.Is(t, a.UnmarshalText([]byte(strings.Repeat("A", 300))), ofi.ErrInvalid)
	check.Is(t, check.Err(p.AddPeer(ofi.Address{})), ofi.ErrInvalid, "empty")
	check.Is(t, check.Err(e.AddPeer(a)), ofi.ErrInvalid, `a Port on "shm"`, `an Endpoint on "tcp`)
	check.Is(t, check.Err(p.AddPeer(other.Address())), errors.ErrUnsupported, "share a process")
	check.OK(t, p.Close(), other.Close(), e.Close())
}

func TestMisuseIsAnError(t *testing.T) {
	ctx, p, e := t.Context(), check.Must(ofi.OpenPort()), check.Must(ofi.OpenEndpoint(strict, ofi.Need(ofi.RMA)))
	self, own := check.Must(p.AddPeer(p.Address())), check.Must(e.AddPeer(e.Address()))
	for phrase, err := range map[string]error{
		"Port.Send (peer 1): invalid argument: there is no peer": p.Send(ctx, 1, 0, nil),
		"no peer 4294967296":     check.Err(p.Irecv(1<<32, 0, nil)),
		"no peer -1":             e.Send(ctx, ofi.AnyPeer, nil),
		"AnyTag is for receives": p.Send(ctx, self, ofi.AnyTag, nil),
		"tag 0x8000000000000000": e.SendTagged(ctx, own, 1<<63, nil),
		"a Port takes any":       e.Send(ctx, own, make([]byte, 1<<16+1)),
		"has 0 bytes":            check.Err(e.Register(nil, ofi.Readable)),
		"Port.Recv: invalid":     check.Err((*ofi.Port)(nil).Recv(ctx, ofi.AnyPeer, 0, nil)),
		"was not opened":         new(ofi.Endpoint).Send(ctx, 0, nil),
		"the request is nil":     check.Err((*ofi.Request)(nil).Wait(ctx)),
	} {
		check.Is(t, err, ofi.ErrInvalid, phrase)
	}
	check.OK(t, p.Close(), e.Close(), (*ofi.Port)(nil).Close(), (*ofi.Endpoint)(nil).Close(), (*ofi.Region)(nil).Close())
}

func TestOpeningAndClosingLeaksNoDescriptors(t *testing.T) {
	cycle := func() int {
		for _, provider := range providers {
			p := check.Must(ofi.OpenPort(ofi.UseProvider(provider)))
			check.OK(t, p.Send(t.Context(), check.Must(p.AddPeer(p.Address())), 0, nil), p.Close())
		}
		return len(check.Must(os.ReadDir("/proc/self/fd")))
	}
	before := cycle()
	cycle()
	check.Equal(t, "descriptors", cycle(), before)
}

func TestGoKeepsItsSignals(t *testing.T) {
	everyProvider(t, func(s *side) {
		signals := make(chan os.Signal, 1)
		signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
		defer signal.Stop(signals)
		p, peer := s.port()
		for _, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP} {
			check.OK(s, syscall.Kill(os.Getpid(), sig))
			select {
			case <-signals:
			case <-time.After(10 * time.Second):
				s.Errorf("%v did not come", sig)
			}
		}
		var nowhere *int
		for want, crash := range map[string]func() int{"nil pointer": func() int { return *nowhere }, "divide by zero": func() int { return 1 / len(signals) }} {
			func() {
				defer func() { check.Contains(s, fmt.Sprint(recover()), want) }()
				crash()
			}()
		}
		check.OK(s, p.Send(s.ctx, peer, 0, nil), check.Err(p.Recv(s.ctx, peer, 0, nil)), p.Close())
	})
}
