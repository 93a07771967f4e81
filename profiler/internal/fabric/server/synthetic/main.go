// Synthetic is the fabric server on a made-up fat tree with made-up jobs, for the
// benchmark and for trying the pages at scale. It is not installed.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"commlens/profiler/internal/fabric/alerts"
	"commlens/profiler/internal/fabric/auth"
	"commlens/profiler/internal/fabric/history"
	"commlens/profiler/internal/fabric/server"
	"commlens/profiler/internal/output/page"
)

func main() {
	config := server.Config{
		Limits: history.Limits{MaxBytes: 10 << 30}, Log: func(line string) { fmt.Fprintln(os.Stderr, line) },
	}
	var options auth.Options
	flag.StringVar(&options.Listen, "listen", "127.0.0.1:0", "a loopback `address`")
	hosts := flag.Int("hosts", 20000, "hosts, rounded up to whole pods of 500")
	jobs := flag.Int("jobs", 20, "jobs, each with an agent and two ranks on 100 hosts")
	reroute := flag.Duration("reroute", 20*time.Second, "how often the routes change; 0 for never")
	path := flag.String("history", "", "the history's `file`")
	flag.DurationVar(&config.Interval, "interval", time.Second, "between sweeps")
	flag.DurationVar(&config.AgentInterval, "agent-interval", 5*time.Second, "between reports")
	flag.DurationVar(&config.Limits.Retention, "retention", 30*24*time.Hour, "of the history")
	flag.Parse()
	pods := (*hosts + podHosts - 1) / podHosts
	if *path == "" || pods < 1 || pods > 96 || *jobs < 0 ||
		*jobs*jobHosts > pods*podHosts || min(config.Interval, config.AgentInterval) <= 0 {
		fmt.Fprintln(os.Stderr, "synthetic: it needs -history, up to 48,000 hosts, and 100 hosts for each job")
		os.Exit(2)
	}
	if err := serve(config, options, *path, pods, *jobs, *reroute); err != nil {
		fmt.Fprintln(os.Stderr, "synthetic:", err)
		os.Exit(1)
	}
}

func serve(config server.Config, options auth.Options, path string, pods, jobs int, reroute time.Duration) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	made := &jobSet{count: jobs, hosts: pods * podHosts, start: time.Now()}
	config.Source = &source{pods: pods, jobs: made, reroute: reroute}
	if jobs > 0 {
		config.Agents, config.Client = made.agents, &http.Client{Transport: made}
	}
	config.Rules, err = alerts.ParseRules(alerts.Defaults)
	if err != nil {
		return err
	}
	store, err := history.Open(path)
	if err != nil {
		return err
	}
	s, err := server.New(ctx, config, store)
	var listener *auth.Listener
	if err == nil {
		listener, err = options.Open()
	}
	if err == nil {
		fmt.Fprintf(os.Stderr, "serving at %s/\n", listener.URL)
		err = s.Serve(ctx, listener, page.Fabric())
	}
	return errors.Join(err, store.Close())
}
