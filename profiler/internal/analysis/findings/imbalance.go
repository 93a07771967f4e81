package findings

import (
	"fmt"

	"commlens/profiler/format"
	"commlens/profiler/internal/analysis/summary"
	"commlens/profiler/internal/units"
	"commlens/profiler/run"
)

// unevenLoad tells of a slow host if that explains it, and otherwise of ranks.
func unevenLoad(s *summary.Summary) []Finding {
	found := imbalance(s)
	if len(found) > 0 {
		if host := slowHost(s); host != nil {
			return host
		}
	}
	return found
}

// excess returns how much longer than the mean the most loaded rank computes.
func excess(s *summary.Summary) float64 {
	_, most := s.LoadExtremes()
	return most.Compute() * (1 - s.Efficiency.LoadBalance)
}

// excessWork is excess without the time in which ranks had no CPU.
func excessWork(s *summary.Summary) float64 {
	var most, all float64
	for _, rank := range s.Ranks {
		most, all = max(most, work(rank)), all+work(rank)
	}
	return most - all/float64(len(s.Ranks))
}

// slowHost looks for a host whose every rank computes longer than any other.
func slowHost(s *summary.Summary) []Finding {
	_, most := s.LoadExtremes()
	quickestThere, slowestElsewhere, there := most.Compute(), 0.0, 0
	for _, rank := range s.Ranks {
		if rank.Host == most.Host {
			quickestThere, there = min(quickestThere, rank.Compute()), there+1
		} else {
			slowestElsewhere = max(slowestElsewhere, rank.Compute())
		}
	}
	if there < 2 || s.Job.Hosts < 2 || len(s.Job.Programs) > 1 || !matters(s, quickestThere-slowestElsewhere) {
		return nil
	}
	lost := most.Compute() - slowestElsewhere
	return Finding{
		Kind: "slow_node", AtStake: lost,
		Message: fmt.Sprintf("All %d ranks on %s computed for %s or more, and no other rank for over %s. Unless they have more work, that host is slow: a run without it would save %s. Try one, and compare with `commlens diff`.",
			there, most.Host, units.Seconds(quickestThere), units.Seconds(slowestElsewhere), gain(s, lost)),
	}.pointTo(s, "Ranks wait longest at", communicates)
}

func communicates(site summary.Site) bool { return site.Class.Communicates() }

// imbalance tells of ranks that compute much longer than the mean.
func imbalance(s *summary.Summary) []Finding {
	_, most := s.LoadExtremes()
	over := excess(s)
	if !matters(s, over) || len(contention(s)) > 0 && !matters(s, excessWork(s)) {
		return nil
	}
	mean := most.Compute() - over
	var loaded []int
	for _, rank := range s.Ranks {
		// A rank that saved much earlier than the others only seems to do less.
		if s.Region == "" && rank.End != format.EndFinalize && rank.Wall < (1-leastShare)*s.Totals.Elapsed {
			return nil
		}
		if rank.Compute() > mean+over/2 {
			loaded = append(loaded, rank.Rank)
		}
	}
	upTo := ""
	if len(loaded) > 1 {
		upTo = "up to "
	}
	return Finding{
		Kind: "imbalance", AtStake: over,
		Message: fmt.Sprintf("The load is uneven: %s computed for %s%s, against a mean of %s. Even work would save %s. With a trace, `commlens waits` names the computation.",
			run.NameRanks(loaded), upTo, units.Seconds(most.Compute()), units.Seconds(mean), gain(s, over)),
	}.pointTo(s, "Ranks wait longest at", communicates)
}
