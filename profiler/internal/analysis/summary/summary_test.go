package summary_test

import (
	"math"
	"runtime"
	"testing"

	"commlens/profiler/format"
	"commlens/profiler/internal/analysis/summary"
	"commlens/profiler/internal/runtest"
	"commlens/profiler/internal/traffic"
	"commlens/profiler/run"
	"commlens/profiler/symbol"
)

const second = runtest.Second

func build(t *testing.T, world runtest.World, options summary.Options) *summary.Summary {
	t.Helper()
	s, err := summary.Build(world.Save(t), symbol.NewResolver(symbol.Options{}), options)
	runtest.Check(t, err)
	return s
}

func near(t *testing.T, what string, got, want float64) {
	t.Helper()
	if math.Abs(got-want) > 1e-9 {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestCallsSitesAndEfficiency(t *testing.T) {
	world := runtest.NewWorld(2)
	world[0].Call("MPI_Send", format.ClassPointToPoint, 0x10, 2, second, 100)
	// Rank 1 numbers its functions and modules differently.
	world[1].Call("MPI_Comm_rank", format.ClassLocal, 0x30, 1, second/2, 0)
	world[1].Call("MPI_Send", format.ClassPointToPoint, 0x10, 1, 2*second, 100)
	world[1].Call("MPI_Send", format.ClassPointToPoint, 0x20, 8, second/2, 1024)
	world[1].Call("MPI_Recv", format.ClassPointToPoint, 0x40, 0, 0, 0)
	world[1].Modules = []format.Module{{}, {Path: "/local/copy/app", BuildID: "abcd"}}
	for _, site := range world[1].Sites {
		site.Stack[0].Module = 1
	}
	s := build(t, world, summary.Options{})

	// The ranks compute for 8 and 4 of 10 seconds.
	near(t, "load balance", s.Efficiency.LoadBalance, 6.0/8)
	near(t, "communication", s.Efficiency.Communication, 8.0/10)
	near(t, "parallel", s.Efficiency.Parallel, 6.0/10)
	runtest.Equal(t, "calls", len(s.Calls), 2)
	send := s.Calls[0].Counters
	send.Durations = nil
	runtest.Equal(t, "MPI_Send", send, summary.Counters{
		Class: format.ClassPointToPoint, Count: 11, Time: 8, Min: 0.5, Max: 2, Ranks: 2, MaxRank: 1, MaxRankTime: 6,
		Volume: summary.Volume{BytesSent: 3*100 + 8*1024},
		Sizes:  []summary.SizeBin{{Min: 64, Max: 127, Count: 3}, {Min: 1024, Max: 2047, Count: 8}},
	})
	counts := map[uint64]uint64{}
	for _, site := range s.Sites {
		counts[site.Address] = site.Count
	}
	runtest.Equal(t, "counts by site", counts, map[uint64]uint64{0x10: 3, 0x20: 8, 0x30: 1})
}

func TestMatrixFollowsTheData(t *testing.T) {
	moved := func(messages, bytes uint64) format.Traffic { return format.Traffic{Messages: messages, Bytes: bytes} }
	cell := func(from, to int32, messages, bytes uint64) traffic.Cell {
		return traffic.Cell{From: from, To: to, Counts: traffic.Counts{Messages: messages, Bytes: bytes}}
	}
	world := runtest.NewWorld(3)
	world[0].Peers = []format.Peer{
		{Rank: 0, Sent: moved(1, 0), Received: moved(1, 0)},
		{Rank: 1, Sent: moved(2, 20), Put: moved(1, 300), Received: moved(5, 50)},
		{Rank: 2, Received: moved(7, 70)},
		{Rank: format.OutsideRank, Sent: moved(9, 90)},
	}
	world[1].Peers = []format.Peer{{Rank: 0, Sent: moved(6, 60), Received: moved(2, 20), Got: moved(1, 4000)}}
	s := build(t, world[:2], summary.Options{})
	runtest.Equal(t, "matrix", s.Matrix, []traffic.Cell{cell(0, 0, 1, 0), cell(0, 1, 4, 4320), cell(1, 0, 6, 60), cell(2, 0, 7, 70)})
	runtest.Equal(t, "heaviest", traffic.Heaviest(s.Matrix, 2), []traffic.Cell{s.Matrix[1], s.Matrix[3]})
	runtest.Equal(t, "outside", s.Outside, traffic.Counts{Messages: 9, Bytes: 90})
	runtest.Equal(t, "missing", s.Missing, []int{2})

	s = build(t, world, summary.Options{Ranks: run.Selection{{First: 1, Stride: 1, Count: 1}}})
	runtest.Equal(t, "rank 1's matrix", s.Matrix, []traffic.Cell{cell(0, 1, 3, 4020), cell(1, 0, 6, 60)})
}

func TestRegionsIncludeTheirChildren(t *testing.T) {
	world := runtest.NewWorld(2)
	for _, rank := range world {
		rank.Regions = append(rank.Regions,
			format.Region{Name: "solve", Count: 1, TimeNs: 8 * second},
			format.Region{Name: "halo", Parent: 1, Count: 5, TimeNs: 3 * second},
			format.Region{Name: "halo", Count: 1, TimeNs: second})
		for region := range 4 {
			site := rank.Call("MPI_Send", format.ClassPointToPoint, 0x10, 1, second, 1<<region)
			rank.Sites[site].Region = region
		}
	}
	runtest.Equal(t, "solve", build(t, world, summary.Options{}).Regions[0], summary.Region{
		Name: "solve", Path: "solve", Count: 2, Time: 16, MaxRankTime: 8, Comm: 4, Volume: summary.Volume{BytesSent: 2 * (2 + 4)},
	})
	for region, want := range map[string][3]float64{"solve": {8, 2, 2 + 4}, "solve/halo": {3, 1, 4}, "halo": {4, 2, 4 + 8}} {
		s := build(t, world, summary.Options{Region: region})
		runtest.Equal(t, region, [3]float64{s.Ranks[0].Wall, s.Ranks[0].Comm, float64(s.Calls[0].BytesSent) / 2}, want)
	}
	_, err := summary.Build(world.Save(t), symbol.NewResolver(symbol.Options{}), summary.Options{Region: "slove"})
	if err == nil {
		t.Fatal("an unknown region was accepted")
	}
	runtest.Contains(t, err.Error(), "solve, solve/halo, halo")
}

func TestInitIsNoPartOfARegionsEfficiency(t *testing.T) {
	world := runtest.NewWorld(2)
	for i, rank := range world {
		rank.Regions = append(rank.Regions,
			format.Region{Name: "main", Count: 1, TimeNs: []uint64{9, 20}[i] * second},
			format.Region{Name: "start", Parent: 1, Count: 1, TimeNs: 5 * second})
		site := rank.Call("MPI_Init", format.ClassLifecycle, 0x10, 1, 5*second, 0)
		rank.Sites[site].Region = 2
	}
	ranks := build(t, world, summary.Options{Region: "main"}).Ranks
	runtest.Equal(t, "less init, and at most the rank's", []float64{ranks[0].Wall, ranks[1].Wall}, []float64{9 - 5, 10})
}

func TestTimelinesOfDifferentResolutions(t *testing.T) {
	world := runtest.NewWorld(2)
	world[0].Times.WallNs = 3 * second
	world[0].Timeline = format.Timeline{BinNs: second, BytesSent: []uint64{1, 2, 4}, HeapBytes: []uint64{5, 9, 1}}
	world[1].Timeline = format.Timeline{BinNs: 2 * second, BytesSent: []uint64{10, 20}, CommNs: []uint64{second}}
	s := build(t, world, summary.Options{})
	runtest.Equal(t, "timeline", s.Timeline, []summary.Interval{
		{End: 2, Wall: 4, Comm: 1, Volume: summary.Volume{BytesSent: 13}, HeapBytes: 9},
		{Start: 2, End: 4, Wall: 3, Volume: summary.Volume{BytesSent: 24}, HeapBytes: 1},
	})
	runtest.Equal(t, "in one row", s.CoarseTimeline(1),
		[]summary.Interval{{End: 4, Wall: 7, Comm: 1, Volume: summary.Volume{BytesSent: 37}, HeapBytes: 9}})
}

func TestTimelinesOfSlightlyDifferentClocks(t *testing.T) {
	world := runtest.NewWorld(3)
	for i, binNs := range []uint64{1000, 1001, 999} {
		world[i].Timeline = format.Timeline{BinNs: binNs, BytesSent: []uint64{1, 10}}
	}
	timeline := build(t, world, summary.Options{}).Timeline
	runtest.Equal(t, "bytes", []uint64{timeline[0].BytesSent, timeline[len(timeline)-1].BytesSent}, []uint64{3, 30})
}

func TestCommunicatorsMergeAcrossMembers(t *testing.T) {
	world := runtest.NewWorld(4)
	for i, rank := range world {
		site := rank.Call("MPI_Comm_split", format.ClassManagement, 0x10, 3, 1, 0)
		rank.Groups = append(rank.Groups, format.Group{Members: []format.Range{{First: i % 2, Stride: 2, Count: 2}}})
		rank.Communicators = append(rank.Communicators, format.Communicator{
			Group: 1, RemoteGroup: format.None, Site: site, Freed: 3, Collectives: []format.Collective{{Count: 5, TimeNs: second}},
		})
	}
	s := build(t, world, summary.Options{})
	runtest.Equal(t, "communicators", len(s.Communicators), 3)
	for i, members := range []string{"0,2", "1,3"} {
		c := s.Communicators[i]
		runtest.Equal(t, "row", []any{c.Members, c.MadeBy, c.Freed, c.Collectives[0].Count}, []any{members, "MPI_Comm_split", uint64(3), uint64(10)})
	}
}

func TestAWaitShowsThePeerOfItsRequest(t *testing.T) {
	world := runtest.NewWorld(2)
	rank := world[1]
	rank.End.Kind = format.EndSnapshot
	rank.Threads = []format.Thread{{
		InFlight: &format.Operation{Site: rank.Call("MPI_Wait", format.ClassCompletion, 0x10, 0, 0, 0), SinceNs: 7 * second, Peer: format.NoRank},
		Awaited:  []format.Operation{{Site: rank.Call("MPI_Irecv", format.ClassPointToPoint, 0x20, 1, 1, 0), Kind: format.OperationReceive, Tag: 5}},
	}}
	call := build(t, world, summary.Options{}).InFlight[0]
	runtest.Equal(t, "in flight", []any{call.Rank, call.Call, call.Since, call.Partner()}, []any{1, "MPI_Wait", 3.0, "from rank 0, tag 5"})
}

// BenchmarkLargeRun summarises a stencil code of 65,536 ranks, each with 100
// sites and 26 neighbours, and reports the memory taken from the system.
func BenchmarkLargeRun(b *testing.B) {
	const size = 1 << 16
	dir := b.TempDir()
	for i := range size {
		rank := runtest.NewRank(i, size)
		for site := range uint64(100) {
			rank.Call("MPI_Send", format.ClassPointToPoint, site, 1000, site*uint64(i), 8*site)
		}
		for peer := range 26 {
			moved := format.Traffic{Messages: 1000, Bytes: 1 << 20}
			rank.Peers = append(rank.Peers, format.Peer{Rank: (i + size + (peer-13)*40) % size, Sent: moved, Received: moved})
		}
		rank.Save(b, dir)
	}
	for b.Loop() {
		r, err := run.Open(dir)
		runtest.Check(b, err)
		s, err := summary.Build(r, symbol.NewResolver(symbol.Options{}), summary.Options{})
		runtest.Check(b, err)
		runtest.Equal(b, "calls", s.Calls[0].Count, size*100*1000)
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(memory.Sys>>20), "MiB")
}
