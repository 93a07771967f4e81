package server

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"commlens/profiler/internal/attribution"
	"commlens/profiler/internal/fabric"
	"commlens/profiler/internal/history"
	"commlens/profiler/internal/server/api"
	"commlens/profiler/internal/topology"
	"commlens/profiler/internal/units"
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
	m, err := q.coverSettled(prompt(jobs))
	if err != nil {
		return nil, err
	}
	if id >= m.epoch.Links() { // it was plugged in just now
		m.epoch = epoch
	}
	if err := q.read(m, []int{id}); err != nil {
		return nil, err
	}
	return q.whoIsOn(m, id)
}

// stretch is a time in which a link was measured. Rolled-up frames can hide gaps,
// so weight is the measured part of the time that it was up.
type stretch struct {
	history.Span
	weight float64
	whole  bool // it holds no gap
}

// measuredTimes returns the frames in which a link was measured, each with the seconds
// for which it was as its weight. Finer frames take the place of one that holds a gap,
// while they last and so does the budget.
func (q *query) measuredTimes(frames []history.Frame, id int, budget *int) (all []stretch, err error) {
	var found []stretch
	next := 0
	err = q.view.EachFrame(history.Links, frames, []int{id}, func(span history.Span, table *history.Table) {
		// A port is not read at quite the same point of each sweep.
		if timeS := float64(table.At(history.BytesTime, id)) / 1e6; timeS > 0 {
			found = append(found, stretch{span, timeS, !frames[next].RolledUp || timeS > 0.95*span.Seconds()})
		}
		next++
	})
	for _, s := range found {
		var finer []history.Frame
		if err == nil && !s.whole && *budget > 0 {
			*budget--
			finer, err = q.view.Cover(history.Links, s.Span, (s.To-s.From)/2)
		}
		parts := []stretch{s}
		if len(finer) > 1 {
			parts, err = q.measuredTimes(finer, id, budget)
		}
		all = append(all, parts...)
	}
	return all, err
}

// stretches returns when a link was measured, so that jobs are credited for those
// times alone. For a link that never was, that is the whole span.
func (q *query) stretches(m *measured, id int) ([]stretch, error) {
	const most = 16
	times, err := q.measuredTimes(m.frames, id, new(most))
	if err != nil || len(times) == 0 {
		return []stretch{{m.Span, 1, true}}, err
	}
	all := times[:1]
	for _, s := range times[1:] {
		if last := &all[len(all)-1]; last.To == s.From && last.whole && s.whole || len(all) == most {
			last.To, last.weight = s.To, last.weight+s.weight
		} else {
			all = append(all, s)
		}
	}
	upS := make([]float64, len(all))
	_, err = q.eachStage(m.Span, func(stage history.Span, epoch *history.Epoch) error {
		for i := range all {
			if epoch.Link(id) != topology.None {
				upS[i] += max(0, all[i].Within(stage).Seconds())
			}
		}
		return nil
	})
	for i := range all {
		if all[i].weight /= upS[i]; math.Abs(all[i].weight-1) < 0.02 || upS[i] == 0 {
			all[i].weight = 1
		}
	}
	return all, err
}

// jobOnLink is a job's traffic on one link, by the rank that it came from.
type jobOnLink struct {
	placement *attribution.Placement
	byRank    map[int]*attribution.Traffic
}

func (q *query) whoIsOn(m *measured, id int) (*api.Link, error) {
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
	var doubt doubts
	exact, err := q.eachUser(id, m.Span, func(u linkUser) error {
		for _, stretch := range stretches {
			span := stretch.Within(u.stage)
			if span.Empty() {
				continue
			}
			doubt.pending = doubt.pending || u.job.State == history.Running && u.job.Settled < span.To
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
				doubt.noteLost(u.job, curve, span)
				if crossed {
					doubt.add(curve, span)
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
	l.ResolutionS, l.Pending = seconds(doubt.resolution), doubt.pending

	l.Notes = append(q.linkNotes(l), doubt.notes(m.Span, exact)...)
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

func (q *query) linkNotes(l *api.Link) []string {
	notes := []string{}
	switch {
	case l.Link.Coverage == 0 && q.Source == nil:
		notes = append(notes, "No agent measured this link, so only what the profiles explain is known.")
	case l.Link.Coverage == 0:
		notes = append(notes, "This link was not measured in this interval, so only what the profiles explain is known.")
	case l.Link.Coverage < 1:
		notes = append(notes, fmt.Sprintf("This link was measured for %s of this interval, and the jobs' bytes are for that part.", units.Percent(l.Link.Coverage)))
	}
	if q.Agents == nil && len(l.Jobs) == 0 {
		notes = append(notes, "The server asks no agents, so it knows of no jobs: give it --agents.")
	}
	if l.Attributed.Collective > 0.001*l.Attributed.Bytes {
		notes = append(notes, "Collective bytes are an estimate, from the usual algorithms: the MPI may have used others.")
	}
	if l.Excess > 0.05*l.Link.Bytes {
		notes = append(notes, "The profiles explain more than the link carried. Some traffic may have taken another route or network, or fallen just outside this interval.")
	}
	return notes
}

// doubts gathers what makes figures from profiles less than exact.
type doubts struct {
	resolution            int64
	pending, missed, lost bool
}

func (d *doubts) add(curve *history.Curve, span history.Span) {
	d.resolution = max(d.resolution, curve.Resolution(span))
	d.pending, d.missed = d.pending || curve.Pending(span), d.missed || curve.InGap(span)
}

// noteLost is for every rank, since one that is not reported seems to cross no link.
func (d *doubts) noteLost(job *history.Job, curve *history.Curve, span history.Span) {
	d.lost = d.lost || job.State == history.Running && curve.State == history.Lost && curve.Last < span.To
}

func (d *doubts) notes(span history.Span, exactRoutes bool) (notes []string) {
	if d.pending {
		notes = append(notes, "Some ranks have yet to report on the end of this interval, so their traffic there is missing.")
	}
	if d.lost {
		notes = append(notes, "Some ranks of a running job are no longer reported, so their traffic is missing.")
	}
	apart := units.Seconds(seconds(d.resolution))
	if d.missed {
		notes = append(notes, fmt.Sprintf("Some profiles were missed, so the ranks' traffic is a mean over as much as %s.", apart))
	} else if 2*d.resolution > span.To-span.From+1000 {
		notes = append(notes, fmt.Sprintf("The ranks' profiles are up to %s apart, and their traffic is taken to be steady in between.", apart))
	}
	if !exactRoutes {
		notes = append(notes, "The routes changed too often to follow each change; a shorter interval is exact.")
	}
	return notes
}

// jobCaveats says what a job's profiles lack.
func jobCaveats(job *history.Job) (notes []string) {
	if job.Ranks < job.WorldSize {
		notes = append(notes, fmt.Sprintf("Agents have reported only %d of the %d ranks of %s; traffic to and from the others is not attributed.", job.Ranks, job.WorldSize, job.Name))
	}
	if job.Partial {
		notes = append(notes, fmt.Sprintf("Some profiles of %s are partial; `commlens report` says why.", job.Name))
	}
	return notes
}
