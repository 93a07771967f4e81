package memory

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"commlens/profiler/format"
)

// The kinds of thing that can grow. Types and sites are two views of the same
// bytes of the runtime.
const (
	KindType      = "type"
	KindSite      = "site"
	KindShared    = "shared"
	KindSymmetric = "symmetric"
)

// Scaling is how memory grows over several runs.
type Scaling struct {
	Growth     []Growth   `json:"growth"` // the steepest first
	Steps      []Growth   `json:"steps"`
	Projection Projection `json:"projection"`
}

// Growth is the fit of one type, site or mapping.
type Growth struct {
	Name       string   `json:"name"`
	Kind       string   `json:"kind"`
	Type       string   `json:"type"`     // of a site's blocks, or empty
	Measured   []uint64 `json:"measured"` // in each of Projection.Runs
	PerPE      float64  `json:"bytes_per_pe"`
	PerLocalPE float64  `json:"bytes_per_local_pe"`
	Fit        string   `json:"fit"`
	R2         float64  `json:"r_squared"`
	Projected
}

// Projected is bytes at the projection's size. High takes the steepest step of
// each poor fit, where Bytes takes the flattest.
type Projected struct {
	Bytes uint64 `json:"projected_bytes"`
	High  uint64 `json:"projected_high_bytes"`
}

// Projection is the totals of one PE in a larger job.
type Projection struct {
	Size
	Runs []Sized `json:"runs"` // smallest first
	// Verified is set if the runs tell all PEs from those on a node. Otherwise
	// all growth but that of shared mappings is taken to follow all PEs.
	Verified  bool      `json:"verified"`
	Runtime   Projected `json:"runtime"`
	Shared    Projected `json:"shared"`
	Symmetric Projected `json:"symmetric"`
}

// Sized is one of the runs.
type Sized struct {
	Dir string `json:"run"`
	Size
	RuntimeBytes uint64 `json:"runtime_bytes"`
}

type series struct{ kind, name string }

// sample is the most that any rank of a run had of each thing.
type sample struct {
	bytes    map[series]uint64
	totals   map[string]uint64 // by kind
	types    map[series]string
	hosts    map[string]int
	software map[string]bool
	programs map[string]bool
}

func (s *sample) add(r rank) {
	if s.bytes == nil {
		*s = sample{map[series]uint64{}, map[string]uint64{}, map[series]string{}, map[string]int{}, map[string]bool{}, map[string]bool{}}
	}
	s.hosts[r.Process.Host]++
	s.programs[r.Process.Program] = true
	for _, library := range r.Process.Libraries {
		s.software[library] = true
	}
	own, totals := map[series]uint64{}, map[string]uint64{KindSymmetric: r.Symmetric.PeakBytes}
	for _, site := range r.Symmetric.Sites {
		own[series{KindSymmetric, r.place(site.Site).String()}] += site.AtPeakBytes
	}
	runtime := cmp.Or(r.Runtime, &format.Runtime{})
	totals[KindSite] = runtime.Total.Bytes
	for _, kind := range runtime.Types {
		own[series{KindType, kind.Name}] += kind.Bytes
	}
	for _, origin := range runtime.Origins {
		if origin.Held.Bytes > 0 {
			site := r.origin(origin)
			key := series{KindSite, site.Where()}
			own[key], s.types[key] = own[key]+origin.Held.Bytes, site.Type
		}
	}
	for _, mapping := range runtime.Mappings {
		own[series{KindShared, mapping.Name}] += mapping.Bytes
		totals[KindShared] += mapping.Bytes
	}
	for key, bytes := range own {
		s.bytes[key] = max(s.bytes[key], bytes)
	}
	for kind, bytes := range totals {
		s.totals[kind] = max(s.totals[kind], bytes)
	}
}

func (u *Usage) size() Size {
	return Size{u.WorldSize, slices.Max(slices.Collect(maps.Values(u.sample.hosts)))}
}

func names(set map[string]bool) string { return strings.Join(slices.Sorted(maps.Keys(set)), " and ") }

// checkRuns explains why some runs cannot be fitted together, or returns nil.
func checkRuns(runs []*Usage) error {
	const fewest = 3
	first := runs[0]
	var sizes []int
	for _, u := range runs {
		switch a, b := &first.sample, &u.sample; {
		case names(a.programs) != names(b.programs):
			return fmt.Errorf("the runs are of different programs: %s ran %s, and %s ran %s", first.Dir,
				names(a.programs), u.Dir, names(b.programs))
		case names(a.software) != names(b.software):
			return fmt.Errorf("the runs used different libraries: %s had %s, and %s had %s", first.Dir,
				names(a.software), u.Dir, names(b.software))
		case !u.Runtime.Tracked && (u.Symmetric.Allocations == 0 ||
			slices.ContainsFunc(runs, func(u *Usage) bool { return u.Runtime.Tracked })):
			return fmt.Errorf("%s does not hold the runtime's memory; record every run with COMMLENS_MEMORY=runtime", u.Dir)
		}
		sizes = append(sizes, u.WorldSize)
	}
	sizes = slices.Compact(sizes)
	if len(sizes) < fewest {
		return errors.New("too few sizes: telling growth from a single step takes runs at 3 or more numbers of PEs, such as 2, 4 and 8; these have only " +
			strings.ReplaceAll(strings.Trim(fmt.Sprint(sizes), "[]"), " ", " and "))
	}
	return nil
}

// Scale fits each type, site and mapping of some runs, and projects it to a
// size. Without PerNode, that has the largest run's.
func Scale(runs []*Usage, at Size) (*Scaling, error) {
	runs = slices.SortedStableFunc(slices.Values(runs), func(a, b *Usage) int {
		return cmp.Or(a.WorldSize-b.WorldSize, a.size().PerNode-b.size().PerNode)
	})
	if err := checkRuns(runs); err != nil {
		return nil, err
	}
	s := &Scaling{Growth: []Growth{}, Steps: []Growth{}}
	var sizes []Size
	types := map[series]string{}
	for _, u := range runs {
		sizes = append(sizes, u.size())
		s.Projection.Runs = append(s.Projection.Runs, Sized{u.Dir, u.size(), u.Runtime.Bytes})
		for key := range u.sample.bytes {
			types[key] = u.sample.types[key]
		}
	}
	largest, from := runs[len(runs)-1], sizes[len(sizes)-1]
	at.PerNode = min(cmp.Or(at.PerNode, from.PerNode), at.PEs)
	s.Projection.Size, s.Projection.Verified = at, separable(sizes)
	project := func(bytes uint64, l line) Projected {
		local := float64(bytes) + l.perLocalPE*float64(at.PerNode-from.PerNode)
		reach := func(slope float64) uint64 {
			return uint64(min(max(local+slope*float64(at.PEs-from.PEs)+0.5, 0), 1<<63))
		}
		return Projected{reach(l.perPE), max(reach(l.perPE), reach(l.steepest))}
	}

	sums := map[string]line{}
	for _, key := range slices.SortedFunc(maps.Keys(types),
		func(a, b series) int { return cmp.Or(cmp.Compare(b.kind, a.kind), cmp.Compare(a.name, b.name)) }) {
		g, bytes := Growth{Name: key.name, Kind: key.kind, Type: types[key]}, []float64{}
		for _, u := range runs {
			g.Measured, bytes = append(g.Measured, u.sample.bytes[key]), append(bytes, float64(u.sample.bytes[key]))
		}
		l, rises := fit(sizes, bytes)
		if key.kind == KindShared && !s.Projection.Verified { // only a node's PEs can share memory
			perLocal := float64(from.PEs-sizes[0].PEs) / float64(from.PerNode-sizes[0].PerNode)
			l.perPE, l.steepest, l.perLocalPE = 0, 0, l.perPE*perLocal
		}
		g.PerPE, g.PerLocalPE, g.Fit, g.R2, g.Projected = l.perPE, l.perLocalPE, l.quality, l.r2, project(largest.sample.bytes[key], l)
		if rises && l.quality == FitStep {
			s.Steps = append(s.Steps, g)
		} else if rises {
			s.Growth = append(s.Growth, g)
		}
		sum := sums[key.kind]
		sums[key.kind] = line{perPE: sum.perPE + l.perPE, perLocalPE: sum.perLocalPE + l.perLocalPE, steepest: sum.steepest + l.steepest}
	}
	slices.SortStableFunc(s.Growth, func(a, b Growth) int {
		return cmp.Or(cmp.Compare(b.PerPE, a.PerPE), cmp.Compare(b.PerLocalPE, a.PerLocalPE))
	})
	rise := func(g Growth) uint64 { return slices.Max(g.Measured) - slices.Min(g.Measured) }
	slices.SortStableFunc(s.Steps, func(a, b Growth) int { return cmp.Compare(rise(b), rise(a)) })
	total := func(kind string) Projected { return project(largest.sample.totals[kind], sums[kind]) }
	s.Projection.Runtime, s.Projection.Shared, s.Projection.Symmetric = total(KindSite), total(KindShared), total(KindSymmetric)
	return s, nil
}
