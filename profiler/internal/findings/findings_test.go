package findings

import (
	"testing"

	"commlens/profiler/format"
	"commlens/profiler/internal/run/runtest"
	"commlens/profiler/internal/summary"
	"commlens/profiler/internal/symbol"
)

func bind(world runtest.World, first, count int) {
	for _, rank := range world {
		rank.Process.CPUs = []format.Range{{First: first, Stride: 1, Count: count}}
	}
}

func TestFindings(t *testing.T) {
	for name, c := range map[string]struct {
		change func(runtest.World) runtest.World
		kind   string
		words  []string
	}{
		"healthy": {change: func(w runtest.World) runtest.World { return w }},
		"unbound on enough CPUs": {change: func(w runtest.World) runtest.World {
			bind(w, 0, 4)
			return w
		}},
		"the same CPU of different hosts": {change: func(w runtest.World) runtest.World {
			bind(w, 0, 2)
			w[0].Process.Host, w[1].Process.Host = "other", "other"
			return w
		}},
		"four on two": {func(w runtest.World) runtest.World {
			bind(w, 0, 2)
			w[0].Process.HostCPUs = 2
			return w
		}, "oversubscribed", []string{"4 ranks share 2 CPUs on node0", "at most 5.00 s", "fewer ranks"}},
		"two bound to one": {func(w runtest.World) runtest.World {
			bind(w, 0, 64)
			bind(w[:2], 5, 1)
			return w
		}, "oversubscribed", []string{"2 ranks share 1 CPU on", "binding"}},
		"unbound on a large host, but left in place": {change: func(w runtest.World) runtest.World {
			bind(w, 0, 64)
			w[1].Process.Scheduling = format.Scheduling{QueuedNs: runtest.Second / 10, Migrations: 300}
			return w
		}},
		"moved 1,000 times, and queued for 2 s": {func(w runtest.World) runtest.World {
			bind(w, 0, 64)
			w[1].Process.Scheduling = format.Scheduling{QueuedNs: 2 * runtest.Second, Migrations: 1000}
			return w
		}, "unbound", []string{"rank 1 was moved between CPUs 1,000 times", "waited 2.00 s", "at most 3.00 s", "--bind-to core"}},
		"one computes 10 s and three 2 s": {func(w runtest.World) runtest.World {
			for _, i := range []int{0, 1, 3} {
				w[i].Times.CommNs = 8 * runtest.Second
			}
			return w
		}, "imbalance", []string{"rank 2 computed for 10.0 s", "mean of 4.00 s", "at most 6.00 s"}},
		"an early snapshot is no imbalance": {func(w runtest.World) runtest.World {
			w[1].End, w[1].Times.WallNs = format.End{Kind: format.EndSnapshot}, runtest.Second
			w[2].End = format.End{Kind: format.EndSignal, Code: 11}
			return w[:3]
		}, "partial", []string{"rank 1 left only a snapshot", "rank 2 ended on SIGSEGV", "no readable profile of rank 3"}},
		"lost calls": {func(w runtest.World) runtest.World {
			w[1].Gaps = []format.Gap{{Message: "Some calls were lost.", Partial: true}, {Message: "harmless"}}
			return w
		}, "partial", []string{"rank 1 are partial: Some calls were lost."}},
	} {
		t.Run(name, func(t *testing.T) {
			s, err := summary.Build(c.change(runtest.NewWorld(4)).Save(t), symbol.NewResolver(symbol.Options{}), summary.Options{})
			runtest.Check(t, err)
			switch found := Find(s); {
			case len(found) == 1 && found[0].Kind == c.kind:
				runtest.Contains(t, found[0].Message, c.words...)
			case len(found) > 0 || c.kind != "":
				t.Errorf("got %+v, want %q", found, c.kind)
			}
		})
	}
}

// Rank 1 takes 9 s to receive 1 GB. That is rank 0's fault only if rank 0 got rid
// of it much sooner, over the same kind of path.
func TestLargeMessages(t *testing.T) {
	const gigabyte = 1_000_000_000
	for _, c := range []struct {
		name    string
		sending float64
		to      int32
		late    bool
	}{
		{"sent in 1 s", 1, 1, true},
		{"sent in 9 s", 9, 1, false},
		{"sent in 1 s within a host, while another's crosses slowly", 1, 2, false},
	} {
		s, err := summary.Build(runtest.NewWorld(3).Save(t), symbol.NewResolver(symbol.Options{}), summary.Options{})
		runtest.Check(t, err)
		s.Ranks[1].Host = "other"
		s.Ranks[0].Comm, s.Ranks[1].Comm, s.Ranks[2].Comm = c.sending, 9, 9
		s.Matrix = []summary.Cell{{From: 0, To: c.to, Traffic: summary.Traffic{Messages: 1, Bytes: gigabyte}}}
		if c.to == 2 {
			s.Matrix = append(s.Matrix, summary.Cell{From: 2, To: 1, Traffic: s.Matrix[0].Traffic})
		}
		s.Sites = []summary.Site{{Call: "MPI_Recv", Site: &symbol.Site{}, Counters: summary.Counters{
			Class: format.ClassPointToPoint, Count: 1, Time: 9, MaxRankTime: 9, Volume: summary.Volume{BytesReceived: gigabyte},
		}}}
		runtest.Equal(t, c.name, len(lateSenders(s)) > 0, c.late)
	}
}

func TestACostThatCallsDoNotExplainBlamesNoLine(t *testing.T) {
	s, err := summary.Build(runtest.NewWorld(1).Save(t), symbol.NewResolver(symbol.Options{}), summary.Options{})
	runtest.Check(t, err)
	s.Totals.Cost, s.Job.Settings = 2, map[string]string{"COMMLENS_MEMORY": "runtime", "COMMLENS_QUIET": "1"}
	s.Sites = []summary.Site{{Call: "MPI_Send", Site: &symbol.Site{Location: symbol.Location{Line: 7}}, Counters: summary.Counters{Count: 1000}}}
	found := ownCost(s)[0]
	runtest.Contains(t, found.Message, "1,000 calls do not explain", "at most 2.00 s", "without COMMLENS_MEMORY=runtime, or")
	runtest.Equal(t, "the line", found.Line, 0)
}

// Each case is one rank that runs for 10 s, with one site.
func TestOneBusySite(t *testing.T) {
	for _, c := range []struct {
		call          string
		class         format.Class
		seconds, cost float64
		stakes        map[string]float64
	}{
		{"MPI_Comm_rank", format.ClassLocal, 0, 2, map[string]float64{"profiler_cost": 2}},
		{"MPI_Wtime", format.ClassLocal, 0, 2, map[string]float64{}},
		{"MPI_Alltoall", format.ClassCollective, 8, 0, map[string]float64{"communication": 8}},
		{"MPI_Alltoall", format.ClassCollective, 4, 0, map[string]float64{}},
	} {
		s, err := summary.Build(runtest.NewWorld(1).Save(t), symbol.NewResolver(symbol.Options{}), summary.Options{})
		runtest.Check(t, err)
		s.Totals.Cost = c.cost
		s.Sites = []summary.Site{{Call: c.call, Site: &symbol.Site{}, Counters: summary.Counters{Class: c.class, Count: 1e8, Time: c.seconds, Ranks: 1}}}
		stakes := map[string]float64{}
		for _, finding := range Find(s) {
			stakes[finding.Kind] = finding.AtStake
		}
		runtest.Equal(t, c.call, stakes, c.stakes)
	}
}
