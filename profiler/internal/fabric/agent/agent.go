// Package agent reports on one node: its ports, CPUs and memory, and the profiles
// of the ranks on it. It reads only files, and only when it is asked, so no rank
// ever waits for it.
package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"commlens/profiler/internal/fabric"
)

// Options says what to report on.
type Options struct {
	Host string   // as the ranks know it; by default this machine's name
	Root string   // the folder that holds sys and proc; by default /
	Dirs []string // folders of runs, or patterns for them
}

// Agent makes reports. Any number of goroutines may use it.
type Agent struct {
	Options
	ports asyncRead[[]fabric.Port]
	ranks asyncRead[rankList]
}

// readTimeout is how long a report waits for a driver or a file system.
const readTimeout = 2 * time.Second

// New returns an agent.
func New(options Options) (*Agent, error) {
	options.Root = cmp.Or(options.Root, "/")
	if options.Host == "" {
		var err error
		options.Host, err = os.Hostname()
		if err != nil {
			return nil, fmt.Errorf("this machine's name is unknown, so give --host: %w", err)
		}
	}
	if info, err := os.Stat(options.Root); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("--root %s is not a folder", options.Root)
	}
	w, err := newWatcher(options)
	if err != nil {
		return nil, err
	}
	a := &Agent{Options: options}
	a.ports.read = func() []fabric.Port { return readPorts(options.Root) }
	a.ranks.read = func() rankList { return w.look(time.Now()) }
	return a, nil
}

// Report reads the node. What is too slow to read is named in its problems.
func (a *Agent) Report(ctx context.Context) *fabric.Report {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	report := &fabric.Report{
		Schema: fabric.ReportSchema, Host: a.Host, Time: time.Now().UTC(),
		CPU: readCPU(a.Root), Memory: readMemory(a.Root),
		Ports: []fabric.Port{}, Ranks: []fabric.Rank{}, Problems: []string{},
	}
	portsDone, ranksDone := a.ports.start(), a.ranks.start()
	if ports, fresh := a.ports.wait(ctx, portsDone); fresh {
		report.Ports = append(report.Ports, ports...)
	} else {
		report.Problems = append(report.Problems, "the ports' counters are slow to read, and are left out")
	}
	// A rank says itself when its totals were true, so an old list is still right.
	list, fresh := a.ranks.wait(ctx, ranksDone)
	report.Ranks = append(report.Ranks, list.ranks...)
	report.Problems = append(report.Problems, list.problems...)
	if !fresh {
		report.Problems = append(report.Problems,
			"the file system of the profiles is slow, so the ranks are those of an earlier report")
	}
	return report
}

// Handler serves the report.
func (a *Agent) Handler() http.Handler {
	const maxAtOnce = 4 // each holds an encoded report
	requests := semaphore.NewWeighted(maxAtOnce)
	routes := http.NewServeMux()
	routes.HandleFunc("GET "+fabric.ReportPath, func(w http.ResponseWriter, r *http.Request) {
		if requests.Acquire(r.Context(), 1) != nil {
			http.Error(w, "the agent is busy", http.StatusServiceUnavailable)
			return
		}
		defer requests.Release(1)
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Cache-Control", "no-store")
		_ = json.NewEncoder(w).Encode(a.Report(r.Context())) // only the client can fail
	})
	routes.HandleFunc("GET /", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "this is a commlens agent; its report is at "+fabric.ReportPath, http.StatusNotFound)
	})
	return routes
}

// asyncRead is a reading that may hang. There is never more than one under way.
type asyncRead[T any] struct {
	read func() T

	lock sync.Mutex
	done chan struct{} // of the one under way, or nil
	last T
}

func (s *asyncRead[T]) start() <-chan struct{} {
	s.lock.Lock()
	defer s.lock.Unlock()
	if s.done == nil {
		s.done = make(chan struct{})
		go func() {
			value := s.read()
			s.lock.Lock()
			defer s.lock.Unlock()
			close(s.done)
			s.last, s.done = value, nil
		}()
	}
	return s.done
}

// wait returns the newest value, and whether it is that of the reading given.
func (s *asyncRead[T]) wait(ctx context.Context, done <-chan struct{}) (T, bool) {
	select {
	case <-done:
	case <-ctx.Done():
	}
	s.lock.Lock()
	defer s.lock.Unlock()
	return s.last, s.done != done
}
