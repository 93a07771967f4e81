package runs

import (
	"cmp"
	"maps"
	"slices"

	"commlens/profiler/internal/units"
)

// Group is the sum of the runs of one program or user.
type Group struct {
	Name      string  `json:"name"`
	Runs      int     `json:"runs"`
	CommShare float64 `json:"comm_share"` // the runs' shares, weighted by core time
	CoreTime
	Causes []Cause `json:"causes"` // the greatest loss first
}

// Cause is the runs of a group that have one kind of top finding, or none.
type Cause struct {
	Kind    string  `json:"kind"`
	Runs    int     `json:"runs"`
	Lost    float64 `json:"lost_core_s"`
	Example string  `json:"run"` // the one that lost most
}

// Groupings are the ways to group runs, by name.
var Groupings = map[string]func(Run) string{
	"program": func(r Run) string { return r.Program },
	"user":    func(r Run) string { return r.User },
}

// Sum adds up the runs that have the same name. The greatest loss comes first.
func Sum(all []Run, nameOf func(Run) string) []Group {
	groups := []Group{}
	for name, members := range partition(all, nameOf) {
		group := Total(members)
		group.Name = name
		groups = append(groups, group)
	}
	slices.SortFunc(groups, func(a, b Group) int { return cmp.Or(cmp.Compare(b.Lost, a.Lost), cmp.Compare(a.Name, b.Name)) })
	return groups
}

// Total adds up runs as one group without a name.
func Total(all []Run) Group {
	group := Group{Runs: len(all), Causes: []Cause{}}
	var communicating float64
	for _, r := range all {
		group.Used += r.Used
		group.Lost += r.Lost
		communicating += r.CommShare * r.Used
	}
	group.CommShare = units.Share(communicating, group.Used)
	byKind := partition(all, func(r Run) string { return r.Finding.Kind })
	for _, kind := range slices.Sorted(maps.Keys(byKind)) {
		members := byKind[kind]
		cause := Cause{Kind: kind, Runs: len(members), Example: slices.MinFunc(members, Orders["lost"]).Path}
		for _, r := range members {
			cause.Lost += r.Lost
		}
		group.Causes = append(group.Causes, cause)
	}
	slices.SortStableFunc(group.Causes, func(a, b Cause) int { return cmp.Compare(b.Lost, a.Lost) })
	return group
}

func partition(all []Run, nameOf func(Run) string) map[string][]Run {
	parts := map[string][]Run{}
	for _, r := range all {
		parts[nameOf(r)] = append(parts[nameOf(r)], r)
	}
	return parts
}
