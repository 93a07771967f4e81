package summary

import (
	"cmp"
	"slices"

	"commlens/profiler/format"
	"commlens/profiler/internal/units"
	"commlens/profiler/run"
	"commlens/profiler/symbol"
)

// communicatorKey is what all members agree on. The two sides of an
// intercommunicator see its groups the other way round, so those are sorted.
type communicatorKey struct {
	id     uint64
	groups [2]string
	site   *symbol.Site // only for freed ones, which have no id
}

type communicatorTable map[communicatorKey]*Communicator

func (t communicatorTable) add(p *format.Profile, symbols *symbol.Resolver) {
	for _, c := range p.Communicators {
		row := Communicator{Collectives: []Collective{}}
		if c.Group != format.None {
			row.Size, row.Members = p.Groups[c.Group].Size(), run.FormatRanges(p.Groups[c.Group].Members)
		}
		if c.RemoteGroup != format.None {
			row.RemoteMembers = run.FormatRanges(p.Groups[c.RemoteGroup].Members)
		}
		key := communicatorKey{
			id: c.ID, groups: [2]string{min(row.Members, row.RemoteMembers), max(row.Members, row.RemoteMembers)},
		}
		if c.Site != format.None {
			site := symbols.Site(p, c.Site)
			row.MadeBy, row.Location = p.Functions[p.Sites[c.Site].Function].Name, site.Location
			if c.ID == 0 {
				key.site = site
			}
		} else if row.Size <= 1 && len(c.Collectives) == 0 {
			continue // each rank's unused MPI_COMM_SELF
		}
		merged := t[key]
		if merged == nil {
			merged = &row
			t[key] = merged
		}
		merged.Name = cmp.Or(merged.Name, c.Name)
		merged.Freed = max(merged.Freed, c.Freed)
		for _, collective := range c.Collectives {
			merged.addCollective(p.Functions[collective.Function].Name, collective)
		}
	}
}

func (c *Communicator) addCollective(name string, collective format.Collective) {
	at := slices.IndexFunc(c.Collectives, func(known Collective) bool { return known.Name == name })
	if at < 0 {
		at = len(c.Collectives)
		c.Collectives = append(c.Collectives, Collective{Name: name})
	}
	row := &c.Collectives[at]
	row.Count += collective.Count
	row.Time += units.FromNs(collective.TimeNs)
	row.add(collective.BytesSent, collective.BytesReceived)
	c.Time += units.FromNs(collective.TimeNs)
}

func (t communicatorTable) rows() []Communicator {
	for _, c := range t {
		slices.SortStableFunc(c.Collectives, func(a, b Collective) int { return cmp.Compare(b.Time, a.Time) })
	}
	return sortedRows(t, func(a, b Communicator) int {
		return cmp.Or(cmp.Compare(b.Time, a.Time), cmp.Compare(a.Members, b.Members), cmp.Compare(a.Name, b.Name),
			cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Address, b.Address),
			cmp.Compare(a.Freed, b.Freed))
	})
}
