package runs

import (
	"path"
	"slices"
	"time"
)

// Filter selects runs. A field that is empty selects all.
type Filter struct {
	// Each list holds names or shell patterns, of which one must match.
	Users, Programs, Jobs, Findings []string

	Since, Until time.Time // of the start; Until is not included
	MinRanks     int
}

// Apply removes the runs that are not selected.
func (f Filter) Apply(all []Run) []Run {
	return slices.DeleteFunc(all, func(r Run) bool { return !f.selects(r) })
}

func (f Filter) selects(r Run) bool {
	return matches(f.Users, r.User) && matches(f.Programs, r.Program) && matches(f.Jobs, r.JobID) &&
		matches(f.Findings, r.Finding.Kind) && r.WorldSize >= f.MinRanks &&
		!r.Start.Before(f.Since) && (f.Until.IsZero() || r.Start.Before(f.Until))
}

func matches(patterns []string, name string) bool {
	return len(patterns) == 0 || slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, name) // a malformed pattern is only a name
		return matched || pattern == name
	})
}
