package export

import (
	"maps"
	"slices"

	"commlens/profiler/format"
	"commlens/profiler/internal/analysis/trace"
	"commlens/profiler/symbol"
)

// eventsTable has a row for each span, in the order in which they end.
type eventsTable struct {
	*Export
	*table
}

func (t *eventsTable) begin(*span)    {}
func (t *eventsTable) failure() error { return t.err }

func (t *eventsTable) heap(heapLevel, int64) {}

func (t *eventsTable) end(s *span, at int64) {
	kind, site := "call", s.site
	if s.kind == spanRegion {
		kind, site = "region", &symbol.Site{}
	}
	var state string
	switch {
	case s.kind == spanUnfinished:
		state = "unfinished"
	case s.kind == spanRest:
		state = "continued"
	case s.cutBegin || s.cutEnd:
		state = "cut"
	case s.call != nil && s.call.Failed:
		state = "failed"
	}
	about := s.subject()
	count, ns := s.totals(at)
	sent, received := s.payload()
	t.row(s.rank, s.thread, kind, s.name, s.class, regionCell(t.traces.Ranks[s.rank].Definitions, s.region),
		site.Function, site.File, lineCell(site),
		seconds(s.begin), seconds(at), seconds(ns), count,
		optional(about.peer >= 0, about.peer), optional(about.tag >= 0, about.tag),
		about.comm, optional(about.collective > 0, about.collective), sent, received, state)
}

// addMessages writes the messages that were sent in the window, from or to a
// selected rank, as they arrive. Those that never did come last.
func (e *Export) addMessages(t *table) error {
	underWay := map[uint64]*trace.Message{}
	var untraced uint64
	err := e.eachEvent(func(event trace.Event) error {
		inWindow := e.Window.holds(event.Time())
		if event.Time() >= e.Window.To && len(underWay) == 0 {
			return errEnough
		}
		for i := range event.Parts {
			part := &event.Parts[i]
			switch m := part.Message; {
			case event.IsExit && !receives(part) || !event.IsExit && !sends(part):
			case m == nil:
				if inWindow && e.Ranks.Has(event.Rank) {
					untraced++
				}
			case !e.Ranks.Has(m.From) && !e.Ranks.Has(m.To):
			case !event.IsExit && inWindow && e.hasStopped(m.To, event.Time()):
				e.addMessage(t, m, nil)
			case !event.IsExit && inWindow:
				underWay[m.ID] = m
			case event.IsExit && (underWay[m.ID] != nil || m.Send == nil && inWindow):
				delete(underWay, m.ID)
				e.addMessage(t, m, part)
			}
		}
		return t.err
	})
	for _, id := range slices.Sorted(maps.Keys(underWay)) {
		e.addMessage(t, underWay[id], nil)
	}
	if untraced > 0 {
		e.note("The messages lack %d whose other end is in another world, or whose communicator is unknown.", untraced)
	}
	return err
}

// addMessage takes the part that ended the receive, if any did.
func (e *Export) addMessage(t *table, m *trace.Message, arrival *trace.Part) {
	var bytes, sent, posted, received any
	if m.Receive != nil {
		posted = seconds(m.Receive.Call.Enter)
	}
	if arrival != nil {
		bytes, received = arrival.Bytes, seconds(arrival.Call.Exit)
	}
	if m.Send != nil {
		bytes, sent = m.Send.Bytes, seconds(m.Send.Call.Enter)
	}
	row := []any{m.ID, m.From, m.To, m.Tag, commLabel(m.Comm), bytes, sent, posted, received}
	for _, part := range []*trace.Part{m.Send, m.Receive} {
		if part == nil || part.Call.Site == format.None {
			row = append(row, nil, nil, nil)
			continue
		}
		site := e.symbols.Site(e.traces.Ranks[part.Call.Rank].Definitions, part.Call.Site)
		row = append(row, part.Call.Function.Name, site.File, lineCell(site))
	}
	t.row(row...)
}
