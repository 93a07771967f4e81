package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"commlens/profiler/internal/fabric"
	"commlens/profiler/internal/topology"
)

// The tree has three levels and full bisection.
const (
	leafHosts = 20
	podLeaves = 25
	podHosts  = leafHosts * podLeaves
	speed     = 25e9
)

// source sweeps a fabric in which every counter of traffic and waiting changes at
// random, which is the worst case for the history.
type source struct {
	pods     int
	jobs     *jobSet
	reroute  time.Duration
	routings int
	routed   time.Time
	last     *fabric.Sweep
	jobRates []float64 // by link
}

func (s *source) Close() error { return nil }

func (s *source) Sweep(context.Context) (*fabric.Sweep, error) {
	sweep := &fabric.Sweep{Time: time.Now()}
	if s.last == nil || s.reroute > 0 && sweep.Time.Sub(s.routed) >= s.reroute {
		network, err := routedTree(s.pods, s.routings)
		if err != nil {
			return nil, err
		}
		sweep.Network, s.routings, s.routed = network, s.routings+1, sweep.Time
	} else {
		sweep.Network = s.last.Network
	}
	sweep.Readings = make([]fabric.Reading, len(sweep.Network.Links))
	for link := range sweep.Readings {
		r := &sweep.Readings[link]
		if s.last != nil {
			*r = s.last.Readings[link]
			seconds := sweep.Time.Sub(s.last.Time).Seconds()
			usual := float64(uint32(link)*2654435761) / (1 << 32)
			load := usual*usual*usual*0.5*(0.9+0.2*rand.Float64()) + s.jobRates[link]/speed
			r.Values[fabric.XmitBytes] += uint64(min(1, load)*speed*seconds) &^ 3
			r.Values[fabric.XmitWait] += 1 + uint64(load*load*1e5*seconds*rand.Float64())
			if link%30011 == 7 && rand.IntN(20) == 0 {
				r.Values[fabric.SymbolErrors]++
			}
		}
		r.Known = fabric.All
		r.After = time.Duration(link)*time.Microsecond + rand.N(200*time.Microsecond)
	}
	if s.last == nil || s.last.Network != sweep.Network {
		s.jobRates = s.jobs.rates(sweep.Network)
	}
	s.last = sweep
	return sweep, nil
}

// routedTree gives each switch a forwarding table, whose upward ports turn with each routing.
func routedTree(pods, routing int) (*topology.Network, error) {
	tree, err := topology.NewFatTree([]int{leafHosts, podLeaves, pods}, []int{1, leafHosts, podLeaves}, speed)
	if err != nil {
		return nil, err
	}
	var b topology.Builder
	for i, node := range tree.Nodes {
		node.GUID = uint64(i + 1)
		if node.Switch {
			var level, index int
			if _, err := fmt.Sscanf(node.Name, "s%d-%d", &level, &index); err != nil {
				return nil, err
			}
			node.Table = table(level, index, tree.Hosts, routing)
		}
		b.Add(node)
	}
	for i := 0; i < len(tree.Links); i += 2 {
		link := tree.Links[i]
		from := topology.End{Node: link.From, Port: link.FromPort}
		if link.From < tree.Hosts {
			from.LID = uint16(link.From + 1)
		}
		b.Cable(from, topology.End{Node: link.To, Port: link.ToPort}, speed)
	}
	return b.Build()
}

func table(level, index, hosts, routing int) []uint8 {
	ports := make([]uint8, hosts+1)
	ports[0] = topology.NoPort
	for host := range hosts {
		leaf, pod := host/leafHosts, host/podHosts
		port := pod
		switch {
		case level == 1 && leaf == index:
			port = host % leafHosts
		case level == 1:
			port = leafHosts + (host+routing)%leafHosts
		case level == 2 && pod == index/leafHosts:
			port = leaf % podLeaves
		case level == 2:
			port = podLeaves + (leaf+routing)%podLeaves
		}
		ports[host+1] = uint8(port + 1)
	}
	return ports
}
