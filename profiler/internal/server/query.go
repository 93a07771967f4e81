package server

import (
	"context"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"commlens/profiler/internal/history"
	"commlens/profiler/internal/server/api"
)

// query is one request being answered. Moments are milliseconds since 1970.
type query struct {
	*Server
	ctx     context.Context
	view    *history.View
	request *http.Request
	now     int64

	values         url.Values
	from, to, last int64 // 0 if not given
	limit, points  int
}

// The limits of a request's parameters.
const (
	mostEntries = 1_000_000
	mostPoints  = 2000
	lastMoment  = 1e11 // seconds; a greater number is likely to be milliseconds
)

var parameters = []string{"from", "to", "last", "limit", "points", "sort", "columns", "job", "source", "target", "id"}

func (q *query) parse() (err error) {
	if q.values, err = url.ParseQuery(q.request.URL.RawQuery); err != nil {
		return badRequest("the query is malformed: %v", err)
	}
	for name := range q.values {
		if !slices.Contains(parameters, name) {
			return badRequest("there is no parameter %q; there are %s", name, strings.Join(parameters, ", "))
		}
	}
	if q.from, err = q.moment("from"); err != nil {
		return err
	}
	if q.to, err = q.moment("to"); err != nil {
		return err
	}
	if text := q.values.Get("last"); text != "" {
		length, err := ParseDuration(text)
		if q.last = length.Milliseconds(); err != nil || q.last < 1 {
			return badRequest("last is %q, expected a length of time such as 90s, 15m or 7d", text)
		}
	}
	switch {
	case q.from != 0 && q.last != 0:
		return badRequest("give from or last, not both")
	case q.to != 0 && q.from >= q.to:
		return badRequest("from must be before to")
	case q.to == 0 && q.from >= q.now:
		return badRequest("from is in the future")
	}
	if q.limit, err = q.count("limit", 100, 0, mostEntries); err != nil {
		return err
	}
	q.points, err = q.count("points", 120, 1, mostPoints)
	return err
}

// ParseDuration reads a time such as 90s or 1h30m, a number of days such as 7d, or
// a number of seconds.
func ParseDuration(text string) (time.Duration, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	number, unit := text, time.Second
	if days, ok := strings.CutSuffix(text, "d"); ok {
		number, unit = days, 24*time.Hour
	}
	if value, err := strconv.ParseFloat(number, 64); err == nil && math.Abs(value*float64(unit)) < math.MaxInt64 {
		return time.Duration(value * float64(unit)), nil
	}
	return time.ParseDuration(text)
}

func (q *query) moment(name string) (int64, error) {
	text := q.values.Get(name)
	if text == "" {
		return 0, nil
	}
	seconds, err := strconv.ParseFloat(text, 64)
	// An offset's + arrives as a space unless it was escaped.
	if when, timeErr := time.Parse(time.RFC3339, strings.Replace(text, " ", "+", 1)); timeErr == nil {
		seconds, err = api.Moment(when), nil
	}
	if err != nil || !(seconds >= 0 && seconds < lastMoment) {
		return 0, badRequest("%s is %q, expected seconds since 1970 or a time such as 2026-01-31T12:00:00Z", name, text)
	}
	return max(1, int64(math.Round(seconds*1e3))), nil
}

func (q *query) count(name string, usual, least, most int) (int, error) {
	text := q.values.Get(name)
	if text == "" {
		return usual, nil
	}
	number, err := strconv.Atoi(text)
	if err != nil || number < least || number > most {
		return 0, badRequest("%s is %q, expected a number from %d to %d", name, text, least, most)
	}
	return number, nil
}

// choice returns a parameter that must be one of some words; by default the first.
func (q *query) choice(name string, words ...string) (string, error) {
	switch word := q.values.Get(name); {
	case word == "":
		return words[0], nil
	case slices.Contains(words, word):
		return word, nil
	default:
		return "", badRequest("%s is %q, expected one of %s", name, word, strings.Join(words, ", "))
	}
}

func (q *query) live() bool { return q.to == 0 }

func (q *query) interval(span history.Span) api.Interval {
	return api.Interval{From: seconds(span.From), To: seconds(span.To), Live: q.live()}
}

func seconds(ms int64) float64 { return float64(ms) / 1e3 }

// period is how often a stream gains a frame, in milliseconds.
func (q *query) period(stream history.Stream) int64 {
	if stream == history.Nodes {
		return q.AgentInterval.Milliseconds()
	}
	q.links.lock.Lock()
	defer q.links.lock.Unlock()
	return max(q.Interval, q.links.took).Milliseconds()
}

// glance is the length of an interval that a request leaves open.
func (q *query) glance(stream history.Stream) int64 { return max(10_000, 3*q.period(stream)) }

// present returns the time that a stream has frames for. It ends now if they have
// stopped coming, so that a live answer shows a gap and not the past.
func (q *query) present(stream history.Stream) (history.Span, error) {
	held, err := q.view.Extent(stream)
	if held.Empty() {
		held.From = q.now
	}
	if q.now-held.To > q.glance(stream) {
		held.To = q.now
	}
	return held, err
}

// window returns the interval that was asked for, of the usual length if none was.
func (q *query) window(stream history.Stream, usual int64) (history.Span, error) {
	held, err := q.present(stream)
	if q.live() {
		return q.endingAt(held.To, usual, held.From), err
	}
	return q.endingAt(q.to, usual, held.From), err
}

func (q *query) endingAt(end, usual, oldest int64) history.Span {
	switch {
	case q.from != 0:
		return history.Span{From: q.from, To: max(end, q.from+1)}
	case q.last != 0:
		return history.Span{From: max(0, end-q.last), To: end}
	case end-usual < oldest && oldest < end:
		return history.Span{From: oldest, To: end}
	}
	return history.Span{From: max(0, end-usual), To: end}
}

// awaited reports whether a job's next profiles are on their way.
func (q *query) awaited(job *history.Job) bool {
	return job.State == history.Running && q.now-job.Settled <= q.patience(job.SnapshotMs)
}

// prompt returns the jobs that a live answer about several waits for. One that
// saves seldom would hold back what is said of all the others.
func prompt(jobs []*history.Job) []*history.Job {
	const longestSnapshotMs = 2 * 60 * 1000
	return slices.DeleteFunc(slices.Clone(jobs), func(job *history.Job) bool { return job.SnapshotMs > longestSnapshotMs })
}

// settledWindow is the window for comparing links with some jobs' profiles. If it is
// live it ends where those have all come in, and by default it holds two of each.
func (q *query) settledWindow(jobs []*history.Job) (history.Span, error) {
	held, err := q.present(history.Links)
	if err != nil {
		return held, err
	}
	end, usual := held.To, q.glance(history.Links)
	if !q.live() {
		return q.endingAt(q.to, usual, held.From), nil
	}
	settled := end
	for _, job := range jobs {
		if q.awaited(job) {
			settled, usual = min(settled, job.Settled), max(usual, 2*job.SnapshotMs)
		}
	}
	if settled < end {
		var edge int64
		if edge, err = q.view.EdgeBefore(history.Links, settled); edge > q.from {
			end = edge
		}
	}
	return q.endingAt(end, usual, held.From), err
}

// first returns a list's entries up to the request's limit; never nil.
func first[T any](q *query, list []T) []T {
	return append([]T{}, list[:min(len(list), q.limit)]...)
}

// ratio is a gap if the whole is not positive, or either is a gap.
func ratio(part, whole float64) api.Number {
	if !(whole > 0) {
		return api.Gap()
	}
	return api.Number(part / whole)
}

// fraction is a ratio of at most 1, to four places.
func fraction(part, whole float64) api.Number {
	return api.Number(math.Round(1e4*max(0, min(1, float64(ratio(part, whole))))) / 1e4)
}

func rounded(n api.Number) api.Number { return api.Number(math.Round(float64(n))) }

// highestFirst orders numbers downwards, with gaps last.
func highestFirst(a, b api.Number) int {
	switch {
	case a > b || a.Known() && !b.Known():
		return -1
	case b > a || b.Known() && !a.Known():
		return 1
	}
	return 0
}
