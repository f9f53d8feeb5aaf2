package ofi_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/ofi"
)

// providers are those that the tests run on. Where one is enough, it is the first. Under tests/standin, or with
// PROVIDER set for an adapter, that is the only one.
var providers = strings.Fields(cmp.Or(os.Getenv("STANDIN"), os.Getenv("PROVIDER"), "tcp shm sockets udp portals"))

// mainProviders are those that the slower tests run on.
var mainProviders = providers[:min(2, len(providers))]

// Closing an endpoint on Portals may wait for that library's own timeout.
func init() { check.Must(0, os.Setenv("WEFT_PEER_TIMEOUT", "2s")) }

// strict holds a provider to all that it can be of what verbs, efa and cxi demand. Before libfabric 2, rxm does not
// pass the naming of regions on to tcp.
func strict(provider string) (_ ofi.Option, byAddress bool) {
	if provider == "portals" || provider == "tcp" && major() == 1 {
		return ofi.Force(ofi.ForceLocal|ofi.ForceKeys, 1<<16), false
	}
	return ofi.Force(ofi.ForceLocal|ofi.ForceKeys|ofi.ForceAddresses, 1<<16), true
}

// side is one of the two processes of a test.
type side struct {
	*testing.T
	ctx      context.Context // ends before the test would count as hung
	first    bool            // the process that go test started
	provider string
	in       *gob.Decoder
	out      *gob.Encoder
	other    *os.Process // for the first to kill
	killed   bool
}

// swap gives the other side a value, and returns its own. So it is also a barrier.
func swap[T any](s *side, mine T) (theirs T) {
	s.Helper()
	check.OK(s, s.out.Encode(mine), s.in.Decode(&theirs))
	return theirs
}

func (s *side) meet() { swap(s, true) }

// kill ends the other process, as the kernel would for want of memory.
func (s *side) kill() {
	s.killed = true
	check.OK(s, s.other.Kill())
	_ = s.in.Decode(new(bool)) // until its end of the pipe has closed
}

// only returns the flag that has the test binary run nothing but t.
func only(t *testing.T) string {
	return "-test.run=^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
}

// pair runs body here and in a second process, which is the test binary running only this test.
func pair(t *testing.T, provider string, body func(*side)) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	s := &side{T: t, ctx: ctx, first: os.Getenv("SECOND") == "", provider: provider}
	if !s.first {
		s.in, s.out = gob.NewDecoder(os.NewFile(3, "in")), gob.NewEncoder(os.NewFile(4, "out"))
		body(s)
		return
	}
	cmd := exec.CommandContext(ctx, os.Args[0], only(t))
	theirIn, out, errOut := os.Pipe()
	in, theirOut, errIn := os.Pipe()
	var output bytes.Buffer
	cmd.Env, cmd.ExtraFiles, cmd.Stdout, cmd.Stderr = append(os.Environ(), "SECOND=1"), []*os.File{theirIn, theirOut}, &output, &output
	check.OK(t, errIn, errOut, cmd.Start(), theirIn.Close(), theirOut.Close())
	s.in, s.out, s.other = gob.NewDecoder(in), gob.NewEncoder(out), cmd.Process
	defer func() {
		check.OK(t, in.Close(), out.Close())
		if err := cmd.Wait(); err != nil && !s.killed {
			t.Errorf("the second process: %v\n%.3000s", err, &output)
		}
	}()
	body(s)
}

func everyProvider(t *testing.T, body func(*side)) {
	for _, provider := range providers {
		if testing.Short() && provider != providers[0] {
			continue
		}
		t.Run(provider, func(t *testing.T) { pair(t, provider, body) })
	}
}

// everyMode is everyProvider as each provider is, and then held to the strict demands.
func everyMode(t *testing.T, body func(*side, ofi.Option)) {
	t.Run("plain", func(t *testing.T) { everyProvider(t, func(s *side) { body(s, nil) }) })
	t.Run("strict", func(t *testing.T) {
		everyProvider(t, func(s *side) {
			mode, _ := strict(s.provider)
			body(s, mode)
		})
	})
}

// endpoint opens one, and adds the other side's. The caller closes it.
func (s *side) endpoint(opts ...ofi.Option) (*ofi.Endpoint, ofi.Peer) {
	e := check.Must(ofi.Open(append(opts, ofi.UseProvider(s.provider))...))
	return e, check.Must(e.AddPeer(swap(s, e.Address())))
}

func major() int {
	major, _, err := ofi.Version()
	return check.Must(major, err)
}

// brief returns a context that ends soon.
func brief(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}

// payload differs by id, and from page to page.
func payload(id, n int) []byte {
	buf := make([]byte, n)
	for i := range buf {
		buf[i] = byte(id*31 + i + i>>8*7 + i>>16)
	}
	return buf
}
