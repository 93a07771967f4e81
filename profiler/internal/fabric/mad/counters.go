package mad

import (
	"context"
	"fmt"
	"slices"
	"time"

	"commlens/profiler/internal/fabric"
	"commlens/profiler/internal/topology"
)

// agent is the performance agent of a switch, or of one port of an adapter.
type agent struct {
	target
	capabilities
	gaveWide bool // it has answered with 64-bit counters
}

type agentKey struct {
	guid uint64
	lid  uint16
}

// poller reads the counters of one network.
type poller struct {
	network *topology.Network
	agents  map[agentKey]*agent
	ofLink  []*agent // nil for a port without an address
	// order takes the nodes in turn, so that none gets many questions at once.
	order []int
}

// newPoller keeps what an earlier one, if any, has learned of each agent.
func newPoller(network *topology.Network, earlier *poller) *poller {
	p := &poller{network: network, agents: map[agentKey]*agent{}, ofLink: make([]*agent, len(network.Links))}
	for link, l := range network.Links {
		if l.LID == 0 || l.LID > topology.MaxLID {
			continue
		}
		key := agentKey{network.Nodes[l.From].GUID, l.LID}
		if p.agents[key] == nil && earlier != nil {
			p.agents[key] = earlier.agents[key]
		}
		if p.agents[key] == nil {
			p.agents[key] = &agent{target: target{address: performanceAddress(l.LID)}}
		}
		p.ofLink[link], p.order = p.agents[key], append(p.order, link)
	}
	slices.SortStableFunc(p.order, func(a, b int) int { return network.Links[a].FromPort - network.Links[b].FromPort })
	return p
}

func (p *poller) learnCapabilities(ctx context.Context, e *exchanger) error {
	var queries []query
	asked := map[*agent]bool{}
	for _, link := range p.order {
		if a := p.ofLink[link]; !a.known && !asked[a] {
			asked[a] = true
			queries = append(queries, query{&a.target, attributeClassInfo, 0, link})
		}
	}
	return e.exchange(ctx, queries, performanceWindow, func(q *query, data []byte) {
		if data != nil {
			p.ofLink[q.about].capabilities = capabilitiesIn(data)
		}
	})
}

func (p *poller) sweep(ctx context.Context, e *exchanger) (*fabric.Sweep, error) {
	if err := p.learnCapabilities(ctx, e); err != nil {
		return nil, err
	}
	queries := make([]query, 0, 2*len(p.order))
	for _, link := range p.order {
		a, port := p.ofLink[link], uint32(p.network.Links[link].FromPort)
		if a.wide || !a.known {
			queries = append(queries, query{&a.target, attributeWideCounters, port, link})
		}
		if !a.wideErrors || !a.gaveWide {
			queries = append(queries, query{&a.target, attributeCounters, port, link})
		}
	}
	sweep := &fabric.Sweep{Time: time.Now(), Network: p.network, Readings: make([]fabric.Reading, len(p.network.Links))}
	err := e.exchange(ctx, queries, performanceWindow, func(q *query, data []byte) {
		if data != nil && data[1] == uint8(q.modifier) {
			p.ofLink[q.about].record(&sweep.Readings[q.about], q.attribute, data, time.Since(sweep.Time))
		}
	})
	if err != nil {
		return nil, err
	}
	for _, link := range p.order {
		p.ofLink[link].settle(&sweep.Readings[link])
	}
	sweep.Problems = describeGaps(sweep)
	return sweep, nil
}

// record takes an answer. Those for one port come in any order, and the wider
// counter wins.
func (a *agent) record(r *fabric.Reading, attribute uint16, data []byte, after time.Duration) {
	counters, fields := fabric.All&^r.Known, &narrowFields
	if attribute == attributeWideCounters {
		counters, fields, a.gaveWide = fabric.Traffic, &wideFields, true
		if a.wideErrors {
			counters = fabric.All
		}
	}
	if !a.wait {
		counters &^= 1 << fabric.XmitWait // it would read as zero
	}
	if counters.Has(fabric.XmitBytes) {
		r.Narrow, r.After = fields == &narrowFields, after
	}
	decode(r, data, fields, counters)
}

// settle drops 32-bit counters that stand in for 64-bit ones whose answer was lost.
func (a *agent) settle(r *fabric.Reading) {
	if r.Narrow && a.gaveWide {
		lost := fabric.Traffic
		if a.wideErrors {
			lost = fabric.All
		}
		r.Narrow, r.Known, r.Stuck = false, r.Known&^lost, r.Stuck&^lost
	}
}

func describeGaps(sweep *fabric.Sweep) (problems []string) {
	const usual = fabric.All &^ (1 << fabric.XmitWait)
	for _, node := range sweep.Network.Nodes {
		var lacking []int
		cause := "did not give its counters"
		for _, link := range node.Out {
			if l := sweep.Network.Links[link]; sweep.Readings[link].Known&usual != usual {
				lacking = append(lacking, l.FromPort)
				if l.LID == 0 {
					cause = "has no address from a subnet manager, so there are no counters"
				}
			}
		}
		if len(lacking) == 1 {
			problems = append(problems, fmt.Sprintf("%q %s for port %d", node.Description, cause, lacking[0]))
		} else if len(lacking) > 1 {
			problems = append(problems,
				fmt.Sprintf("%q %s for %d of its %d ports", node.Description, cause, len(lacking), len(node.Out)))
		}
	}
	return problems
}
