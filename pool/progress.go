package pool

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// progress shows how far a map has come.
type progress struct {
	done, total atomic.Int64
	stop        func()
}

func (m *manager[I, O]) startProgress() *progress {
	p := &progress{stop: func() {}}
	if p.total.Store(int64(m.total)); !m.progress {
		return p
	}
	stopped := make(chan struct{})
	var shown sync.WaitGroup
	shown.Add(1)
	go func() {
		defer shown.Done()
		p.show(onTerminal(), stopped)
	}()
	p.stop = func() {
		close(stopped)
		shown.Wait()
	}
	return p
}

// update takes how many tasks have finished, how many inputs have been read, and whether those are all.
func (p *progress) update(done, read int, ended bool) {
	if total := int(p.total.Load()); ended {
		p.total.Store(int64(read))
	} else if read > total { // the program's total was too low
		p.total.Store(0)
	}
	p.done.Store(int64(done))
}

func (p *progress) show(bar bool, stopped <-chan struct{}) {
	for start, last := time.Now(), false; !last; {
		pause := min(max(time.Since(start)/2, 10*time.Second), 5*time.Minute)
		if bar {
			pause = 200 * time.Millisecond
		}
		select {
		case <-time.After(pause):
		case <-stopped:
			last = true
		}
		fmt.Fprint(os.Stderr, describe(int(p.done.Load()), int(p.total.Load()), time.Since(start), bar, last))
	}
}

// describe returns a line for a log, or a bar that overwrites the one before it.
func describe(done, total int, took time.Duration, bar, last bool) string {
	rate := float64(done) / took.Seconds()
	text := fmt.Sprintf("%d tasks", done)
	if total > 0 {
		text = fmt.Sprintf("%d of %d tasks (%d%%)", done, total, done*100/total)
	}
	switch {
	case rate >= 1:
		text += fmt.Sprintf(", %.1f/s", rate)
	case done > 0:
		text += fmt.Sprintf(", %.1f/h", rate*3600)
	}
	if last {
		text += fmt.Sprint(", in ", took.Round(time.Millisecond))
	} else if done > 0 && total > done {
		text += fmt.Sprint(", ", (time.Duration(float64(total-done)/rate) * time.Second).String(), " left")
	}
	if !bar {
		return "pool: " + text + "\n"
	}
	const width = 20
	if total > 0 {
		text = fmt.Sprintf("[%-*s] %s", width, strings.Repeat("=", min(done*width/total, width)), text)
	}
	if text = "\r" + text + "\x1b[K"; last {
		text += "\n"
	}
	return text
}

var (
	launcherStatus = regexp.MustCompile(`^Name:\s+(mpirun|mpiexec|orterun|prterun)`)
	parentStatus   = regexp.MustCompile(`(?m)^PPid:\s+([1-9]\d*)`)
)

// onTerminal reports whether standard error ends on a terminal. A launcher gives its ranks pipes, so its own counts.
func onTerminal() bool {
	writer := "self"
	for process := "self"; ; {
		status, _ := os.ReadFile("/proc/" + process + "/status") // one that cannot be read has no parent
		parent := parentStatus.FindSubmatch(status)
		if launcherStatus.Match(status) {
			writer = process
		}
		if writer != "self" || parent == nil {
			break
		}
		process = string(parent[1])
	}
	path, _ := os.Readlink("/proc/" + writer + "/fd/2") // likewise, it is no terminal
	return strings.HasPrefix(path, "/dev/pts/") || strings.HasPrefix(path, "/dev/tty")
}
