package report

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
)

// maxSlices is the number of calls and messages' ends at which a timeline is full. Perfetto runs in a browser.
const maxSlices = 500_000

// timeline collects what happens between two times.
type timeline struct {
	from, to int64
	calls    []*call
	messages []message
}

type message struct {
	send, recv end
	tag        int64
}

// admit reports whether something that lasts from start to end belongs in the timeline.
func (t *timeline) admit(start, end int64) bool {
	if len(t.calls)+2*len(t.messages) >= maxSlices {
		t.to = min(t.to, end)
	}
	return end >= t.from && start < t.to
}

func (t *timeline) call(c *call) {
	if t.admit(c.start, c.end) {
		t.calls = append(t.calls, c)
	}
}

func (t *timeline) message(send, recv end, tag int64) {
	if t.admit(recv.time, recv.time) && send.time < recv.time { // Perfetto would turn any other arrow round
		t.messages = append(t.messages, message{send, recv, tag})
	}
}

// event is one of the Trace Event Format.
type event struct {
	Phase    string         `json:"ph"`
	Name     string         `json:"name"`
	Category string         `json:"cat,omitempty"`
	Process  int            `json:"pid"`
	Thread   int            `json:"tid"`
	Time     float64        `json:"ts"` // in microseconds
	Length   float64        `json:"dur,omitempty"`
	ID       int            `json:"id,omitempty"`
	Binding  string         `json:"bp,omitempty"`
	Args     map[string]any `json:"args,omitempty"`
}

// Timeline writes the calls and messages as JSON for Perfetto. A rank is a process, and a goroutine is a thread.
func (r *Report) Timeline(to io.Writer) error {
	w := bufio.NewWriter(to) // which keeps the first error for Flush
	encoder, before := json.NewEncoder(w), `{"displayTimeUnit":"ns","traceEvents":[`+"\n"
	emit := func(e event) {
		_, _ = w.WriteString(before)
		_ = encoder.Encode(e)
		before = ","
	}
	// Perfetto takes these for Linux's numbers: 0 is the idle task, and no two processes have a thread in common.
	threads, firstThread := r.size+1, map[*rank]int{}
	at := func(l *lane, time int64, e event) event {
		e.Process, e.Thread, e.Time = l.rank.number+1, firstThread[l.rank]+l.id, float64(time)/1e3
		return e
	}
	for _, k := range r.ranks {
		firstThread[k], threads = threads, threads+len(k.order)
		name := fmt.Sprintf("rank %*d (%s)", len(fmt.Sprint(r.size-1)), k.number, clean(k.file.Host))
		emit(event{Phase: "M", Name: "process_name", Process: k.number + 1, Args: map[string]any{"name": name}})
		emit(event{Phase: "M", Name: "process_sort_index", Process: k.number + 1, Args: map[string]any{"sort_index": k.number}})
		for _, l := range k.order {
			emit(at(l, 0, event{Phase: "M", Name: "thread_name", Args: map[string]any{"name": "goroutine"}}))
		}
	}
	for _, c := range r.timeline.calls {
		args := map[string]any{"at": c.share.place(), "function": c.share.Function}
		if c.bytes > 0 {
			args["bytes"] = c.bytes
		}
		if c.culprit != nil {
			args["waited for rank"], args["waited"] = c.culprit.number, duration(c.until-c.start)
		}
		emit(at(c.lane, c.start, event{Phase: "X", Name: c.share.call(), Category: "call", Length: float64(max(1, c.end-c.start)) / 1e3, Args: args}))
	}
	// Perfetto draws an arrow from the slice that starts first, which may be the receiver's call. So each end of a message
	// has a slice of its own, of a nanosecond.
	for i, m := range r.timeline.messages {
		args := map[string]any{"from": m.send.lane.rank.number, "to": m.recv.lane.rank.number, "tag": m.tag, "bytes": m.send.bytes}
		emit(at(m.send.lane, m.send.time, event{Phase: "X", Name: "send", Category: "message", Length: 0.001, Args: args}))
		emit(at(m.send.lane, m.send.time, event{Phase: "s", Name: "message", Category: "message", ID: i + 1}))
		emit(at(m.recv.lane, m.recv.time, event{Phase: "X", Name: "receive", Category: "message", Length: 0.001, Args: args}))
		emit(at(m.recv.lane, m.recv.time, event{Phase: "f", Name: "message", Category: "message", ID: i + 1, Binding: "e"}))
	}
	_, _ = w.WriteString("]}\n")
	return w.Flush()
}
