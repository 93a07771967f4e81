package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Messages and links are both about a hundredth of a real machine's, which leaves
// the times as they would be and keeps the simulation's own arithmetic short.
const (
	simulatedSpeed = 100e6 // bytes a second
	simulatedRanks = 64
	waitTick       = 4e-9 // seconds
)

// simulatedNetwork has its own routes, so that the simulation owes nothing to the tool's.
type simulatedNetwork struct {
	title  string
	spec   string // for --topology; empty for the snapshot
	hosts  int    // the first of the nodes
	names  []string
	tables map[int][]byte // by switch: the port for each host's LID
	links  []simulatedLink
	byPort map[[2]int]int
	port   func(at, to int) int // by which a node sends to a host
}

type simulatedLink struct{ from, fromPort, to, toPort int }

func newSimulatedNetwork(title string, hosts int) *simulatedNetwork {
	n := &simulatedNetwork{title: title, hosts: hosts, byPort: map[[2]int]int{}, tables: map[int][]byte{}}
	for host := range hosts {
		n.names = append(n.names, "n"+strconv.Itoa(host))
	}
	return n
}

func (n *simulatedNetwork) cable(a, aPort, b, bPort int) {
	n.byPort[[2]int{a, aPort}], n.byPort[[2]int{b, bPort}] = len(n.links), len(n.links)+1
	n.links = append(n.links, simulatedLink{a, aPort, b, bPort}, simulatedLink{b, bPort, a, aPort})
}

// simulatedTorus routes in dimension order.
func simulatedTorus(x, y, z int) *simulatedNetwork {
	n := newSimulatedNetwork(fmt.Sprintf("torus %dx%dx%d", x, y, z), x*y*z)
	n.spec = strings.Replace(n.title, " ", ":", 1)
	dims, strides := []int{x, y, z}, []int{1, x, x * y}
	for host := range n.hosts {
		for d, size := range dims {
			at := host / strides[d] % size
			n.cable(host, 2*d+1, host+((at+1)%size-at)*strides[d], 2*d+2)
		}
	}
	n.port = func(at, to int) int {
		for d, size := range dims {
			if up := (to/strides[d]%size - at/strides[d]%size + size) % size; 2*up > size {
				return 2*d + 2
			} else if up > 0 {
				return 2*d + 1
			}
		}
		return 0
	}
	return n
}

// simulatedFatTree chooses the spine by the destination, as a subnet manager does.
func simulatedFatTree(leaves, perLeaf, spines int) *simulatedNetwork {
	n := newSimulatedNetwork(fmt.Sprintf("fat tree %d:1", perLeaf/spines), leaves*perLeaf)
	firstSpine := n.hosts + leaves
	for leaf := range leaves {
		n.names = append(n.names, "leaf"+strconv.Itoa(leaf))
		for i := range perLeaf {
			n.cable(leaf*perLeaf+i, 1, n.hosts+leaf, 1+i)
		}
		for spine := range spines {
			n.cable(n.hosts+leaf, 1+perLeaf+spine, firstSpine+spine, 1+leaf)
		}
	}
	for spine := range spines {
		n.names = append(n.names, "spine"+strconv.Itoa(spine))
	}
	n.port = func(at, to int) int {
		switch {
		case at < n.hosts:
			return 1
		case at >= firstSpine:
			return 1 + to/perLeaf
		case at-n.hosts == to/perLeaf:
			return 1 + to%perLeaf
		}
		return 1 + perLeaf + to%spines
	}
	for node := n.hosts; node < len(n.names); node++ {
		n.tables[node] = []byte{255} // no host has LID 0
		for host := range n.hosts {
			n.tables[node] = append(n.tables[node], byte(n.port(node, host)))
		}
	}
	return n
}

// scenario is a job on a machine that it shares. All of it follows from its seed.
type scenario struct {
	seed    int
	network *simulatedNetwork
	hosts   []int // the job's, which it fills
	box     [3]int
	others  []otherPair
}

// otherPair is two hosts of another job, with some ranks that send from one to the other.
type otherPair struct {
	from, to, streams int
	pause             float64 // the mean, in seconds
}

func newScenario(seed int) *scenario {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	s := &scenario{seed: seed}
	switch seed % 4 {
	case 0:
		s.network = simulatedFatTree(16, 8, 8)
	case 1:
		s.network = simulatedTorus(6, 6, 6)
	case 2:
		s.network = simulatedFatTree(16, 8, 4)
	case 3:
		s.network = simulatedTorus(8, 4, 4)
	}
	s.box = [][3]int{{16, 16, 16}, {32, 16, 8}, {24, 24, 8}}[random.IntN(3)]

	// A busy scheduler leaves scattered runs of free hosts.
	for wanted := simulatedRanks >> random.IntN(3); len(s.hosts) < wanted; {
		first, length := random.IntN(s.network.hosts), 1+random.IntN(6)
		for host := first; host < min(first+length, s.network.hosts) && len(s.hosts) < wanted; host++ {
			if !slices.Contains(s.hosts, host) {
				s.hosts = append(s.hosts, host)
			}
		}
	}
	slices.Sort(s.hosts)
	free := slices.DeleteFunc(random.Perm(s.network.hosts), func(host int) bool { return slices.Contains(s.hosts, host) })
	for i := range 8 + random.IntN(21) {
		s.others = append(s.others, otherPair{free[2*i], free[2*i+1], 4 + random.IntN(13), 1e-3 * random.Float64()})
	}
	return s
}

func (s *scenario) String() string {
	return fmt.Sprintf("%d\t%s\t%d\t%d", s.seed, s.network.title, len(s.hosts), len(s.others))
}

// platform returns SimGrid's description, with the routes that are used.
func (s *scenario) platform() string {
	n := s.network
	var text strings.Builder
	text.WriteString("<?xml version='1.0'?>\n<!DOCTYPE platform SYSTEM \"https://simgrid.org/simgrid.dtd\">\n<platform version=\"4.1\"><zone id=\"all\" routing=\"Full\">\n")
	for _, name := range n.names[:n.hosts] {
		fmt.Fprintf(&text, "<host id=%q speed=\"1Gf\"/>\n", name)
	}
	for link := range n.links {
		fmt.Fprintf(&text, "<link id=\"%d\" bandwidth=\"%.0fBps\" latency=\"100ns\"/>\n", link, simulatedSpeed)
	}
	route := func(from, to int) {
		fmt.Fprintf(&text, "<route src=%q dst=%q symmetrical=\"NO\">", n.names[from], n.names[to])
		for at := from; at != to; {
			link := n.byPort[[2]int{at, n.port(at, to)}]
			fmt.Fprintf(&text, "<link_ctn id=\"%d\"/>", link)
			at = n.links[link].to
		}
		text.WriteString("</route>\n")
	}
	for _, from := range s.hosts {
		for _, to := range s.hosts {
			if from != to {
				route(from, to)
			}
		}
	}
	for _, pair := range s.others {
		route(pair.from, pair.to)
	}
	return text.String() + "</zone></platform>\n"
}

// streams returns the other jobs' senders. Each period has other bursts.
func (s *scenario) streams(period int) string {
	const meanBurst = 1e-3 * simulatedSpeed
	var text strings.Builder
	for i, pair := range s.others {
		for stream := range pair.streams {
			fmt.Fprintf(&text, "n%d n%d %g %g %d\n", pair.from, pair.to, meanBurst/float64(pair.streams), pair.pause, ((s.seed*100+i)*100+stream)*10+period)
		}
	}
	return text.String()
}

// inOrder returns the host of each rank, as a launcher would place them.
func (s *scenario) inOrder() (names []string) {
	for _, host := range s.hosts {
		names = append(names, slices.Repeat(s.network.names[host:host+1], simulatedRanks/len(s.hosts))...)
	}
	return names
}

// snapshot turns the monitor's counters into what `commlens fabric snapshot` saves.
// With none, it is the bare network.
func (n *simulatedNetwork) snapshot(counters string, window time.Duration) ([]byte, error) {
	type object = map[string]any
	var nodes, links []object
	for i, name := range n.names {
		nodes = append(nodes, object{"name": name, "description": name, "switch": i >= n.hosts, "table": n.tables[i]})
	}
	for _, l := range n.links {
		link := object{
			"from": n.names[l.from], "from_node": l.from, "from_port": l.fromPort,
			"to": n.names[l.to], "to_node": l.to, "to_port": l.toPort, "speed_bytes_per_s": simulatedSpeed,
		}
		if len(n.tables) > 0 && l.from < n.hosts {
			link["lid"] = 1 + l.from
		}
		links = append(links, link)
	}
	read := 0
	for line := range strings.Lines(counters) {
		var link int
		var bytes, wait float64
		if _, err := fmt.Sscan(line, &link, &bytes, &wait); err == nil { // SimGrid's own loopback has a name
			links[link]["delta"] = object{"time_s": window.Seconds(), "xmit_bytes": uint64(bytes), "xmit_wait": uint64(wait / waitTick)}
			read++
		}
	}
	if counters == "" {
		return json.Marshal(object{"snapshot_version": 1, "nodes": nodes, "links": links})
	} else if read != len(links) {
		return nil, fmt.Errorf("the monitor read %d of %d links", read, len(links))
	}
	now := time.Now()
	return json.Marshal(object{"snapshot_version": 1, "since": now.Add(-window), "time": now, "nodes": nodes, "links": links})
}
