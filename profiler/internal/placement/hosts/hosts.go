// Package hosts reads which hosts a job may use, how many ranks each takes,
// and how a host's cores are arranged.
package hosts

import (
	"fmt"
	"slices"
	"strings"

	"commlens/profiler/internal/topology"
	"commlens/profiler/internal/units"
)

// Host is one host of an allocation.
type Host struct {
	Name  string // as the list first spells it
	Node  int    // in the network; without one, its own index
	Slots int
}

// Allocation is the distinct hosts of a list.
type Allocation struct {
	Source string
	Hosts  []Host

	order   []stretch
	network *topology.Network
	byNode  map[int]int
	byShort map[string][]int // without a network
}

// stretch is slots of one host that a launcher fills in a row.
type stretch struct{ host, slots int }

// Options say how many slots a host has where its list does not.
type Options struct {
	// Counts replaces the list's own: one for all hosts, or one for each.
	Counts []int
	// Usual is the slots of each host in a list of bare, distinct names; 0 means 1.
	// In any other list, a bare name is one slot.
	Usual int
}

// New finds a list's hosts in a network, which may be nil.
func New(list *List, network *topology.Network, options Options) (*Allocation, error) {
	a := &Allocation{Source: list.Source, network: network, byNode: map[int]int{}, byShort: map[string][]int{}}
	bare := true
	for _, entry := range list.Entries {
		host, node, err := a.find(entry.Name)
		if err != nil && entry.Line > 0 {
			return nil, fmt.Errorf("%s: line %d: %w", list.Source, entry.Line, err)
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", list.Source, err)
		}
		bare = bare && host < 0 && entry.Slots == Unspecified
		if host < 0 {
			host = len(a.Hosts)
			a.Hosts, a.byNode[node] = append(a.Hosts, Host{Name: entry.Name, Node: node}), host
			if short := topology.ShortName(strings.ToLower(entry.Name)); network == nil {
				a.byShort[short] = append(a.byShort[short], host)
			}
		}
		if entry.Slots == Unspecified {
			entry.Slots = 1
		}
		a.order = append(a.order, stretch{host, entry.Slots})
	}
	return a, a.count(options, bare)
}

// Whole returns every host of a network.
func Whole(source string, network *topology.Network, options Options) (*Allocation, error) {
	a := &Allocation{Source: source, network: network, byNode: make(map[int]int, network.Hosts)}
	for host, node := range network.Nodes[:network.Hosts] {
		a.Hosts = append(a.Hosts, Host{Name: node.Name, Node: host})
		a.order = append(a.order, stretch{host, 1})
		a.byNode[host] = host
	}
	return a, a.count(options, true)
}

// count settles each host's slots.
func (a *Allocation) count(options Options, bare bool) error {
	counts := options.Counts
	if counts == nil && bare && options.Usual > 0 {
		counts = []int{options.Usual}
	}
	if len(counts) > 1 && len(counts) != len(a.Hosts) {
		return fmt.Errorf("%s has %s, and there are %d counts of slots",
			a.Source, units.Plural(len(a.Hosts), "host"), len(counts))
	} else if counts != nil {
		a.order = a.order[:len(a.Hosts)]
		for host := range a.Hosts {
			a.order[host] = stretch{host, counts[host%len(counts)]}
		}
	}
	for _, s := range a.order {
		a.Hosts[s.host].Slots = min(a.Hosts[s.host].Slots+s.slots, MaxSlots)
	}
	return nil
}

// find returns a name's host, or -1 if it is new, and its node.
func (a *Allocation) find(name string) (host, node int, err error) {
	node = len(a.Hosts)
	if a.network != nil {
		node, err = a.network.Host(name)
		if err != nil {
			return -1, node, err
		} else if host, ok := a.byNode[node]; ok {
			return host, node, nil
		}
		return -1, node, nil
	}
	name = strings.TrimSuffix(strings.ToLower(name), ".")
	short := topology.ShortName(name)
	known := a.byShort[short]
	for _, host := range known {
		other := strings.TrimSuffix(strings.ToLower(a.Hosts[host].Name), ".")
		if other == name || other == short && len(known) == 1 {
			return host, host, nil
		}
	}
	if name == short && len(known) == 1 {
		return known[0], known[0], nil
	} else if name == short && len(known) > 1 {
		return -1, node, fmt.Errorf("%q fits both %s and %s; use a full name",
			name, a.Hosts[known[0]].Name, a.Hosts[known[1]].Name)
	}
	return -1, node, nil
}

// Index returns a host's place in Hosts by its short or full name, or -1.
func (a *Allocation) Index(name string) int {
	host, _, _ := a.find(name)
	return host
}

// Slots returns the slots of all hosts.
func (a *Allocation) Slots() (slots int) {
	for _, host := range a.Hosts {
		slots += host.Slots
	}
	return slots
}

// InOrder returns each rank's host if they fill the slots as they are listed.
func (a *Allocation) InOrder(ranks int) ([]int, error) {
	if slots := a.Slots(); slots < ranks {
		return nil, fmt.Errorf("too few slots: %s has %s on %s, for %s", a.Source,
			units.Plural(slots, "slot"), units.Plural(len(a.Hosts), "host"), units.Plural(ranks, "rank"))
	}
	hosts, used := make([]int, 0, ranks), make([]int, len(a.Hosts))
	for _, s := range a.order {
		count := min(s.slots, ranks-len(hosts), a.Hosts[s.host].Slots-used[s.host])
		hosts = append(hosts, slices.Repeat([]int{s.host}, count)...)
		used[s.host] += count
	}
	return hosts, nil
}
