package server

import (
	"cmp"
	"slices"
	"strconv"

	"commlens/profiler/internal/fabric"
	"commlens/profiler/internal/fabric/attribution"
	"commlens/profiler/internal/fabric/history"
	"commlens/profiler/internal/fabric/server/api"
	"commlens/profiler/internal/topology"
)

// askedLink returns the link in the request's path, and the epoch that has it.
func (q *query) askedLink() (*history.Epoch, int, error) {
	epoch, err := q.askedEpoch()
	if err != nil {
		return nil, 0, err
	}
	text := q.request.PathValue("link")
	id, err := strconv.Atoi(text)
	if err != nil || id < 0 || id >= epoch.Links() {
		return nil, 0, notFound("there is no link %q at that time; the ids run from 0 to %d", text, epoch.Links()-1)
	}
	return epoch, id, nil
}

func (q *query) link() (any, error) {
	epoch, id, err := q.askedLink()
	if err != nil {
		return nil, err
	}
	jobs, err := q.runningJobs()
	if err == nil {
		jobs, err = q.mayUse(jobs, epoch, id, history.Span{From: q.now, To: q.now})
	}
	if err != nil {
		return nil, err
	}
	m, err := q.coverSettled(frequentSavers(jobs))
	if err != nil {
		return nil, err
	}
	if id >= m.epoch.Links() { // it was plugged in just now
		m.epoch = epoch
	}
	if err := q.read(m, []int{id}); err != nil {
		return nil, err
	}
	return q.attributeLink(m, id)
}

// jobOnLink is a job's traffic on one link, by the rank that it came from.
type jobOnLink struct {
	placement *attribution.Placement
	byRank    map[int]*attribution.Traffic
}

func (q *query) attributeLink(m *measured, id int) (*api.Link, error) {
	l := &api.Link{Interval: q.interval(m.Span), Link: m.load(id), ErrorCounts: []api.ErrorCount{}, Notes: []string{}}
	for counter := fabric.SymbolErrors; counter < fabric.NumCounters; counter++ {
		if count := m.table.At(errorColumn(counter), id); count > 0 {
			l.ErrorCounts = append(l.ErrorCounts, api.ErrorCount{Name: counter.String(), Count: count})
		}
	}
	stretches, err := q.stretches(m, id)
	if err != nil {
		return nil, err
	}
	found := map[*history.Job]*jobOnLink{}
	var uncertain uncertainty
	exact, err := q.eachUser(id, m.Span, func(u linkUser) error {
		for _, stretch := range stretches {
			span := stretch.Within(u.stage)
			if span.Empty() {
				continue
			}
			uncertain.pending = uncertain.pending || u.job.State == history.Running && u.job.Settled < span.To
			err := q.view.Curves(u.job, span, history.Selection{Grain: history.AnyGrain}, func(curve *history.Curve) error {
				totals, err := curve.Totals(span)
				if err != nil {
					return err
				}
				crossed := false
				u.on.Each(curve.Rank, totals, func(source int, kind attribution.Kind, bytes float64) {
					if found[u.job] == nil {
						found[u.job] = &jobOnLink{u.placement, map[int]*attribution.Traffic{}}
					}
					trafficAt(found[u.job].byRank, source)[kind] += stretch.weight * bytes
					crossed = true
				})
				uncertain.noteLost(u.job, curve, span)
				if crossed {
					uncertain.add(curve, span)
				}
				return nil
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	var attributed attribution.Traffic
	for job, on := range found {
		part, traffic := q.jobPart(job, on)
		part.Share = fraction(part.Bytes, float64(l.Link.Bytes))
		l.Jobs = append(l.Jobs, part)
		attributed.Add(traffic, 1)
	}
	slices.SortFunc(l.Jobs, func(a, b api.JobPart) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Job.ID, b.Job.ID))
	})
	l.Total, l.Jobs, l.Attributed = len(l.Jobs), first(q, l.Jobs), toAPI(attributed)
	rest := l.Link.Bytes - api.Number(l.Attributed.Bytes)
	l.Unexplained, l.Excess = max(0, rest), max(0, -rest)
	l.ResolutionS, l.Pending = seconds(uncertain.resolution), uncertain.pending

	l.Notes = append(q.linkNotes(l), uncertain.notes(m.Span, exact)...)
	if len(found) > 0 && !m.epoch.Network.HasTables() && hasChoices(m.epoch.Network) {
		l.Notes = append(l.Notes, modelledRoutes)
	}
	var incomplete []string
	for job := range found {
		incomplete = append(incomplete, jobCaveats(job)...)
	}
	slices.Sort(incomplete)
	l.Notes = append(l.Notes, first(q, incomplete)...)
	return l, nil
}

const modelledRoutes = "The network has no forwarding tables, so the routes are a model: shortest paths, spread by destination."

// hasChoices reports whether a network has more cables than a tree.
func hasChoices(network *topology.Network) bool { return len(network.Links)/2 >= len(network.Nodes) }

func (q *query) jobPart(job *history.Job, on *jobOnLink) (part api.JobPart, total attribution.Traffic) {
	byNode := map[string]*attribution.Traffic{}
	for rank, traffic := range on.byRank {
		node := on.placement.Node(rank)
		part.Ranks = append(part.Ranks, api.RankPart{Rank: rank, Node: node, Traffic: toAPI(*traffic)})
		trafficAt(byNode, node).Add(*traffic, 1)
		total.Add(*traffic, 1)
	}
	for node, traffic := range byNode {
		part.Nodes = append(part.Nodes, api.NodePart{Node: node, Traffic: toAPI(*traffic)})
	}
	slices.SortFunc(part.Ranks, busiestRankFirst)
	slices.SortFunc(part.Nodes, func(a, b api.NodePart) int { return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Node, b.Node)) })
	part.Job, part.Traffic, part.RanksTotal, part.NodesTotal = nameOf(job), toAPI(total), len(part.Ranks), len(part.Nodes)
	part.Ranks, part.Nodes = first(q, part.Ranks), first(q, part.Nodes)
	return part, total
}

func busiestRankFirst(a, b api.RankPart) int {
	return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), a.Rank-b.Rank)
}
