package heap

import (
	"maps"
	"runtime"
	"slices"
	"testing"
	"unsafe"

	"pgregory.net/rapid"

	"commlens/profiler/format"
	"commlens/profiler/rank/event"
	"commlens/profiler/rank/internal/process"
)

// The model adds everything up again after each request.
func TestAHeapAgreesWithAPlainModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const sites, slots, slotBytes = 4, 600, 100
		type modelBlock struct{ site, bytes uint64 }
		var h Heap
		var peak uint64
		var atPeak, ownPeak [sites]uint64
		live := map[uint64]modelBlock{}
		for range rapid.IntRange(0, 900).Draw(t, "requests") {
			address := slotBytes * rapid.Uint64Range(1, slots).Draw(t, "slot")
			b := modelBlock{rapid.Uint64Range(0, sites-1).Draw(t, "site"), rapid.Uint64Range(0, slotBytes-1).Draw(t, "bytes")}
			r := Request{Site: int(b.site), Address: address, Bytes: b.bytes}
			if _, taken := live[address]; taken {
				r.Old = address // a reallocation in place, or with an odd size a free
			}
			if live[address] = b; r.Old != 0 && b.bytes%2 == 1 {
				r.Address, r.Bytes = 0, 0
				delete(live, address)
			}
			h.Apply(r)
			var total uint64
			var held [sites]uint64
			for _, b := range live {
				total, held[b.site] = total+b.bytes, held[b.site]+b.bytes
				ownPeak[b.site] = max(ownPeak[b.site], held[b.site])
			}
			if total > peak {
				peak, atPeak = total, held
			}
		}
		got := h.Export(Clock{})
		for _, site := range got.Sites {
			if site.AtPeakBytes != atPeak[site.Site] || site.PeakBytes != ownPeak[site.Site] {
				t.Fatalf("got %+v, want %d at the peak and %d at its own", site, atPeak[site.Site], ownPeak[site.Site])
			}
		}
		if got.PeakBytes != peak || got.Allocations-got.Frees != uint64(len(live)) || len(got.BadFrees) > 0 {
			t.Fatalf("got %+v, want a peak of %d and %d blocks", got, peak, len(live))
		}
		for address, b := range live {
			if b.bytes > 0 && h.blocks.holding(address+b.bytes-1).address != address || h.blocks.holding(address+b.bytes) != nil {
				t.Fatalf("the block at %d does not end after %d bytes", address, b.bytes)
			}
		}
	})
}

func TestTheIndexSplitsAndEmpties(t *testing.T) {
	const count, coprime = 10 * longestRun, 37
	var x index
	for i := range uint64(count) {
		x.insert(block{address: 8 + 8*(i*coprime%count), bytes: 8})
	}
	for address := uint64(8); address <= 8*count; address += 8 {
		if b := x.holding(address + 7); b == nil || b.address != address {
			t.Fatalf("got %+v, want the block at %d", b, address)
		}
		x.remove(address)
	}
	if len(x.runs) != 0 {
		t.Errorf("%d runs are left", len(x.runs))
	}
}

func TestPointersAndUnloadsShapeTheCensus(t *testing.T) {
	// A table, the buffer that it points to, and a newer block that points back.
	words := make([]uint64, 3*8)
	var pinner runtime.Pinner
	pinner.Pin(&words[0])
	defer pinner.Unpin()
	address := func(i int) uint64 { return uint64(uintptr(unsafe.Pointer(&words[8*i]))) }
	words[1], words[2*8] = address(1), address(0)

	r := NewRuntime(func(message string) { t.Error(message) })
	named := func(e event.Event, name string) {
		data := event.Event{Op: event.Data, Peer: int32(len(name))}
		copy(data.Payload(), name)
		r.Apply(&data)
		r.Apply(&e)
	}
	named(event.Event{Op: event.RegionBegin}, "table")
	r.Apply(&event.Event{Op: event.Allocate, Object: address(0), Bytes: 16, Caller: 1000})
	named(event.Event{Op: event.RegionEnd}, "table")
	named(event.Event{Op: event.Unload, Object: 900, Bytes: 200}, "gone.so")
	r.Apply(&event.Event{Op: event.Allocate, Object: address(1), Bytes: 32, Caller: 1000})
	r.Apply(&event.Event{Op: event.Allocate, Object: address(2), Bytes: 64, Caller: 1000})
	r.Apply(&event.Event{Op: event.Allocate, Object: 4096, Bytes: 128, Caller: 1000}) // unmapped

	got := r.Export(func(address uint64) format.Frame { return format.Frame{Address: address} }, func(uint16) int { return 0 })
	want := []format.RuntimeNode{
		{Parent: format.None, Type: 0, Bytes: 16, Objects: 1}, {Parent: 0, Type: format.None, Bytes: 32, Objects: 1},
		{Parent: format.None, Type: format.None, Bytes: 64 + 128, Objects: 2},
	}
	if !slices.Equal(got.Tree, want) {
		t.Errorf("got the tree %+v, want %+v", got.Tree, want)
	}
	byLibrary := map[string]uint64{}
	for _, origin := range got.Origins {
		byLibrary[origin.Unloaded] += origin.Held.Bytes
	}
	if !maps.Equal(byLibrary, map[string]uint64{"gone.so": 16, "": 32 + 64 + 128}) {
		t.Errorf("got %v, want the library that went kept apart from the next at its address", byLibrary)
	}
}

// BenchmarkCredit gives the CPU time of crediting one put to its array.
func BenchmarkCredit(b *testing.B) {
	for name, arrays := range map[string]uint64{"one array": 1, "8 arrays in turn": 8} {
		b.Run(name, func(b *testing.B) {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			targets := Targets{Symmetric: new(Heap), Windows: new(Windows)}
			for i := range uint64(8) {
				targets.Symmetric.Apply(Request{Site: int(i), Address: 4096 * (i + 1), Bytes: 4096})
			}
			records := make([]event.Event, 128)
			for i := range records {
				records[i] = event.Event{Op: event.Put, Bytes: 8, Request: 4096 * (uint64(i)%arrays + 1)}
			}
			before := process.ThreadNs()
			for b.Loop() {
				targets.Credit(records)
			}
			b.ReportMetric(float64(process.ThreadNs()-before)/float64(b.N*len(records)), "ns/put")
		})
	}
}
