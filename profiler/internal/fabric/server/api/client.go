package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"strings"
	"time"

	"commlens/profiler/internal/fabric"
	"commlens/profiler/internal/topology"
)

// Client asks a server.
type Client struct {
	URL  string // such as http://head:9470
	HTTP *http.Client
}

// Refusal is an answer whose status is not 200.
type Refusal struct {
	Status  int
	Message string
}

func (r *Refusal) Error() string { return fmt.Sprintf("%s: %s", http.StatusText(r.Status), r.Message) }

// Get decodes the answer of a route such as "links/42".
func (c *Client) Get(ctx context.Context, route string, query url.Values, answer any) error {
	if err := c.get(ctx, route, query, answer); err != nil {
		if urlErr, ok := errors.AsType[*url.Error](err); ok {
			err = urlErr.Err
		}
		return fmt.Errorf("the server at %s: %w", c.URL, err)
	}
	return nil
}

func (c *Client) get(ctx context.Context, route string, query url.Values, answer any) error {
	address := strings.TrimSuffix(c.URL, "/") + Prefix + route + "?" + query.Encode()
	if !strings.Contains(c.URL, "://") {
		address = "http://" + address
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	response, err := c.HTTP.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(io.LimitReader(response.Body, 1000)) // the status is enough
		var reason Error
		_ = json.Unmarshal(text, &reason) // it need not be ours
		return &Refusal{response.StatusCode, cmp.Or(reason.Error, strings.TrimSpace(string(text)))}
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, topology.MaxJSONBytes)).Decode(answer); err != nil {
		return fmt.Errorf("its answer is not that of `commlens fabric serve`: %w", err)
	}
	return nil
}

// Load returns the network with its routes, and each link's recent XmitBytes and
// XmitWait. Length 0 leaves the interval to the server. The traffic of job, a job's
// or a scheduler's id, is left out; found says whether the server knows that job.
// Where a server has only agents' counters, the links that they do not measure get
// the traffic that other jobs' profiles explain.
func (c *Client) Load(
	ctx context.Context, job string, length time.Duration,
) (load *fabric.Interval, found bool, err error) {
	var status Status
	if err := c.Get(ctx, "status", nil, &status); err != nil {
		return nil, false, err
	}
	query := url.Values{"columns": {"bytes_per_s,wait_per_s"}}
	if status.Source == "agents" {
		query["columns"][0] += ",attributed_bytes_per_s"
	}
	if length > 0 {
		query.Set("last", length.String())
	}
	found = job != ""
	if found {
		query.Set("job", job)
	}
	var state State
	err = c.Get(ctx, "state", query, &state)
	if refusal, ok := errors.AsType[*Refusal](err); ok && found && refusal.Status == http.StatusNotFound {
		query.Del("job")
		found, err = false, c.Get(ctx, "state", query, &state)
	}
	if err != nil {
		return nil, false, err
	}
	var saved Network
	if err := c.Get(ctx, "network", nil, &saved); err != nil {
		return nil, false, err
	}
	network, links, err := saved.Network()
	if err == nil && (len(saved.LinkIDs) != len(links) || !(state.Interval.To > state.Interval.From)) {
		err = errors.New("its answers lack link_ids or an interval")
	}
	if err != nil {
		return nil, false, fmt.Errorf("the server at %s: %w", c.URL, err)
	}
	moment := func(seconds float64) time.Time { return time.UnixMilli(int64(math.Round(seconds * 1e3))) }
	load = &fabric.Interval{
		Start: moment(state.Interval.From), End: moment(state.Interval.To),
		Network: network, Deltas: make([]fabric.Delta, len(network.Links)),
	}
	for i, link := range links {
		load.Deltas[link] = state.delta(saved.LinkIDs[i])
	}
	return load, found, nil
}

// delta returns a link's load without that of the request's job.
func (s *State) delta(id int) fabric.Delta {
	at := func(column Column) Number {
		if id < 0 || id >= len(column) {
			return Gap()
		}
		return column[id]
	}
	delta := fabric.Delta{Seconds: s.Interval.To - s.Interval.From}
	put := func(counter fabric.Counter, perS Number) {
		if perS.Known() {
			delta.Put(counter, uint64(math.Round(float64(max(0, perS))*delta.Seconds)))
		}
	}
	bytes := at(s.BytesPerS)
	if !bytes.Known() {
		bytes = at(s.AttributedBytesPerS)
	}
	if own := at(s.JobBytesPerS); own.Known() {
		bytes -= own
	}
	put(fabric.XmitBytes, bytes)
	put(fabric.XmitWait, at(s.WaitPerS))
	return delta
}
