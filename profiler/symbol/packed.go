package symbol

import (
	"cmp"
	"maps"
	"slices"

	"commlens/profiler/format"
)

// Packer resolves all that any analysis could ask about a run, whatever its
// options, for the index of a pack.
type Packer struct {
	Resolver *Resolver
	Sources  *Sources // nil to carry no source
	// Lines counts the lines of source that Describe has put in.
	Lines int
}

// Add resolves every address in a profile.
func (k *Packer) Add(p *format.Profile) {
	p.Addresses(func(at format.Frame, isData bool) {
		if isData {
			k.Resolver.Variable(p, at)
		} else if at.Module != format.NoModule {
			k.Resolver.module(p.Modules[at.Module]).places(at.Address)
		}
	})
}

// Describe fills in the modules and the source lines.
func (k *Packer) Describe(index *format.PackIndex) {
	modules := slices.SortedFunc(maps.Values(k.Resolver.modules), func(a, b *module) int { return cmp.Compare(a.id, b.id) })
	lines := map[string][]int{}
	for _, m := range slices.Compact(modules) {
		resolved := format.ResolvedModule{Module: m.recorded, Problem: m.problem, Debug: m.debug}
		for _, address := range slices.Sorted(maps.Keys(m.calls)) {
			resolved.Calls = append(resolved.Calls, format.ResolvedCall{Address: address, Places: m.calls[address]})
			for _, place := range m.calls[address] {
				lines[place.File] = append(lines[place.File], place.Line)
			}
		}
		for _, address := range slices.Sorted(maps.Keys(m.variables)) {
			resolved.Variables = append(resolved.Variables,
				format.ResolvedVariable{Address: address, Name: m.variables[address]})
		}
		index.Modules = append(index.Modules, resolved)
	}
	if k.Sources == nil {
		return
	}
	for _, path := range slices.Sorted(maps.Keys(lines)) {
		for _, excerpt := range k.Sources.Find(path).excerpts(path, lines[path]) {
			index.Sources = append(index.Sources, excerpt)
			k.Lines += len(excerpt.Lines)
		}
	}
}
