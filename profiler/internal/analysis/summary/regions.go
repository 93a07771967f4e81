package summary

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"commlens/profiler/format"
	"commlens/profiler/internal/units"
)

// regionTree merges the ranks' regions by their names from the root down.
type regionTree struct {
	wanted string // empty for the whole run
	found  bool
	root   regionNode
}

type regionNode struct {
	Region
	children map[string]*regionNode
}

// regionScope is the part of one profile that lies in the wanted region.
type regionScope struct {
	holds          []bool // by index into Profile.Regions
	timeNs, commNs uint64
}

type regionCalls struct {
	commNs, lifecycleNs uint64
	Volume
}

// inclusiveCalls adds up each region's sites and those of its children.
func inclusiveCalls(p *format.Profile) []regionCalls {
	calls := make([]regionCalls, len(p.Regions))
	for i := range p.Sites {
		site := &p.Sites[i]
		calls[site.Region].add(site.BytesSent, site.BytesReceived)
		if class := p.Functions[site.Function].Class; class.Communicates() {
			calls[site.Region].commNs += site.TimeNs
		} else if class == format.ClassLifecycle {
			calls[site.Region].lifecycleNs += site.TimeNs
		}
	}
	for i := len(p.Regions) - 1; i > 0; i-- {
		parent := &calls[p.Regions[i].Parent]
		parent.add(calls[i].BytesSent, calls[i].BytesReceived)
		parent.commNs += calls[i].commNs
		parent.lifecycleNs += calls[i].lifecycleNs
	}
	return calls
}

func (t *regionTree) add(p *format.Profile) regionScope {
	scope := regionScope{holds: make([]bool, len(p.Regions))}
	nodes := make([]*regionNode, len(p.Regions))
	calls := inclusiveCalls(p)
	for i, region := range p.Regions {
		if i == 0 {
			nodes[0], scope.holds[0] = &t.root, t.wanted == ""
			continue
		}
		node := nodes[region.Parent].child(region.Name, region.Parent == 0)
		nodes[i] = node
		node.Count += region.Count
		node.Time += units.FromNs(region.TimeNs)
		node.MaxRankTime = max(node.MaxRankTime, units.FromNs(region.TimeNs))
		node.Comm += units.FromNs(calls[i].commNs)
		node.add(calls[i].BytesSent, calls[i].BytesReceived)

		scope.holds[i] = scope.holds[region.Parent]
		if !scope.holds[i] && (node.Name == t.wanted || node.Path == t.wanted) {
			scope.holds[i], t.found = true, true
			scope.timeNs += elapsedIn(p, region.TimeNs, calls[i].lifecycleNs)
			scope.commNs += calls[i].commNs
		}
	}
	return scope
}

// elapsedIn leaves out of a region's time what the rank's elapsed time lacks too:
// init and finalize, and as far as can be told, what lies beyond them.
func elapsedIn(p *format.Profile, timeNs, lifecycleNs uint64) uint64 {
	if lifecycleNs == 0 {
		return timeNs
	}
	return min(timeNs-min(lifecycleNs, timeNs), p.Times.WallNs)
}

func (n *regionNode) child(name string, top bool) *regionNode {
	// Unbalanced annotations can nest without end, and so would their paths.
	const longestPath = 1000
	if n.children == nil {
		n.children = map[string]*regionNode{}
	}
	if n.children[name] == nil {
		region := Region{Name: name, Path: name}
		if !top {
			region.Path, region.Depth = n.Path+"/"+name, n.Depth+1
			if len(n.Path) > longestPath {
				region.Path = ".../" + name
			}
		}
		n.children[name] = &regionNode{Region: region}
	}
	return n.children[name]
}

// rows lists the tree depth first, the longest of siblings first.
func (t *regionTree) rows() []Region { return t.root.appendChildren([]Region{}) }

func (n *regionNode) appendChildren(rows []Region) []Region {
	for _, child := range sortedRows(n.children, func(a, b regionNode) int {
		return cmp.Or(cmp.Compare(b.Time, a.Time), cmp.Compare(a.Name, b.Name))
	}) {
		rows = child.appendChildren(append(rows, child.Region))
	}
	return rows
}

func (t *regionTree) checkWanted() error {
	const maxNamed = 20
	if t.wanted == "" || t.found {
		return nil
	}
	var paths []string
	for _, region := range t.rows() {
		paths = append(paths, region.Path)
	}
	if len(paths) == 0 {
		return fmt.Errorf("there is no region %q: the program marked none; commlens.h shows how", t.wanted)
	}
	if len(paths) > maxNamed {
		paths = append(slices.Clip(paths[:maxNamed]), "...")
	}
	return fmt.Errorf("there is no region %q; the regions are %s", t.wanted, strings.Join(paths, ", "))
}
