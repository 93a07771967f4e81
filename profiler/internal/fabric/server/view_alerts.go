package server

import (
	"cmp"

	"commlens/profiler/internal/fabric/server/api"
)

func (q *query) alerts() (any, error) {
	span := q.endingAt(cmp.Or(q.to, q.now), quarterHour, 0)
	found, total, err := q.view.Alerts(span, q.limit)
	list := &api.Alerts{Interval: q.interval(span), Total: total, Rules: []api.Rule{}, Alerts: []api.Alert{}}
	for _, rule := range q.Rules {
		list.Rules = append(list.Rules,
			api.Rule{Metric: string(rule.Metric), Above: rule.Above, ForS: rule.For.Seconds()})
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
