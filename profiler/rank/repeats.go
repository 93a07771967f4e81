package rank

import "commlens/profiler/rank/event"

// growing is a Repeats record that was the latest of its ring, and how much of it has been taken.
type growing struct {
	record *event.Event // or nil
	taken  int
}

// takeRepeats takes the calls that a thread's growing record has gained. It lets
// go of the record if another follows it, at an index.
func (r *recorder) takeRepeats(t *thread, follower uint64) {
	e := t.growing.record
	if r.trace != nil {
		r.trace.Thread(t.index)
	}
	for enter, exit := range e.RepeatedCalls(t.growing.taken) {
		call := event.Event{Enter: enter, Exit: exit, Op: event.Op(e.Function)}
		r.count(t, &call)
		r.tracker.Apply(t.call, &call, nil)
		if r.trace != nil {
			r.traceRuntime(t, enter)
		}
		t.growing.taken++
		r.records++
	}
	if follower != t.head {
		t.growing = growing{}
	}
}

// tail returns how many of a thread's records may be overwritten.
func (t *thread) tail() uint64 {
	if t.growing.record != nil {
		return t.next - 1
	}
	return t.next
}
