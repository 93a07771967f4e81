package findings

import (
	"fmt"

	"commlens/profiler/format"
	"commlens/profiler/internal/run"
	"commlens/profiler/internal/summary"
	"commlens/profiler/internal/units"
)

// imbalance tells of ranks that compute much longer than the mean.
func imbalance(s *summary.Summary) []Finding {
	const (
		leastShare = 0.1  // of the run
		leastGain  = 0.02 // seconds; scheduling noise alone can reach less
	)
	_, most := s.LoadExtremes()
	mean := most.Compute() * s.Efficiency.LoadBalance
	gain := most.Compute() - mean
	if gain < leastGain || gain < leastShare*s.Totals.Elapsed {
		return nil
	}
	var loaded []int
	for _, rank := range s.Ranks {
		// A rank that saved much earlier than the others only seems to do less.
		if s.Region == "" && rank.End != format.EndFinalize && rank.Wall < (1-leastShare)*s.Totals.Elapsed {
			return nil
		}
		if rank.Compute() > mean+gain/2 {
			loaded = append(loaded, rank.Rank)
		}
	}
	upTo := ""
	if len(loaded) > 1 {
		upTo = "up to "
	}
	return []Finding{{
		Kind: "imbalance", AtStake: gain,
		Message: fmt.Sprintf("The load is uneven: %s computed for %s%s, against a mean of %s. Even work would save at most %s, %s of the time.",
			run.NameRanks(loaded), upTo, units.Seconds(most.Compute()), units.Seconds(mean), units.Seconds(gain), units.Percent(gain/s.Totals.Elapsed)),
	}}
}
