package rank

import (
	"encoding/binary"
	"math/rand/v2"
	"reflect"
	"runtime"
	"testing"

	"commlens/profiler/format"
	"commlens/profiler/rank/event"
)

// The functions of a made-up build.
const (
	fnInit = iota
	fnMessage
	fnWait
	fnDup
)

const (
	world     = 0x44000000
	worldSize = 8
	ringSize  = 1 << 13
)

// rig plays the C layer, with a clock of one tick to the nanosecond.
type rig struct {
	*recorder
	rings []*event.Ring
}

func newRig(threads int) *rig { return newRigOfSize(threads, worldSize) }

func newRigOfSize(threads int, size int32) *rig {
	var names []*byte
	for _, name := range []string{"Init", "lifecycle", "Message", "p2p", "Wait", "completion", "Dup", "management"} {
		names = append(names, &append([]byte(name), 0)[0])
	}
	shared := &event.Process{Functions: &names[0], WorldSize: size, Now: event.Clock{Ticks: 1e6, MonotonicNs: 1e6}}
	r := &rig{}
	for range threads {
		shared.Rings = &event.Ring{Records: &make([]event.Event, ringSize)[0], Mask: ringSize - 1, Next: shared.Rings}
		r.rings = append(r.rings, shared.Rings)
	}
	r.recorder = newRecorder(shared)
	r.add(0, event.Event{Enter: 1, Exit: 2, Function: fnInit, Op: event.Init})
	r.add(0, event.Event{Exit: 2, Op: event.Data, Flags: event.Continued, Peer: 12})
	payload := r.rings[0].At(1).Payload()
	for i, word := range []uint32{uint32(size) - 1, 1<<32 - 1, uint32(size)} { // the world backwards
		binary.NativeEndian.PutUint32(payload[4*i:], word)
	}
	r.add(0, event.Event{Exit: 2, Op: event.NewGroup, Flags: event.Continued, Request: world, Peer: 1})
	return r
}

func (r *rig) add(thread int, e event.Event) {
	ring := r.rings[thread]
	if ring.Head-ring.Tail == ringSize-1 {
		r.drain(e.Exit)
	}
	*ring.At(ring.Head) = e
	ring.Head++
}

func (r *rig) profile(t *testing.T, now uint64) *format.Profile {
	r.drain(now)
	p := r.export(event.Clock{Ticks: now, MonotonicNs: now})
	p.WorldSize = worldSize
	if err := p.Validate(); err != nil {
		t.Fatal(err)
	}
	return p
}

func post(enter, exit uint64, source int32) event.Event {
	return event.Event{Enter: enter, Exit: exit, Function: fnMessage, Op: event.Receive, Flags: event.Posted, Object: world, Peer: source, Request: 77, Bytes: 1 << 20}
}

func wait(enter, exit, bytes uint64) event.Event {
	return event.Event{Enter: enter, Exit: exit, Function: fnWait, Op: event.Complete, Request: 77, Bytes: bytes}
}

// Thread 1's wait frees a handle, but returns only after thread 0 has been given
// that handle again and has finished with it.
func TestAHandleReusedBeforeItsLastUseIsReported(t *testing.T) {
	r := newRig(2)
	r.add(0, post(10, 20, 1))
	r.add(1, wait(30, 90, 100))
	r.add(0, post(40, 50, 2))
	r.add(0, wait(60, 70, 200))
	p := r.profile(t, 100)
	want := []format.Peer{{Rank: 5, Received: format.Traffic{Messages: 1, Bytes: 200}}, {Rank: 6, Received: format.Traffic{Messages: 1, Bytes: 100}}}
	if !reflect.DeepEqual(p.Peers, want) || p.PendingCount != 0 {
		t.Errorf("got %+v and %d pending, want %+v", p.Peers, p.PendingCount, want)
	}
	if p.Times.CommNs < 60 || p.Times.CommNs > 70 || p.Times.WallNs != 98 {
		t.Errorf("got %+v, want from thread 1's 60 ns up to the union's 70, of 98", p.Times)
	}
}

// A record that ended after the worker read the clock may depend on one that it
// has not seen yet.
func TestLaterRecordsWaitForTheNextDrain(t *testing.T) {
	r := newRig(2)
	r.add(1, wait(30, 40, 100))
	r.drain(15)
	r.add(0, post(10, 20, 1))
	if p := r.profile(t, 50); len(p.Peers) != 1 || p.Peers[0].Received.Bytes != 100 {
		t.Errorf("got %+v", p.Peers)
	}
}

func TestAFreedHandleIsNotTakenForAnUnseenCommunicator(t *testing.T) {
	r := newRig(2)
	send := event.Event{Enter: 15, Exit: 40, Function: fnMessage, Op: event.Send, Object: 9, Peer: 1, Bytes: 5}
	r.add(0, event.Event{Enter: 10, Exit: 11, Function: fnDup, Op: event.Duplicate, Object: world, Request: 9})
	r.add(0, event.Event{Enter: 20, Exit: 21, Function: fnDup, Op: event.Release, Object: 9})
	r.add(1, send) // it began before the free
	send.Enter, send.Exit, send.Peer = 50, 60, 2
	r.add(0, send)
	one := format.Traffic{Messages: 1, Bytes: 5}
	if p := r.profile(t, 100); !reflect.DeepEqual(p.Peers, []format.Peer{{Rank: format.OutsideRank, Sent: one}, {Rank: 6, Sent: one}}) || len(p.Gaps) != 1 {
		t.Errorf("got %+v and %+v", p.Peers, p.Gaps)
	}
}

func TestACallInFlightCounts(t *testing.T) {
	r := newRig(1)
	*r.rings[0].At(r.rings[0].Head) = event.Event{Enter: 40, Function: fnMessage, Op: event.Receive, Object: world, Peer: 3, Detail: 9}
	p := r.profile(t, 100)
	want := format.Operation{Site: 1, Kind: format.OperationReceive, SinceNs: 40, Peer: 4, Tag: 9}
	if got := p.Threads[0].InFlight; got == nil || *got != want || p.Times.CommNs != 60 {
		t.Errorf("got %+v and %d ns, want %+v and 60", got, p.Times.CommNs, want)
	}
}

func TestTotalsOfRandomSendsWithPauses(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	r := newRig(3)
	sent, commNs, paused, now := map[int]format.Traffic{}, [3]uint64{}, false, uint64(2)
	for range 50_000 {
		thread, enter := random.IntN(3), now+random.Uint64N(5000)
		now = enter + random.Uint64N(1<<random.UintN(18))
		e := event.Event{Enter: enter, Exit: now, Caller: random.Uint64N(40), Function: fnMessage, Op: event.Send,
			Object: world, Peer: random.Int32N(worldSize), Bytes: random.Uint64N(3) << 31}
		if random.IntN(500) == 0 {
			e.Enter, e.Op, e.Peer = now, event.Control, random.Int32N(2)
			paused = e.Peer == 0
		} else if peer := worldSize - 1 - int(e.Peer); !paused {
			sent[peer] = format.Traffic{Messages: sent[peer].Messages + 1, Bytes: sent[peer].Bytes + e.Bytes}
			commNs[thread] += now - enter
		}
		r.add(thread, e)
	}
	p := r.profile(t, now)
	got := map[int]format.Traffic{}
	for _, peer := range p.Peers {
		got[peer.Rank] = peer.Sent
	}
	if !reflect.DeepEqual(got, sent) {
		t.Errorf("got %v, want %v", got, sent)
	}
	for i, thread := range p.Threads {
		if thread.CommNs != commNs[i] {
			t.Errorf("thread %d: got %d ns, want %d", i, thread.CommNs, commNs[i])
		}
	}
	if turns := commNs[0] + commNs[1] + commNs[2]; p.Times.CommNs != turns {
		t.Errorf("got %d ns for threads that take turns, want %d", p.Times.CommNs, turns)
	}
	if p.Times.WallNs+p.Times.PausedNs != now-2 {
		t.Errorf("got %+v, want %d ns in all", p.Times, now-2)
	}
}

func TestFreedCommunicatorsCostNoMemory(t *testing.T) {
	r, now := newRig(1), uint64(2)
	heapAfter := func(pairs int) uint64 {
		for range pairs {
			now += 10
			r.add(0, event.Event{Enter: now, Exit: now, Function: fnDup, Op: event.Duplicate, Object: world, Request: now << 4})
			r.add(0, event.Event{Enter: now, Exit: now, Caller: 1, Function: fnDup, Op: event.Release, Object: now << 4})
		}
		var memory runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&memory)
		return memory.HeapAlloc
	}
	if before, after := heapAfter(1000), heapAfter(100_000); after > before+100_000 {
		t.Errorf("the heap grew from %d to %d bytes", before, after)
	}
	if p := r.profile(t, now); len(p.Communicators) != 2 || p.Communicators[1].Freed != 101_000 || len(p.Groups) != 1 {
		t.Errorf("got %+v and %+v", p.Communicators, p.Groups)
	}
}
