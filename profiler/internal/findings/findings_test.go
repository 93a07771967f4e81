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
