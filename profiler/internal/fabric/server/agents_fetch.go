package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"time"

	"commlens/profiler/internal/fabric"
)

// fetchResult is the outcome of asking an agent.
type fetchResult struct {
	agent  *agent
	report *fabric.Report
	ranks  []reportedRank
	at     time.Time
	err    error
}

// poll asks each agent once, and stores what has arrived by the time that all have
// answered or the round is over. A later answer counts in the next round.
func (s *Server) poll(ctx context.Context) error {
	r, start := &s.agents, s.clock()
	s.listAgents(s.epoch.Load().Network)
	over := time.NewTimer(s.AgentInterval * 3 / 4)
	defer over.Stop()
	client := s.agentClient()
	var answers sync.WaitGroup
	for _, a := range r.all {
		if a.busy {
			continue
		}
		a.busy = true
		answers.Add(1)
		retry := a.failure != nil
		if !retry {
			r.fetchSemaphore <- struct{}{}
		}
		r.fetches.Go(func() {
			defer answers.Done()
			held := r.fetchSemaphore
			if retry {
				held = r.retrySemaphore
				held <- struct{}{}
			}
			defer func() { <-held }()
			s.fetch(ctx, client, a)
		})
	}
	answered := make(chan struct{})
	go func() { answers.Wait(); close(answered) }()
	select {
	case <-answered:
	case <-over.C:
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return s.recordRound(start)
}

// agentClient keeps connections open only to a few agents: each takes memory.
func (s *Server) agentClient() *http.Client {
	const maxKept = 1000
	client := *s.Client
	if len(s.agents.all) > maxKept {
		client.Transport = noKeepAlive{cmp.Or(client.Transport, http.DefaultTransport)}
	}
	return &client
}

type noKeepAlive struct{ http.RoundTripper }

func (c noKeepAlive) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Close = true
	return c.RoundTripper.RoundTrip(request)
}

func (s *Server) fetch(ctx context.Context, client *http.Client, a *agent) {
	s.yieldToSweep()
	asked := s.clock()
	report, err := fabric.FetchReport(ctx, client, a.url)
	result := &fetchResult{agent: a, report: report, at: s.clock(), err: err}
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		result.err = fmt.Errorf("the agent at %s does not answer: %w", a.url, urlErr.Err)
	} else if err == nil && (report.Host == "" || len(report.Host) > 255 || report.Time.IsZero()) {
		result.err = fmt.Errorf("the agent at %s gave no time or no host's name", a.url)
	} else if err == nil {
		result.ranks = s.summariseRanks(report, a.stored, asked, result.at)
		report.Ranks = nil
	}
	s.agents.lock.Lock()
	defer s.agents.lock.Unlock()
	s.agents.arrived = append(s.agents.arrived, result)
}
