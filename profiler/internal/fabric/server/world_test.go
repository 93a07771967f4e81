package server

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"commlens/profiler/format"
	"commlens/profiler/internal/fabric"
	"commlens/profiler/internal/fabric/alerts"
	"commlens/profiler/internal/fabric/history"
	"commlens/profiler/internal/fabric/server/api"
	"commlens/profiler/internal/runtest"
	"commlens/profiler/internal/topology"
)

// The world starts on a whole day, and its links carry a megabyte a second.
const (
	began = 20833 * 86400
	speed = 1e6
)

// world is a fabric of hosts n0 and n1 on leaf0, n2 and n3 on leaf1, and two spines,
// with jobs and agents, on a clock of its own. It is the server's Source and Transport.
type world struct {
	*Server
	t       *testing.T
	config  Config
	path    string
	elapsed int // seconds
	network *topology.Network
	counts  map[string]*fabric.Counts // by Network.LinkName
	flows   []*flow
	jobs    []*madeJob
	logged  []string
	// switchName, if it is set, is that of every switch.
	switchName string

	sweepErr error
	mute     map[string]bool // links that do not answer, and hosts whose agents do not
	ahead    time.Duration   // of the agents' clocks
}

// flow is bytes a second between two hosts.
type flow struct {
	from, to int
	rate     float64
}

type madeJob struct {
	run, id    string
	hosts      []int // by rank
	start, end int   // end is 0 while it runs
	every      int   // seconds between snapshots
	killed     bool
	// fill gives a rank's profile its totals at an age.
	fill func(r runtest.Rank, age uint64)
}

func newWorld(t *testing.T, adjust ...func(*world)) *world {
	w := &world{t: t, path: filepath.Join(t.TempDir(), "fabric.db"), counts: map[string]*fabric.Counts{}, mute: map[string]bool{}}
	w.route(0, true)
	w.config = Config{
		Source: w, Client: &http.Client{Transport: w}, Interval: time.Second, AgentInterval: time.Second,
		Agents: func(*topology.Network) []string { return []string{"test://n0", "test://n1", "test://n2", "test://n3"} },
		Limits: history.Limits{Retention: 30 * 24 * time.Hour, MaxBytes: 1 << 30},
		Log:    func(line string) { w.logged = append(w.logged, line) },
	}
	for _, change := range adjust {
		change(w)
	}
	w.start()
	t.Cleanup(func() { runtest.Check(t, w.store.Close()) })
	return w
}

func withRules(texts ...string) func(*world) {
	return func(w *world) {
		var err error
		w.config.Rules, err = alerts.ParseRules(texts)
		runtest.Check(w.t, err)
	}
}

func (w *world) start() {
	store, err := history.Open(w.path)
	runtest.Check(w.t, err)
	w.Server, err = newServer(w.t.Context(), w.config, store, w.now)
	runtest.Check(w.t, err)
	w.round()
}

// restart lets time pass without a server.
func (w *world) restart(seconds int) {
	runtest.Check(w.t, w.store.Close())
	for range seconds {
		w.carry()
	}
	w.start()
}

func (w *world) now() time.Time { return time.Unix(int64(began+w.elapsed), 0) }

// route sends all traffic over one spine. Without both, leaf0 has no cable to the other.
func (w *world) route(spine int, both bool) {
	var b topology.Builder
	up := uint8(3 + spine)
	tables := [][]uint8{{0, 1, 2, up, up}, {0, up, up, 1, 2}, {0, 1, 1, 2, 2}, {0, 1, 1, 2, 2}}
	for i, name := range []string{"leaf0", "leaf1", "spine0", "spine1"} {
		b.Add(topology.Node{Description: cmp.Or(w.switchName, name), Switch: true, GUID: uint64(100 + i), Table: tables[i]})
	}
	for i := range 4 {
		host := b.Add(topology.Node{Description: fmt.Sprintf("n%d mlx5_0", i), GUID: uint64(1 + i)})
		b.Cable(topology.End{Node: host, Port: 1, LID: uint16(1 + i)}, topology.End{Node: i / 2, Port: 1 + i%2}, speed)
		if leaf, to := i/2, i%2; both || leaf == 1 || to == spine {
			b.Cable(topology.End{Node: leaf, Port: 3 + to}, topology.End{Node: 2 + to, Port: 1 + leaf}, speed)
		}
	}
	var err error
	w.network, err = b.Build()
	runtest.Check(w.t, err)
}

func (w *world) counted(link string) *fabric.Counts {
	if w.counts[link] == nil {
		w.counts[link] = &fabric.Counts{Known: fabric.All}
	}
	return w.counts[link]
}

func (w *world) send(from, to int, rate float64) *flow {
	w.flows = append(w.flows, &flow{from, to, rate})
	return w.flows[len(w.flows)-1]
}

// launch starts a job whose rank 0 sends steadily to its rank 1.
func (w *world) launch(id string, from, to int, rate uint64) *madeJob {
	w.send(from, to, float64(rate))
	job := &madeJob{run: "commlens-" + id, id: id, hosts: []int{from, to},
		start: w.elapsed, every: 1, fill: func(r runtest.Rank, age uint64) {
			if r.Rank == 0 {
				r.Peers = []format.Peer{{Rank: 1, Sent: format.Traffic{Messages: age, Bytes: rate * age}}}
				r.Call("MPI_Send", format.ClassPointToPoint, 1, age, runtest.Second/2, rate)
			}
		}}
	w.jobs = append(w.jobs, job)
	return job
}

func (w *world) carry() {
	w.elapsed++
	for _, f := range w.flows {
		route, err := w.network.Route(nil, f.from, f.to)
		runtest.Check(w.t, err)
		for _, link := range route {
			w.counted(w.network.LinkName(link)).Values[fabric.XmitBytes] += uint64(f.rate)
		}
	}
}

func (w *world) round() {
	if w.Agents != nil {
		runtest.Check(w.t, w.poll(w.t.Context()))
	}
	if w.elapsed%10 == 1 {
		runtest.Check(w.t, w.compact(w.t.Context()))
	}
}

// pass lets the server watch for some seconds. A change happens just before the last sweep.
func (w *world) pass(seconds int, changes ...func()) {
	for i := range seconds {
		w.carry()
		for _, change := range changes {
			if i == seconds-1 {
				change()
			}
		}
		if w.Source != nil {
			if err := w.sweep(w.t.Context()); !errors.Is(err, w.sweepErr) {
				w.t.Fatal(err)
			}
		}
		w.round()
	}
}

func (w *world) Close() error { return nil }

func (w *world) Sweep(context.Context) (*fabric.Sweep, error) {
	sweep := &fabric.Sweep{Time: w.now(), Network: w.network, Readings: make([]fabric.Reading, len(w.network.Links))}
	for link := range sweep.Readings {
		if name := w.network.LinkName(link); !w.mute[name] {
			sweep.Readings[link].Counts = *w.counted(name)
		}
	}
	return sweep, w.sweepErr
}

// RoundTrip is the agents. Each host keeps a quarter of its CPUs and memory busy.
func (w *world) RoundTrip(request *http.Request) (*http.Response, error) {
	name := request.URL.Host
	if w.mute[name] {
		return nil, errors.New("no route to host")
	}
	host := int(name[1] - '0')
	port := fabric.Port{Kind: fabric.Ethernet, Device: "eth0", Port: 1, Up: true, Speed: speed}
	for counter, link := range map[fabric.Counter]int{fabric.XmitBytes: 2 * host, fabric.RcvBytes: 2*host + 1} {
		port.Counters.Put(counter, 0)
		if w.counts[w.network.LinkName(link)] != nil {
			port.Counters.Put(counter, w.counts[w.network.LinkName(link)].Values[fabric.XmitBytes])
		}
	}
	report := fabric.Report{
		Schema: fabric.ReportSchema, Host: strings.ToUpper(name) + ".cluster",
		Time: w.now().Add(w.ahead), Ports: []fabric.Port{port},
		CPU:    &fabric.CPU{Count: 4, BusyS: float64(w.elapsed), TotalS: 4 * float64(w.elapsed)},
		Memory: &fabric.Memory{TotalBytes: 4 << 30, AvailableBytes: 3 << 30},
	}
	for _, job := range w.jobs {
		for rank, on := range job.hosts {
			age := (w.elapsed - job.start) / job.every * job.every
			r := runtest.NewRank(rank, len(job.hosts))
			if job.end == 0 || job.killed {
				r.End.Kind = format.EndSnapshot
			}
			if job.end != 0 {
				age = job.end - job.start
			}
			if on != host || age == 0 {
				continue
			}
			ns := uint64(age) * runtest.Second
			r.Times = format.Times{
				StartUnixNs: int64(began+job.start)*runtest.Second + int64(w.ahead),
				SavedNs:     ns, WallNs: ns, SnapshotNs: uint64(job.every) * runtest.Second,
			}
			job.fill(r, uint64(age))
			file, err := format.Encode(r.Profile)
			if err != nil {
				return nil, err
			}
			report.Ranks = append(report.Ranks, fabric.Rank{
				Run: job.run, Job: job.id, User: "ada", Program: "app",
				PID: 1000 + rank, Running: job.end == 0, File: bytes.Clone(file),
				CPUS: new(2 * float64(w.elapsed-job.start)), ResidentBytes: new(uint64(1 << 20)),
			})
		}
	}
	text, err := json.Marshal(report)
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(text))}, err
}

func (w *world) handler() http.Handler {
	return w.Handler(http.NotFoundHandler(), func(h http.Handler) http.Handler { return h })
}

func (w *world) request(request *http.Request) *httptest.ResponseRecorder {
	answer := httptest.NewRecorder()
	w.handler().ServeHTTP(answer, request)
	return answer
}

func get[T any](w *world, path string, arguments ...any) *T {
	w.t.Helper()
	answer := w.request(httptest.NewRequest(http.MethodGet, api.Prefix+fmt.Sprintf(path, arguments...), nil))
	if answer.Code != http.StatusOK {
		w.t.Fatalf("%s: %d %s", fmt.Sprintf(path, arguments...), answer.Code, answer.Body)
	}
	value := new(T)
	runtest.Check(w.t, json.Unmarshal(answer.Body.Bytes(), value))
	return value
}

// between returns the parameters for an interval, in seconds since the world began.
func between(from, to float64) string { return fmt.Sprintf("from=%.3f&to=%.3f", began+from, began+to) }

// id returns the id of the link between two nodes.
func (w *world) id(from, to string) int {
	w.t.Helper()
	t := get[api.Topology](w, "topology")
	for id := range t.Links.From {
		if t.Nodes.Name[t.Links.From[id]] == from && t.Nodes.Name[t.Links.To[id]] == to {
			return id
		}
	}
	w.t.Fatalf("no link from %s to %s", from, to)
	return 0
}

// parts returns each job's bytes on a link, and under "" what is unexplained.
func parts(link *api.Link) map[string]float64 {
	bytes := map[string]float64{"": float64(link.Unexplained)}
	for _, part := range link.Jobs {
		bytes[part.Job.SchedulerID] += part.Bytes
	}
	return bytes
}

// gap stands for null among expected values.
const gap = -1

func plain(values ...api.Number) (numbers []float64) {
	for _, value := range values {
		numbers = append(numbers, float64(value))
		if math.IsNaN(float64(value)) {
			numbers[len(numbers)-1] = gap
		}
	}
	return numbers
}

func lineOf(series *api.Series, name string) []float64 {
	if at := slices.IndexFunc(series.Lines, func(line api.Line) bool { return line.Name == name }); at >= 0 {
		return plain(series.Lines[at].Values...)
	}
	return nil
}
