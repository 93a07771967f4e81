// Package findings reads a summary and says, in plain sentences, what stands
// out. Each kind has one file and one entry in checks.
package findings

import (
	"cmp"
	"slices"

	"commlens/profiler/internal/summary"
)

// Finding is one thing that the user should know.
type Finding struct {
	Kind    string `json:"kind"`
	Message string `json:"message"`
	// AtStake bounds the run time that acting on it could save, in seconds.
	AtStake float64 `json:"at_stake_s"`
	// caveat marks a finding that qualifies all the others, and so comes first.
	caveat bool
}

var checks = []func(*summary.Summary) []Finding{partial, oversubscribed, imbalance}

// Find returns the findings, those with the most at stake first.
func Find(s *summary.Summary) []Finding {
	var caveats, others []Finding
	for _, check := range checks {
		for _, finding := range check(s) {
			if finding.caveat {
				caveats = append(caveats, finding)
			} else {
				others = append(others, finding)
			}
		}
	}
	slices.SortStableFunc(others, func(a, b Finding) int { return cmp.Compare(b.AtStake, a.AtStake) })
	return append(append([]Finding{}, caveats...), others...)
}
