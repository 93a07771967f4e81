package memory

import (
	"cmp"
	"path"
	"slices"

	"commlens/profiler/format"
	"commlens/profiler/internal/units"
	"commlens/profiler/symbol"
)

// The names of what has none.
const (
	NoCall    = "(outside any call)"
	NoType    = "(no type)"
	noLibrary = "(unknown)"
)

// Runtime is what the library had allocated for itself on entry to finalize, on
// the PE with the most. Its lists are by bytes, greatest first.
type Runtime struct {
	Tracked      bool             `json:"tracked"`
	Rank         int              `json:"rank"`
	Bytes        uint64           `json:"bytes"`
	Blocks       uint64           `json:"blocks"`
	PeakBytes    uint64           `json:"peak_bytes"`
	Allocations  uint64           `json:"allocations"`
	UntypedBytes uint64           `json:"untyped_bytes"`
	UntypedShare float64          `json:"untyped_share"`
	ByType       []RuntimeType    `json:"by_type"`
	ByCall       []RuntimeCall    `json:"by_call"`
	ByLibrary    []RuntimeLibrary `json:"by_library"`
	ByFunction   []RuntimeSite    `json:"by_function"`
	BySite       []RuntimeSite    `json:"by_site"`
	Tree         []Node           `json:"tree"` // depth first
	SharedBytes  uint64           `json:"shared_bytes"`
	Shared       []Mapping        `json:"shared"`
}

// Held is what a part of the runtime held: at the end, at the whole runtime's
// peak, and at its own. That of several places in the code is a bound.
type Held struct {
	Bytes       uint64 `json:"bytes"`
	Blocks      uint64 `json:"blocks"`
	AtPeakBytes uint64 `json:"at_peak_bytes"`
	PeakBytes   uint64 `json:"peak_bytes"`
}

func (h *Held) add(more format.Holding, peak uint64) {
	h.Bytes, h.Blocks, h.AtPeakBytes = h.Bytes+more.Bytes, h.Blocks+more.Blocks, h.AtPeakBytes+more.AtPeakBytes
	h.PeakBytes = min(h.PeakBytes+more.PeakBytes, peak)
}

func (h Held) live() uint64   { return h.Bytes }
func (h Held) atPeak() uint64 { return h.AtPeakBytes }

// RuntimeType is the runtime's objects of one type. A type is known only while an
// object lives, so its peak is that of the places that allocate nothing else.
type RuntimeType struct {
	Type      string `json:"type"`
	Bytes     uint64 `json:"bytes"`
	Objects   uint64 `json:"objects"`
	PeakBytes uint64 `json:"peak_bytes"`
}

// RuntimeCall is what the runtime allocated during one function.
type RuntimeCall struct {
	Call string `json:"call"`
	Held
}

// RuntimeLibrary is what the code of one shared library allocated.
type RuntimeLibrary struct {
	Library string `json:"library"`
	Held
}

// RuntimeSite is what one place in the runtime allocated, or one function.
type RuntimeSite struct {
	symbol.Location
	Type string `json:"type"` // of all its live blocks, or empty
	Held
}

// Where names the place, also in a library that has been unloaded.
func (s RuntimeSite) Where() string {
	switch {
	case s.Line != 0 || s.Address != 0 || s.Module == "":
		return s.String()
	case s.Function == "":
		return path.Base(s.Module)
	}
	return s.Function + " (" + path.Base(s.Module) + ")"
}

// Node is the objects of one type that belong to those of the node above it.
type Node struct {
	Type           string `json:"type"`
	Parent         string `json:"parent"` // its type; empty at depth 0
	Depth          int    `json:"depth"`
	Objects        uint64 `json:"objects"`
	OwnBytes       uint64 `json:"own_bytes"`
	InclusiveBytes uint64 `json:"inclusive_bytes"`
}

// Mapping is shared mappings of one kind.
type Mapping struct {
	Name  string `json:"name"`
	Bytes uint64 `json:"bytes"`
	Count uint64 `json:"count"`
}

// describeRuntime takes the zero rank for a run that did not track it.
func describeRuntime(r rank) Runtime {
	recorded, out := &format.Runtime{}, Runtime{}
	if r.Profile != nil {
		recorded, out.Tracked, out.Rank = r.Runtime, true, r.Rank
	}
	total := recorded.Total
	out.Bytes, out.Blocks, out.PeakBytes, out.Allocations = total.Bytes, total.Blocks, total.PeakBytes, total.Allocations

	var calls rows[string, RuntimeCall]
	for _, call := range recorded.Calls {
		name := NoCall
		if call.Function != format.None {
			name = r.Functions[call.Function].Name
		}
		calls.at(name, RuntimeCall{Call: name}).add(call.Held, total.PeakBytes)
	}
	out.ByCall = calls.by(RuntimeCall.live, RuntimeCall.atPeak)

	var libraries rows[string, RuntimeLibrary]
	var functions, sites rows[symbol.Location, RuntimeSite]
	typePeaks := map[int]uint64{}
	for _, origin := range recorded.Origins {
		site := r.origin(origin)
		library := path.Base(cmp.Or(site.Module, noLibrary))
		libraries.at(library, RuntimeLibrary{Library: library}).add(origin.Held, total.PeakBytes)
		function := symbol.Location{Function: site.Function, File: site.File, Module: site.Module}
		functions.at(function, RuntimeSite{Location: function}).add(origin.Held, total.PeakBytes)
		row := sites.at(site.Location, site)
		row.add(origin.Held, total.PeakBytes)
		if row.Type != site.Type {
			row.Type = ""
		}
		typePeaks[origin.Type] += origin.Held.PeakBytes
	}
	out.ByLibrary = libraries.by(RuntimeLibrary.live, RuntimeLibrary.atPeak)
	out.ByFunction = functions.by(RuntimeSite.live, RuntimeSite.atPeak)
	out.BySite = sites.by(RuntimeSite.live, RuntimeSite.atPeak)

	var types rows[int, RuntimeType]
	out.UntypedBytes = total.Bytes
	for i, kind := range recorded.Types {
		types.at(i, RuntimeType{kind.Name, kind.Bytes, kind.Objects, max(kind.Bytes, min(typePeaks[i], total.PeakBytes))})
		out.UntypedBytes -= min(kind.Bytes, out.UntypedBytes)
	}
	out.ByType, out.UntypedShare = types.by(func(t RuntimeType) uint64 { return t.Bytes }), units.Share(out.UntypedBytes, total.Bytes)
	out.Tree = flatten(recorded)

	var shared rows[int, Mapping]
	for i, mapping := range recorded.Mappings {
		out.SharedBytes += shared.at(i, Mapping(mapping)).Bytes
	}
	out.Shared = shared.by(func(m Mapping) uint64 { return m.Bytes })
	return out
}

func (r rank) origin(origin format.RuntimeOrigin) RuntimeSite {
	site := RuntimeSite{Location: symbol.Location{Module: origin.Unloaded}}
	if origin.Unloaded == "" {
		site.Location = r.symbols.Stack(r.Profile, origin.Frame).Location
	}
	if origin.Type != format.None {
		site.Type = r.Runtime.Types[origin.Type].Name
	}
	return site
}

// flatten lists the tree depth first, with the greatest of siblings first.
func flatten(recorded *format.Runtime) []Node {
	inclusive, children := make([]uint64, len(recorded.Tree)), map[int][]int{}
	for i, node := range slices.Backward(recorded.Tree) {
		inclusive[i] += node.Bytes
		if node.Parent != format.None {
			inclusive[node.Parent] += inclusive[i]
		}
		children[node.Parent] = append(children[node.Parent], i)
	}
	list := []Node{}
	var visit func(parent int, name string, depth int)
	visit = func(parent int, name string, depth int) {
		slices.SortFunc(children[parent], func(a, b int) int {
			return cmp.Or(cmp.Compare(inclusive[b], inclusive[a]), a-b)
		})
		for _, i := range children[parent] {
			node, kind := recorded.Tree[i], NoType
			if node.Type != format.None {
				kind = recorded.Types[node.Type].Name
			}
			list = append(list, Node{kind, name, depth, node.Objects, node.Bytes, inclusive[i]})
			visit(i, kind, depth+1)
		}
	}
	visit(format.None, "", 0)
	return list
}
