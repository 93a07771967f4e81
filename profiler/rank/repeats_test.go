package rank

import (
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"unsafe"

	"commlens/profiler/rank/event"
)

// repeat adds a call to the ring's latest record, or to a new one, as c/record/polls.h does.
func (r *rig) repeat(poll event.Event) {
	ring := r.rings[0]
	last := ring.At(ring.Head - 1)
	if last.Op != event.Repeats || last.Peer == event.MaxRepeats {
		r.add(0, event.Event{Enter: last.Exit, Exit: last.Exit, Op: event.Repeats, Flags: event.Continued, Function: uint16(poll.Op)})
		last = ring.At(ring.Head - 1)
	}
	last.Peer++
	last.Repeats()[last.Peer-1] = event.Repeat{Gap: uint16(poll.Enter - last.Exit), Ticks: uint16(poll.Exit - poll.Enter)}
	last.Exit = poll.Exit
}

func TestRepeatsGiveWhatTheirCallsDo(t *testing.T) {
	for seed := range uint64(10) {
		random, now := rand.New(rand.NewPCG(seed, 2)), uint64(10)
		folded, plain := newRig(1), newRig(1)
		foldedTrace, plainTrace := folded.keepTrace(), plain.keepTrace()
		for range 1500 {
			poll := event.Event{Caller: 1 + random.Uint64N(3), Function: fnWait, Op: []event.Op{event.Call, event.Empty}[random.IntN(2)]}
			if random.IntN(100) == 0 {
				pause := event.Event{Enter: now, Exit: now, Function: fnDup, Op: event.Control, Peer: random.Int32N(2)}
				folded.add(0, pause)
				plain.add(0, pause)
			}
			for i := range random.IntN(30) {
				poll.Enter = now + random.Uint64N(1<<random.UintN(17))
				now = poll.Enter + random.Uint64N(1<<random.UintN(17))
				poll.Exit = now
				if plain.add(0, poll); i == 0 {
					folded.add(0, poll)
				} else {
					folded.repeat(poll)
				}
				if seed%2 == 0 && random.IntN(50) == 0 {
					folded.drain(now)
				}
			}
		}
		if got, want := folded.profile(t, now), plain.profile(t, now); !reflect.DeepEqual(got, want) {
			t.Fatalf("seed %d:\n got %+v\nwant %+v", seed, got, want)
		}
		checkSameLines(t, seed, foldedTrace.lines(t), plainTrace.lines(t))
	}
}

func TestASampleAmongRepeats(t *testing.T) {
	r := newRig(1)
	r.add(0, event.Event{Enter: 100, Exit: 110, Function: fnWait, Op: event.Empty})
	r.drain(110)
	r.repeat(event.Event{Enter: 120, Exit: 130, Op: event.Empty})
	r.repeat(event.Event{Enter: 140, Exit: 150, Op: event.Empty})
	for tick, want := range map[uint64]bool{115: false, 125: true, 135: false, 145: true, 155: false} {
		if got := r.wasInCall(r.threads[0], tick); got != want {
			t.Errorf("at %d: in a call is %v", tick, got)
		}
	}
}

func TestAnAllocationAmongRepeatsIsTracedAtItsPoll(t *testing.T) {
	r := newRig(1)
	kept := r.keepTrace()
	r.shared.Log, r.shared.LogStart = new(event.Ring), new(event.Chunk)
	r.add(0, event.Event{Enter: 1000, Exit: 1100, Function: fnWait, Op: event.Empty})
	for enter := uint64(2000); enter <= 6000; enter += 1000 {
		if log := r.shared.Log; enter%2000 == 0 {
			r.shared.LogStart.Records[log.Head] = event.Event{
				Op: event.Allocate, Enter: enter, Function: fnWait, Object: enter, Bytes: 8, Request: uint64(uintptr(unsafe.Pointer(r.rings[0]))),
			}
			log.Head++
		}
		if r.repeat(event.Event{Enter: enter, Exit: enter + 100, Op: event.Empty}); enter%3000 == 0 {
			r.drain(enter + 100)
		}
	}
	var got []string
	for _, line := range kept.lines(t) {
		if strings.Contains(line, "allocate") {
			got = append(got, strings.Fields(line)[0])
		}
	}
	if want := []string{"2100", "4100", "6100"}; !reflect.DeepEqual(got, want) {
		t.Errorf("got allocations at %v, want %v", got, want)
	}
}
