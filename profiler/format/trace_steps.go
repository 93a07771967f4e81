package format

import (
	"math/bits"
	"slices"
)

// TraceStep is a call, a part, or both, of the commonest kinds: an unmatched send
// or receive, a collective that follows the last on its communicator, a put, a
// get, or a completion that is not cancelled.
type TraceStep struct {
	Site        int // None to go on with the latest call
	Enter, Exit uint64
	HasPart     bool
	Kind        PartKind
	Comm        *TraceComm
	Peer        int
	Request     uint64
	Bytes       uint64 // not read for a receive that has a request
	Detail      uint64 // the tag, or what a collective obtained
}

// window is room at the end of a column for the numbers of one step. Writing
// there needs no check of bounds.
type window [128]byte

func (w *window) put(at int, value uint64) int {
	for ; value >= 0x80; value >>= 7 {
		w[at&127] = byte(value) | 0x80
		at++
	}
	w[at&127] = byte(value)
	return at + 1
}

// Steps writes what Call and Part would, in a third of the time. A step's times
// are ticks: less origin, and times scale / 2^62, they are the trace's units.
func (w *TraceWriter) Steps(steps []TraceStep, origin, scale uint64) {
	w.stepTimes(steps, origin, scale)
	for len(steps) > 0 {
		if steps = steps[w.stepEntries(steps):]; len(steps) > 0 {
			if steps[0].Site != None {
				w.entries = put(w.entries, uint64(2*steps[0].Site+1))
			}
			w.defineComm(steps[0].Comm)
			steps[0].Site = None
		}
	}
}

func (w *TraceWriter) stepTimes(steps []TraceStep, origin, scale uint64) {
	column := slices.Grow(w.times, (len(steps)+1)*len(window{}))
	room, used, last := column[:cap(column)], len(column), w.lastExit
	for i := range steps {
		if s := &steps[i]; s.Site != None {
			enter, _ := bits.Mul64((s.Enter-origin)<<2, scale)
			exit, _ := bits.Mul64((s.Exit-origin)<<2, scale)
			if gap, duration := zigzag(enter-last), exit-enter; gap|duration < 0x80 {
				room[used], room[used+1] = byte(gap), byte(duration)
				used += 2
			} else {
				out := (*window)(room[used:])
				used += out.put(out.put(0, gap), duration)
			}
			last = exit
		}
	}
	w.times, w.lastExit = room[:used], last
}

// stepEntries stops at a step whose communicator has yet to be defined, and
// returns how many it wrote.
func (w *TraceWriter) stepEntries(steps []TraceStep) (done int) {
	column := slices.Grow(w.entries, (len(steps)+1)*len(window{}))
	room, used := column[:cap(column)], len(column)
	for ; done < len(steps); done++ {
		s, out, at := &steps[done], (*window)(room[used:]), 0
		if s.Site != None {
			at = out.put(0, uint64(2*s.Site+1))
		}
		if !s.HasPart {
			used += at
			continue
		}
		bytes := s.Bytes
		if s.Request == 0 {
			out[at&127] = 2 * byte(s.Kind)
			at++
		} else {
			out[at&127] = 2 * (byte(s.Kind) | flagRequest)
			at = out.put(at+1, zigzag(w.lastRequest-s.Request))
			if s.Kind == PartReceive {
				bytes = 0
			}
		}
		if s.Kind <= PartCollective {
			if s.Comm.writer != w {
				break
			}
			at = out.put(at, uint64(s.Comm.slot))
		}
		if s.Request > w.lastRequest {
			w.lastRequest = s.Request
		}
		at = out.put(at, uint64(s.Peer+peerBias))
		switch s.Kind {
		case PartCollective:
			at = out.put(out.put(out.put(at, bytes), s.Detail), 0)
			s.Comm.sequence++
		case PartPut, PartGet:
			at = out.put(at, bytes)
		default:
			at = out.put(out.put(at, zigzag(uint64(int32(s.Detail)))), bytes)
		}
		used += at
	}
	w.entries = room[:used]
	return done
}
