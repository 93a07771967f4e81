package rank

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"commlens/profiler/format"
	"commlens/profiler/rank/event"
	"commlens/profiler/rank/internal/trace"
)

// program makes up one thread's records: a loop, which now and then does
// something else, or makes a few calls over and over.
type program struct {
	random  *rand.Rand
	now     uint64
	steady  bool // its calls take much the same time
	records []event.Event
}

func (p *program) call(e event.Event) {
	e.Enter = p.now + p.random.Uint64N(300)
	e.Exit = e.Enter + p.random.Uint64N(1<<p.random.UintN(15))
	if p.steady && p.random.IntN(400) > 0 {
		e.Exit = e.Enter + 20 + p.random.Uint64N(30)
	}
	if e.Flags&event.Continued != 0 {
		e.Enter, e.Exit = p.records[len(p.records)-1].Enter, p.now
	}
	p.now, p.records = e.Exit, append(p.records, e)
}

// step returns a random record, whose unused fields hold rubbish.
func (p *program) step() event.Event {
	r := p.random
	e := event.Event{
		Caller: 1 + r.Uint64N(4), Function: fnMessage, Object: []uint64{world, world, 9}[r.IntN(3)],
		Peer: r.Int32N(5) - 2, Request: 70 + r.Uint64N(4), Bytes: r.Uint64N(3) << r.UintN(20), Detail: r.Uint64N(3),
	}
	ops := []event.Op{
		event.Call, event.Empty, event.Send, event.Send, event.Receive, event.Receive, event.Collective, event.Put, event.Get, event.Fetch,
		event.Complete, event.Complete, event.Complete, event.Start, event.Peek, event.Cancel, event.Cancelled, event.FreeRequest,
	}
	switch e.Op = ops[r.IntN(len(ops))]; {
	case e.Op >= event.Send && e.Op <= event.Collective:
		e.Flags = []event.Flags{0, event.Posted, event.Posted, event.Persistent}[r.IntN(4)]
	case e.Op == event.Start:
		e.Object = e.Request
	}
	if e.Op > event.Empty && r.IntN(5) == 0 {
		e.Flags |= event.Continued
	}
	return e
}

func (p *program) interrupt() {
	switch e := (event.Event{Caller: 9, Function: fnDup}); p.random.IntN(5) {
	case 0:
		e.Op, e.Object, e.Request = event.Duplicate, world, 9
		p.call(e)
	case 1:
		e.Op, e.Object = event.Release, 9
		p.call(e)
	case 2:
		e.Op, e.Peer = event.Control, min(p.random.Int32N(6), 1)
		p.call(e)
	case 3:
		e.Op, e.Flags = []event.Op{event.RegionBegin, event.RegionEnd}[p.random.IntN(2)], event.Continued
		p.call(e)
	default:
		p.call(p.step())
	}
}

// repeat makes some calls many times, with few exceptions.
func (p *program) repeat(loop ...event.Event) {
	p.steady = true
	for i := range p.random.IntN(1500 * len(loop)) {
		e := &loop[i%len(loop)]
		if p.random.IntN(300*len(loop)) == 0 {
			other := p.step()
			field := p.random.IntN(6)
			e.Peer = []int32{e.Peer, other.Peer}[field/5]
			*[]*uint64{&e.Caller, &e.Object, &e.Bytes, &e.Detail, &e.Request}[field%5] = []uint64{other.Caller, other.Object, other.Bytes, other.Detail, other.Request}[field%5]
		}
		p.call(*e)
	}
	p.steady = p.random.IntN(2) == 0
}

// exchange returns a loop that posts or starts some requests, and completes them.
func (p *program) exchange() (loop []event.Event) {
	r := p.random
	var completions []event.Event
	for handle := range 1 + r.Uint64N(4) {
		begin, end := p.step(), p.step()
		begin.Op, begin.Flags, begin.Request = event.Send+event.Op(r.IntN(2)), event.Posted, 70+handle
		if begin.Op == event.Send && r.IntN(2) == 0 {
			begin.Request = 60 // which sends that are complete at once share
		} else if r.IntN(3) == 0 {
			begin.Flags = []event.Flags{event.Persistent, event.Persistent, event.Persistent | event.Declared}[r.IntN(3)]
			p.call(begin)
			begin.Op, begin.Flags, begin.Object = event.Start, 0, begin.Request
		}
		end.Op, end.Request = event.Complete, begin.Request
		end.Flags &= event.Continued
		loop, completions = append(loop, begin), append(completions, end)
	}
	loop = append(loop, completions...)
	for range r.IntN(3) {
		loop = slices.Insert(loop, r.IntN(len(loop)), p.step())
	}
	return loop
}

func randomRecords(seed uint64) ([]event.Event, uint64) {
	p := &program{random: rand.New(rand.NewPCG(seed, 1)), now: 2}
	p.call(event.Event{Function: fnDup, Op: event.Duplicate, Object: world, Request: 9})
	loop := make([]event.Event, 1+p.random.IntN(12))
	for i := range loop {
		loop[i] = p.step()
	}
	for range 200 {
		if p.random.IntN(50) == 0 {
			p.repeat(p.step())
		} else if p.random.IntN(50) == 0 {
			p.repeat(p.exchange()...)
		}
		for _, e := range loop {
			if p.random.IntN(10) == 0 {
				e.Bytes = p.random.Uint64N(1 << 20)
			}
			if p.call(e); p.random.IntN(40) == 0 {
				p.interrupt()
			}
		}
	}
	return p.records, p.now
}

type keptTrace struct {
	*tracer
	blocks bytes.Buffer
}

func (k *keptTrace) Append(block []byte) { k.blocks.Write(block) }

func (r *rig) keepTrace() *keptTrace {
	r.trace = &tracer{recorder: r.recorder, file: new(traceFile)}
	kept := &keptTrace{tracer: r.trace}
	r.trace.Recorder = trace.New(format.TraceHeader{WorldSize: worldSize}, 0, 1, 1<<30, kept)
	r.tracker.Trace(r.trace.Recorder)
	return kept
}

// lines ends the trace, and returns it as text.
func (k *keptTrace) lines(t *testing.T) []string {
	k.Flush(format.TraceComplete)
	path := filepath.Join(t.TempDir(), "rank-0"+format.TraceSuffix)
	if err := os.WriteFile(path, k.blocks.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	var text strings.Builder
	if err := (format.Source{Path: path}).WriteTraceText(&text); err != nil {
		t.Fatal(err)
	}
	return strings.Split(text.String(), "\n")
}

func TestRunsGiveWhatSingleRecordsDo(t *testing.T) {
	for seed := range uint64(180) {
		records, end := randomRecords(seed)
		inRuns, singly := newRig(1), newRig(1)
		var got, want *keptTrace
		if seed%4 == 1 {
			got, want = inRuns.keepTrace(), singly.keepTrace()
		}
		singly.drain(2)
		for _, e := range records {
			inRuns.add(0, e)
			singly.takeOne(singly.threads[0], &e)
		}
		if got, want := inRuns.profile(t, end), singly.profile(t, end); !reflect.DeepEqual(got, want) {
			t.Fatalf("seed %d:\n got %+v\nwant %+v", seed, got, want)
		}
		if got != nil {
			checkSameLines(t, seed, got.lines(t), want.lines(t))
		}
	}
}

func checkSameLines(t *testing.T, seed uint64, got, want []string) {
	if len(got) < 200 || len(got) != len(want) {
		t.Fatalf("seed %d: the traces have %d and %d lines", seed, len(got), len(want))
	}
	for i := range got {
		if got[i] != want[i] {
			t.Fatalf("seed %d, line %d:\n got %s\nwant %s", seed, i, got[i], want[i])
		}
	}
}

func TestMemoryDoesNotGrowWithTheJob(t *testing.T) {
	allocated := func(size int32) uint64 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		r := newRigOfSize(1, size)
		for i := range uint64(5000) {
			r.add(0, event.Event{Enter: 10 * (i + 1), Exit: 10*(i+1) + 5, Function: fnMessage, Op: event.Send + event.Op(i%3), Object: world, Peer: int32(i / 3 % 6)})
		}
		r.drain(1e5)
		if p := r.export(event.Clock{Ticks: 1e5, MonotonicNs: 1e5}); len(p.Peers) != 6 {
			t.Errorf("got %d peers of %d ranks, want 6", len(p.Peers), size)
		}
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	if small, large := allocated(8), allocated(1<<24); large > small+1<<16 {
		t.Errorf("8 ranks took %d bytes, and 16 million %d", small, large)
	}
}

func TestRootsInTurnStayAFewCounters(t *testing.T) {
	const size = 100_000
	r := newRigOfSize(1, size)
	for root := range uint64(size) {
		r.add(0, event.Event{
			Enter: 10 * (root + 1), Exit: 10*(root+1) + 5, Function: fnMessage, Op: event.Collective,
			Object: world, Peer: int32(root), Bytes: 8,
		})
	}
	r.drain(20 * size)
	p := r.export(event.Clock{Ticks: 20 * size, MonotonicNs: 20 * size})
	var want []format.CollectiveSize
	for root := range format.MaxRoots {
		want = append(want, format.CollectiveSize{Root: root, Count: 1, Bytes: 8})
	}
	const others = size - format.MaxRoots
	want = append(want, format.CollectiveSize{Root: format.AnyRank, Count: others, Bytes: 8 * others})
	got := p.Communicators[0].Collectives[0]
	if !reflect.DeepEqual(got.Sizes, want) || len(got.Blocks)+len(p.Peers) > 0 {
		t.Errorf("got %+v and %d peers, want only the sizes %+v", got, len(p.Peers), want)
	}
}

// Each odd rank of 100,000 gets a byte in each call, whose list is several times as long as the ring.
func TestAListOfBlocksLongerThanTheRing(t *testing.T) {
	const size, calls = 100_000, 3
	r := newRigOfSize(1, size)
	var want []format.Block
	for rank := 1; rank < size; rank += 2 {
		want = append(want, format.Block{Rank: rank, Count: 1, Bytes: calls})
	}
	for call := range uint64(calls) {
		r.add(0, event.Event{Enter: 10 * (call + 1), Exit: 10*(call+1) + 5, Function: fnMessage, Op: event.Head})
		e := event.Event{Enter: 10 * (call + 1), Exit: 10*(call+1) + 5, Flags: event.Continued}
		for _, b := range want {
			data, block := e, event.Block{Rank: int32(b.Rank), Count: 1, Use: event.BlockCounted, Low: 1}
			data.Op, data.Peer = event.Data, int32(binary.Size(block))
			if _, err := binary.Encode(data.Payload(), binary.NativeEndian, block); err != nil {
				t.Fatal(err)
			}
			r.add(0, data)
		}
		e.Op, e.Object, e.Peer, e.Bytes = event.Uneven, world, format.NoRank, size/2
		r.add(0, e)
	}
	r.drain(100)
	got := r.export(event.Clock{Ticks: 100, MonotonicNs: 100}).Communicators[0].Collectives[0]
	if got.Count != calls || !reflect.DeepEqual(got.Blocks, want) {
		t.Errorf("got %d calls with %d blocks, want %d calls and each odd rank's block", got.Count, len(got.Blocks), calls)
	}
}

// sendToAll adds a send of 8 bytes to each rank, and returns the tick after them.
func (r *rig) sendToAll(now uint64) uint64 {
	for peer := range r.shared.WorldSize {
		r.add(0, event.Event{Enter: now, Exit: now + 1, Function: fnMessage, Op: event.Send, Object: world, Peer: peer, Bytes: 8})
		now += 2
	}
	return now
}

// These are peers enough to fill the cache of routes, and rounds enough to renew it.
func TestMorePeersThanRoutes(t *testing.T) {
	const peers, rounds = 60_000, 27
	r, now := newRigOfSize(1, peers), uint64(10)
	for range rounds {
		now = r.sendToAll(now)
	}
	r.drain(now)
	p := r.export(event.Clock{Ticks: now, MonotonicNs: now})
	if len(p.Peers) != peers {
		t.Fatalf("got %d peers, want %d", len(p.Peers), peers)
	}
	for _, peer := range p.Peers {
		if want := (format.Traffic{Messages: rounds, Bytes: 8 * rounds}); peer.Sent != want {
			t.Fatalf("got %+v, want %+v sent", peer, want)
		}
	}
}

func TestAPendingRequestKeepsNoForgottenRoutes(t *testing.T) {
	r, now := newRigOfSize(1, 4000), uint64(10)
	heapAfter := func(unloads int) uint64 {
		for range unloads {
			now = r.sendToAll(now)
			r.add(0, post(now, now+1, 1))
			r.add(0, wait(now+2, now+3, 8))
			r.add(0, post(now+4, now+5, 1))
			r.add(0, event.Event{Enter: now + 6, Exit: now + 6, Op: event.Unload, Flags: event.Continued})
			now += 10
		}
		r.drain(now)
		var memory runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&memory)
		runtime.KeepAlive(r)
		return memory.HeapAlloc
	}
	if few, many := heapAfter(2), heapAfter(20); many > few+1<<20 {
		t.Errorf("the heap grew from %d bytes to %d", few, many)
	}
}

// The next communicator takes the freed one's slot in the trace.
func TestAPersistentRequestOutlivesItsCommunicator(t *testing.T) {
	r, now := newRig(1), uint64(10)
	kept := r.keepTrace()
	add := func(e event.Event) {
		e.Enter, e.Exit, e.Function, e.Caller = now, now+1, fnMessage, uint64(e.Op)
		r.add(0, e)
		now += 2
	}
	sendThrice := func() {
		for range 3 {
			add(event.Event{Op: event.Start, Object: 70, Request: 70})
			add(event.Event{Op: event.Complete, Request: 70})
		}
	}
	add(event.Event{Op: event.Duplicate, Object: world, Request: 9})
	add(event.Event{Op: event.Send, Flags: event.Persistent, Object: 9, Request: 70, Bytes: 8})
	sendThrice()
	add(event.Event{Op: event.Release, Object: 9})
	add(event.Event{Op: event.Collective, Object: world, Peer: format.NoRank}) // so that the next has another id
	add(event.Event{Op: event.Duplicate, Object: world, Request: 9})
	sendThrice()
	r.drain(now)
	comms := regexp.MustCompile(`; send comm=\w+`).FindAllString(strings.Join(kept.lines(t), "\n"), -1)
	if len(comms) != 6 || len(slices.Compact(slices.Clone(comms))) != 1 {
		t.Errorf("got %q, want six sends on one communicator", comms)
	}
}
