package export

import (
	"maps"
	"slices"

	"commlens/profiler/format"
	"commlens/profiler/internal/analysis/memory"
	"commlens/profiler/run"
)

// eachProfile visits the selected ranks' profiles, and notes what they lack.
func (e *Export) eachProfile(visit func(*format.Profile)) (err error) {
	var unfinished []int
	gaps := map[string]string{}
	e.Coverage, err = e.run.Each(e.Ranks, func(p *format.Profile) {
		if p.End.Kind != format.EndFinalize {
			unfinished = append(unfinished, p.Rank)
		}
		for _, gap := range p.Gaps {
			if gap.Partial {
				gaps[gap.Kind] = gap.Message
			}
		}
		visit(p)
	})
	if len(e.Coverage.Missing) > 0 {
		e.note("There is no readable profile of %s.", run.NameRanks(e.Coverage.Missing))
	}
	if len(unfinished) > 0 {
		e.note("The run is partial: %s did not finalize.", run.NameRanks(unfinished))
	}
	for _, kind := range slices.Sorted(maps.Keys(gaps)) {
		e.note("%s", gaps[kind])
	}
	return err
}

func (e *Export) profileOf(rank int) (*format.Profile, error) {
	return e.run.File(rank, format.ProfileSuffix).Profile()
}

// regionPath returns the names of a region and those around it, outermost first.
func regionPath(p *format.Profile, region int) []string {
	var names []string
	for ; region > 0; region = p.Regions[region].Parent {
		names = append(names, p.Regions[region].Name)
	}
	slices.Reverse(names)
	return names
}

// eachHeapSite visits the sites of the pools that the program allocates from.
func eachHeapSite(p *format.Profile, visit func(pool string, site *format.HeapSite)) {
	names := []string{"symmetric", "alloc_mem", "windows"}
	for pool, heap := range []*format.Heap{&p.Symmetric, p.AllocMem, p.Windows} {
		for i := 0; heap != nil && i < len(heap.Sites); i++ {
			visit(names[pool], &heap.Sites[i])
		}
	}
}

// eachRuntimeCall visits what the runtime allocated for itself during each function.
func eachRuntimeCall(p *format.Profile, visit func(call string, held format.Holding)) {
	if p.Runtime == nil {
		return
	}
	for _, call := range p.Runtime.Calls {
		name := memory.NoCall
		if call.Function != format.None {
			name = p.Functions[call.Function].Name
		}
		visit(name, call.Held)
	}
}
