package server

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"commlens/profiler/config"
	"commlens/profiler/internal/history"
	"commlens/profiler/internal/server/api"
	"commlens/profiler/internal/topology"
)

func (q *query) status() (any, error) {
	epoch, agents := q.epoch.Load(), q.agentStates()
	s := &api.Status{
		Version: config.Version, Now: seconds(q.now), Oldest: api.Gap(), Newest: api.Gap(), SweepS: api.Gap(), Source: "infiniband",
		IntervalS: q.Interval.Seconds(), RetentionS: q.Limits.Retention.Seconds(), Epoch: epoch.ID,
		Hosts: epoch.Network.Hosts, Links: len(epoch.Network.Links), Agents: len(agents),
		HistoryBytes: q.historyBytes.Load(), Problems: q.allProblems(),
	}
	if q.Source == nil {
		s.Source = "agents"
	}
	for _, node := range epoch.Network.Nodes {
		s.Switches += int(truth(node.Switch))
	}
	for _, agent := range agents {
		s.AgentsSilent += int(truth(agent.silent))
	}
	q.links.lock.Lock()
	if s.Sweeps = q.links.frames; s.Sweeps > 0 {
		s.SweepS = api.Number(q.links.took.Seconds())
	}
	q.links.lock.Unlock()
	held, err := q.view.Extent(history.Links)
	if err != nil {
		return nil, err
	} else if !held.Empty() {
		s.Oldest, s.Newest = api.Number(seconds(held.From)), api.Number(seconds(held.To))
	}
	running, err := q.runningJobs()
	if err != nil {
		return nil, err
	}
	s.RunningJobs = len(running)
	active, err := q.view.ActiveAlerts()
	for _, count := range active {
		s.ActiveAlerts += count
	}
	return s, err
}

func (q *query) runningJobs() ([]*history.Job, error) {
	jobs, err := q.view.Jobs(history.Span{From: q.now, To: q.now})
	return slices.DeleteFunc(jobs, func(job *history.Job) bool { return job.State != history.Running }), err
}

func (q *query) askedEpoch() (*history.Epoch, error) {
	return q.view.EpochAt(cmp.Or(q.to, history.AnyGrain))
}

func (q *query) topology() (any, error) {
	epoch, err := q.askedEpoch()
	if err != nil {
		return nil, err
	}
	t := &api.Topology{Epoch: epoch.ID, Since: seconds(epoch.Since)}
	nodes, links := &t.Nodes, &t.Links
	for id, node := range epoch.Nodes {
		nodes.Name, nodes.Label = append(nodes.Name, node.Name), append(nodes.Label, epoch.Label(id))
		nodes.Kind, nodes.Level = append(nodes.Kind, kindOf(node)), append(nodes.Level, node.Level)
	}
	column := func() []int { return make([]int, epoch.Links()) }
	*links = api.TopologyLinks{From: column(), FromPort: column(), To: column(), ToPort: column(), Reverse: column(), Capacity: api.Gaps(epoch.Links()), Down: []int{}}
	for id := range epoch.Links() {
		links.From[id], links.FromPort[id] = epoch.Start(id)
		links.To[id], links.ToPort[id] = epoch.Start(id ^ 1)
		links.Reverse[id], links.Capacity[id] = id^1, capacity(epoch, id)
		if epoch.Link(id) == topology.None {
			links.Down = append(links.Down, id)
		}
	}
	return t, nil
}

func kindOf(node history.Node) string {
	if node.Switch {
		return api.Switch
	}
	return api.Host
}

func (q *query) network() (any, error) {
	epoch, err := q.askedEpoch()
	if err != nil {
		return nil, err
	}
	// This is an api.Network. A large fabric's tables take tens of megabytes.
	return stream(func(out *bufio.Writer) {
		saved := epoch.Network.Describe()
		_, _ = fmt.Fprintf(out, `{"schema":%d,"snapshot_version":%d,"grid":null,"epoch":%d`, api.Schema, saved.Version, epoch.ID)
		writeList(out, "nodes", saved.Nodes)
		writeList(out, "links", saved.Links)
		writeList(out, "link_ids", epoch.LinkIDs)
		_, _ = out.WriteString("}\n")
	}), nil
}

func writeList[T any](out *bufio.Writer, key string, list []T) {
	_, _ = out.WriteString(`,"` + key + `":[`)
	encoder := json.NewEncoder(out)
	for i := range list {
		if i > 0 {
			_ = out.WriteByte(',')
		}
		if encoder.Encode(&list[i]) != nil {
			return // the client has gone
		}
	}
	_ = out.WriteByte(']')
}

var stateColumns = []string{"bytes_per_s", "utilisation", "wait_per_s", "errors", "attributed_bytes_per_s"}

func (q *query) state() (any, error) {
	wanted := stateColumns[:4]
	if text := q.values.Get("columns"); text != "" {
		wanted = strings.Split(text, ",")
	}
	for _, name := range wanted {
		if !slices.Contains(stateColumns, name) {
			return nil, badRequest("there is no column %q; there are %s", name, strings.Join(stateColumns, ", "))
		}
	}
	var own, awaited []*history.Job
	var err error
	if q.values.Has("job") {
		own, err = q.jobsNamed(q.values.Get("job"))
	}
	attributed := slices.Contains(wanted, "attributed_bytes_per_s")
	if awaited = own; attributed && err == nil {
		awaited, err = q.runningJobs()
		awaited = append(prompt(awaited), own...)
	}
	if err != nil {
		return nil, err
	}
	m, err := q.allLinks(awaited)
	if err != nil {
		return nil, err
	}
	column := func(value func(id int) api.Number) api.Column {
		values := make(api.Column, m.epoch.Links())
		for id := range values {
			values[id] = value(id)
		}
		return values
	}
	s := &api.State{Interval: q.interval(m.Span), Epoch: m.epoch.ID}
	columns := []*api.Column{&s.BytesPerS, &s.Utilisation, &s.WaitPerS, &s.Errors}
	for i, value := range []func(int) api.Number{m.bytesPerS, m.utilisation, m.waitPerS, m.errors} {
		if slices.Contains(wanted, stateColumns[i]) {
			*columns[i] = column(value)
		}
	}
	if own != nil {
		laid, err := q.lay(own, nil, m.Span)
		if err != nil {
			return nil, err
		}
		s.JobBytesPerS = column(laid.bytesPerS)
		s.OtherBytesPerS = column(func(id int) api.Number { return max(0, m.bytesPerS(id)-s.JobBytesPerS[id]) })
	}
	if attributed {
		all, err := q.view.Jobs(m.Span)
		if err != nil {
			return nil, err
		}
		laid, err := q.lay(all, nil, m.Span)
		if err != nil {
			return nil, err
		}
		s.AttributedBytesPerS = column(laid.bytesPerS)
	}
	return s, nil
}

func (q *query) topLinks() (any, error) {
	order, err := q.choice("sort", "utilisation", "bytes", "wait", "errors")
	if err != nil {
		return nil, err
	}
	m, err := q.allLinks(nil)
	if err != nil {
		return nil, err
	}
	value := map[string]func(int) api.Number{"utilisation": m.utilisation, "bytes": m.bytesPerS, "wait": m.waitPerS, "errors": m.errors}[order]
	type entry struct {
		id           int
		value, bytes api.Number
	}
	entries := make([]entry, m.epoch.Links())
	for id := range entries {
		entries[id] = entry{id, value(id), m.bytesPerS(id)}
	}
	slices.SortFunc(entries, func(a, b entry) int {
		if order := highestFirst(a.value, b.value); order != 0 {
			return order
		}
		return cmp.Or(highestFirst(a.bytes, b.bytes), a.id-b.id)
	})
	links := &api.Links{Interval: q.interval(m.Span), Total: len(entries), Links: []api.LinkLoad{}}
	for _, entry := range first(q, entries) {
		links.Links = append(links.Links, m.load(entry.id))
	}
	return links, nil
}

// routeIn returns the ids of the links from one host to another.
func routeIn(epoch *history.Epoch, source, target string) (ids []int, ends [2]string, err error) {
	var hosts [2]int
	for i, name := range [...]string{source, target} {
		if hosts[i], err = epoch.Network.Host(name); err != nil {
			return nil, ends, err
		}
		ends[i] = epoch.Network.Nodes[hosts[i]].Name
	}
	ids, err = epoch.Network.Route(nil, hosts[0], hosts[1])
	for i, link := range ids {
		ids[i] = epoch.LinkIDs[link]
	}
	return ids, ends, err
}

func (q *query) route() (any, error) {
	source, target := q.values.Get("source"), q.values.Get("target")
	if source == "" || target == "" {
		return nil, badRequest("a route needs the hosts source and target")
	}
	m, err := q.coverSettled(nil)
	if err != nil {
		return nil, err
	}
	ids, ends, err := routeIn(m.epoch, source, target)
	if err != nil {
		return nil, notFound("%v", err)
	}
	if err := q.read(m, ids); err != nil {
		return nil, err
	}
	r := &api.Route{Interval: q.interval(m.Span), Source: ends[0], Target: ends[1], Hops: []api.Hop{}, FreePerS: api.Gap(), WaitPerS: api.Gap(), Complete: true}
	for _, id := range ids {
		load := m.load(id)
		r.Hops = append(r.Hops, api.Hop{Node: load.From, Port: load.FromPort, Link: load})
		if load.FreePerS.Known() && !(r.FreePerS <= load.FreePerS) {
			r.FreePerS, r.Bottleneck = load.FreePerS, &id
		}
		r.WaitPerS = plus(r.WaitPerS, load.WaitPerS)
		r.Complete = r.Complete && load.FreePerS.Known() && load.WaitPerS.Known()
	}
	stages, _, err := q.view.Stages(m.Span)
	r.Since = seconds(m.To)
	for _, stage := range slices.Backward(stages) {
		epoch, err := q.view.Epoch(stage.Epoch)
		if err != nil {
			return nil, err
		}
		if then, _, err := routeIn(epoch, source, target); err != nil || !slices.Equal(then, ids) {
			break
		}
		r.Since = seconds(stage.From)
	}
	return r, err
}

// plus adds what is known.
func plus(a, b api.Number) api.Number {
	if !a.Known() {
		return b
	} else if !b.Known() {
		return a
	}
	return a + b
}

// quarterHour is the length of a series, or a list of alerts, unless one is asked for.
const quarterHour = 15 * 60 * 1000

func (q *query) alerts() (any, error) {
	span := q.endingAt(cmp.Or(q.to, q.now), quarterHour, 0)
	found, total, err := q.view.Alerts(span, q.limit)
	list := &api.Alerts{Interval: q.interval(span), Total: total, Rules: []api.Rule{}, Alerts: []api.Alert{}}
	for _, rule := range q.Rules {
		list.Rules = append(list.Rules, api.Rule{Metric: string(rule.Metric), Above: rule.Above, ForS: rule.For.Seconds()})
	}
	for _, a := range found {
		alert := api.Alert{
			ID: a.ID, Rule: api.Rule{Metric: string(a.Metric), Above: a.Above, ForS: a.For.Seconds()},
			Subject: a.Subject, From: seconds(a.From), To: api.Gap(), Peak: a.Peak, Message: a.Message(),
		}
		if a.To != 0 {
			alert.To = api.Number(seconds(a.To))
		}
		if a.Link >= 0 {
			alert.Link = &a.Link
		} else {
			alert.Node = &a.Subject
		}
		list.Alerts = append(list.Alerts, alert)
	}
	return list, err
}
