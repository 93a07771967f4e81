package memory

import (
	"testing"

	"commlens/profiler/format"
	"commlens/profiler/internal/runtest"
	"commlens/profiler/symbol"
)

func TestTheFullestPEIsReportedByLine(t *testing.T) {
	world := runtest.NewWorld(3)
	world[0].Process.PeakResident, world[2].Symmetric.PeakBytes = 1<<30, 999
	pe := world[1]
	site := func(address uint64) int { return pe.Call("shmem_malloc", format.ClassHeap, address, 1, 1, 0) }
	pe.Symmetric = format.Heap{PeakBytes: 1000, LiveBytes: 30, Failed: 1, Sites: []format.HeapSite{
		{Site: site(0x10), Allocations: 1, PeakBytes: 10, LiveBytes: 10},
		{Site: site(0x20), Allocations: 4, PeakBytes: 970},
		{Site: site(0x10), Allocations: 2, PeakBytes: 20, LiveBytes: 20},
	}}
	usage, err := Analyse(world.Save(t), symbol.NewResolver(symbol.Options{}), nil)
	runtest.Check(t, err)
	heap := usage.Symmetric
	runtest.Equal(t, "heap", []uint64{uint64(heap.Rank), heap.PeakBytes, heap.LiveBytes, heap.Failed}, []uint64{1, 1000, 30, 1})
	runtest.Equal(t, "resident", usage.Resident.RankResident, RankResident{0, 1 << 30})
	var rows [][4]uint64
	for _, site := range heap.Sites {
		rows = append(rows, [4]uint64{site.Address, site.Allocations, site.PeakBytes, site.LiveBytes})
	}
	runtest.Equal(t, "sites", rows, [][4]uint64{{0x20, 4, 970, 0}, {0x10, 3, 30, 30}})
}

func TestCopiesOfALineThatTakeTurnsShareOnePeak(t *testing.T) {
	world := runtest.NewWorld(1)
	site := func(address uint64) int { return world[0].Call("shmem_malloc", format.ClassHeap, address, 1, 1, 0) }
	kept, refused, first, second, free := site(0x10), site(0x10), site(0x20), site(0x20), site(0x30)
	world[0].Symmetric = format.Heap{
		PeakBytes: 1030, Allocations: 3, Frees: 2, StepCount: 6,
		Failed: 1, Failures: []format.HeapFailure{{Site: refused, Bytes: 1 << 40, Count: 1}},
		Sites: []format.HeapSite{{Site: kept, PeakBytes: 1000}, {Site: first, PeakBytes: 20}, {Site: second, PeakBytes: 30}},
		Steps: []format.HeapStep{
			{Site: kept, Bytes: 1000}, {Site: first, Bytes: 20}, {Site: free, Block: 2}, {Site: second, Bytes: 30}, {Site: free, Block: 4},
			{Site: refused, Bytes: 1 << 40},
		},
	}
	usage, err := Analyse(world.Save(t), symbol.NewResolver(symbol.Options{}), nil)
	runtest.Check(t, err)
	var peaks []uint64
	for _, site := range usage.Symmetric.Sites {
		peaks = append(peaks, site.PeakBytes)
	}
	runtest.Equal(t, "peaks", peaks, []uint64{1000, 30})
}
