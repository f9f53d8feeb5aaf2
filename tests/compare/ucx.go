package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"
)

// ucxRows put channels beside UCX's own benchmark, over shared memory. Its server cannot be told where to listen, and
// listens on every interface, so there are no rows unless loopback is the only one.
func ucxRows() []row {
	interfaces, err := net.Interfaces()
	if err != nil || slices.ContainsFunc(interfaces, func(i net.Interface) bool { return i.Flags&(net.FlagUp|net.FlagLoopback) == net.FlagUp }) {
		log.Print("leaving out ucx_perftest, since loopback may not be the only network")
		return nil
	}
	beside := func(name, test, weftCase string, size int) row {
		r := faster(name+", against "+test, perftest(test, size), weft(weftCase, size, 1), 0)
		r.judge = noTarget
		return r
	}
	// ucx_perftest has no launcher to bind it, so Weft's ranks are free to move too.
	return under(setting{flags: "--bind-to none"}, "UCX: ",
		beside("channel ping-pong, 8 B", "tag_lat", "ChannelPingPong", 8),
		beside("channel stream, 1 MiB", "tag_bw", "ChannelStream", 1<<20))
}

// perftest raises the count of messages until one pass lasts long enough, as the other baselines do.
func perftest(test string, size int) timer {
	return func(r *round) (ns float64) {
		const first = 100
		for count := first; r.err == nil; count = first + 1 + int(1.5*float64(r.pass)/ns) {
			var err error
			if ns, err = r.perftestPass(test, size, count); err != nil {
				r.err = fmt.Errorf("ucx_perftest -t %s: %w", test, err)
			} else if count > first && ns*float64(count) >= float64(r.pass) {
				break
			}
		}
		return ns
	}
}

// perftestPass runs a server and a client, and returns the time for each message. That of tag_lat is one way.
func (r *round) perftestPass(test string, size, count int) (float64, error) {
	ctx, cancel := context.WithTimeout(r.ctx, time.Minute+100*r.pass)
	defer cancel()
	port, err := freePort()
	if err != nil {
		return 0, err
	}
	command := func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(ctx, "ucx_perftest", append(args, "-p", port)...)
		cmd.Env = append(os.Environ(), "UCX_TLS=sm,self")
		return cmd
	}
	server := command()
	if err := server.Start(); err != nil {
		return 0, err
	}
	defer func() {
		cancel()
		_ = server.Wait() // The client reports any failure.
	}()
	for tries := 1; ; tries++ {
		time.Sleep(20 * time.Millisecond)
		output, err := command("127.0.0.1", "-t", test, "-s", fmt.Sprint(size), "-n", fmt.Sprint(count), "-w", fmt.Sprint(count/10), "-f", "-v").CombinedOutput()
		if err == nil {
			return overallLatency(string(output))
		}
		if tries == 100 || !bytes.Contains(output, []byte("Connection refused")) { // The server may not be listening yet.
			return 0, fmt.Errorf("%w:\n%s", err, output)
		}
	}
}

func freePort() (string, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	_, port, err := net.SplitHostPort(l.Addr().String())
	return port, errors.Join(err, l.Close())
}

// overallLatency returns the mean time in nanoseconds, from comma-separated figures under their heading.
func overallLatency(output string) (float64, error) {
	column := -1
	for line := range strings.Lines(output) {
		fields := strings.Split(strings.TrimSpace(line), ",")
		if column < 0 {
			column = slices.Index(fields, "overall_lat")
		} else if column < len(fields) {
			if micros, err := strconv.ParseFloat(fields[column], 64); err == nil && micros > 0 {
				return 1e3 * micros, nil
			}
		}
	}
	return 0, fmt.Errorf("found no overall_lat in:\n%s", output)
}
