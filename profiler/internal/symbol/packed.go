package symbol

import (
	"cmp"
	"maps"
	"slices"

	"commlens/profiler/format"
)

// module answers for one build, from its files or from a pack, and remembers
// its answers for the next pack.
type module struct {
	id        uint64
	recorded  format.Module
	problem   string // why its files could not be read
	debug     bool
	image     *image // empty if the answers come from a pack
	calls     map[uint64][]format.Place
	variables map[uint64]string
}

// buildOf returns what all copies of a build have in common.
func buildOf(m format.Module) format.Module {
	if m.BuildID != "" {
		return format.Module{BuildID: m.BuildID}
	}
	return m
}

// newModule prefers what a pack says, unless this machine's files tell more.
func newModule(id uint64, recorded format.Module, packed *format.ResolvedModule, search []string) *module {
	m := &module{id: id, recorded: recorded, image: &image{}, calls: map[uint64][]format.Place{}, variables: map[uint64]string{}}
	if packed == nil || !packed.Debug {
		if err := m.image.load(recorded, search); err != nil {
			m.problem = err.Error()
		}
		m.debug = m.image.debug != nil
		if packed == nil || m.debug || packed.Problem != "" && m.problem == "" {
			return m
		}
	}
	m.image, m.problem, m.debug = &image{}, packed.Problem, packed.Debug
	for _, call := range packed.Calls {
		m.calls[call.Address] = call.Places
	}
	for _, variable := range packed.Variables {
		m.variables[variable.Address] = variable.Name
	}
	return m
}

func (m *module) places(returnAddress uint64) []format.Place {
	if m.calls[returnAddress] == nil {
		for _, l := range m.image.locate(returnAddress) {
			m.calls[returnAddress] = append(m.calls[returnAddress], format.Place{Function: l.Function, File: l.File, Line: l.Line})
		}
	}
	return m.calls[returnAddress]
}

// locate returns the frames of a return address, the innermost inlined first.
func (m *module) locate(returnAddress uint64) []Location {
	var frames []Location
	for _, place := range m.places(returnAddress) {
		frame := Location{Function: place.Function, File: place.File, Line: place.Line, Module: m.recorded.Path}
		if place.Line == 0 {
			frame.Address = returnAddress
		}
		frames = append(frames, frame)
	}
	return frames
}

func (m *module) variable(address uint64) string {
	if _, ok := m.variables[address]; !ok {
		m.variables[address] = readable(m.image.variables[address])
	}
	return m.variables[address]
}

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
	resolve := func(frames ...format.Frame) {
		for _, frame := range frames {
			if frame.Module != format.NoModule {
				k.Resolver.module(p.Modules[frame.Module]).places(frame.Address)
			}
		}
	}
	for i := range p.Sites {
		resolve(p.Sites[i].Stack...)
	}
	if p.Runtime != nil {
		for _, origin := range p.Runtime.Origins {
			resolve(origin.Frame)
		}
	}
	for _, target := range p.Targets {
		if target.Variable != nil {
			k.Resolver.Variable(p, *target.Variable)
		}
	}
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
			resolved.Variables = append(resolved.Variables, format.ResolvedVariable{Address: address, Name: m.variables[address]})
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
