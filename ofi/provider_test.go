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
	check.Equal(t, "shm", list[find("shm")].Caps.String(), "rma,atomics")
	check.Contains(t, list[find("tcp;ofi_rxm")].String(), "tcp;ofi_rxm on ", "atomics,other-hosts")

	for _, p := range list { // libfabric 1's grants atomics, and has none
		check.Equal(t, p.String()+" is net with atomics", p.Name == "net" && p.Caps&ofi.Atomics != 0, false)
	}

	p := check.Must(ofi.Open())
	check.Equal(t, "the default", []string{p.Provider().Name, p.Provider().Domain}, []string{list[0].Name, list[0].Domain})
	t.Setenv("WEFT_OFI_PROVIDER", "udp")
	e := check.Must(ofi.Open(ofi.UseDomain("lo")))
	check.Equal(t, "from the environment", e.Provider().Name, "udp;ofi_rxd")
	check.OK(t, p.Close(), e.Close())
}

func TestWhatAProviderLacksIsAnErrorThatNamesAnother(t *testing.T) {
	open := func(opts ...ofi.Option) error { return check.Err(ofi.Open(opts...)) }
	check.Is(t, open(ofi.UseProvider("shm"), ofi.Need(ofi.OtherHosts|ofi.RMA)), errors.ErrUnsupported, `"shm" has no support for other hosts;`, `"tcp;ofi_rxm"`)
	check.Is(t, open(ofi.UseProvider("pigeons")), errors.ErrUnsupported, `no provider "pigeons"`, `"shm"`)
	check.Is(t, open(ofi.UseProvider("tcp"), ofi.UseDomain("eth99")), errors.ErrUnsupported, `"eth99"`, `"lo"`)
	check.Is(t, open(ofi.Timeout(0)), ofi.ErrInvalid, "timeout")
	check.Is(t, check.Err(ofi.Open(ofi.EagerLimit(10))), ofi.ErrInvalid, "from 224")
	check.Is(t, check.Err(ofi.Open(ofi.Window(-1))), ofi.ErrInvalid, "window")
}

func TestAddressesMarshalAndAreChecked(t *testing.T) {
	p, other := check.Must(ofi.Open(ofi.UseProvider("shm"))), check.Must(ofi.Open(ofi.UseProvider("shm")))
	e := check.Must(ofi.Open(ofi.UseProvider("tcp")))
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
	check.Is(t, check.Err(e.AddPeer(a)), ofi.ErrInvalid, `on provider "shm"`, `endpoint on "tcp`)
	check.Is(t, check.Err(p.AddPeer(other.Address())), errors.ErrUnsupported, "share a process")
	check.OK(t, p.Close(), other.Close(), e.Close())
}

func TestMisuseIsAnError(t *testing.T) {
	ctx, e := t.Context(), check.Must(ofi.Open(ofi.Need(ofi.RMA)))
	self := check.Must(e.AddPeer(e.Address()))
	for phrase, err := range map[string]error{
		"Send (peer 1): invalid argument: there is no peer": e.Send(ctx, 1, nil),
		"no peer 4294967296":     check.Err(e.Irecv(1<<32, nil)),
		"no peer -1":             e.Read(ctx, ofi.AnyPeer, ofi.Key{}, 0, nil),
		"tag 0xffffffffffffffff": e.SendTagged(ctx, self, ofi.AnyTag, nil),
		"tag 0xfffffffffffffffe": check.Err(e.IrecvTagged(self, ofi.AnyTag-1, nil)),
		"has 0 bytes":            check.Err(e.Register(nil, ofi.Readable)),
		"Recv: invalid":          check.Err((*ofi.Endpoint)(nil).Recv(ctx, ofi.AnyPeer, nil)),
		"was not opened":         new(ofi.Endpoint).Send(ctx, 0, nil),
		"the request is nil":     check.Err((*ofi.Request)(nil).Wait(ctx)),
	} {
		check.Is(t, err, ofi.ErrInvalid, phrase)
	}
	check.OK(t, e.Close(), (*ofi.Endpoint)(nil).Close(), (*ofi.Region)(nil).Close())
}

func TestOpeningAndClosingLeaksNoDescriptors(t *testing.T) {
	cycle := func() int {
		for _, provider := range providers {
			p := check.Must(ofi.Open(ofi.UseProvider(provider)))
			check.OK(t, p.SendTagged(t.Context(), check.Must(p.AddPeer(p.Address())), 0, nil), p.Close())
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
		p, peer := s.endpoint()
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
		check.OK(s, p.SendTagged(s.ctx, peer, 0, nil), check.Err(p.RecvTagged(s.ctx, peer, 0, nil)), p.Close())
	})
}
