package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/tabwriter"
	"time"

	"commlens/tests/testbed"
)

const serverTitle = "Fabric server"

func init() { sections = append(sections, section{serverTitle, (*bench).server}) }

// The server is watched for longer than its retention, so that deleting counts too.
const (
	serverAlone     = 25 * time.Second
	serverInUse     = 61 * time.Second
	serverRetention = 40 * time.Second
)

// visitor asks one route again and again, as an open page or Prometheus does.
type visitor struct {
	path    string
	every   time.Duration
	seconds []float64
	err     error
}

// syntheticServer builds the server of a made-up fabric.
func (b *bench) syntheticServer() (string, error) {
	program := filepath.Join(b.dir, "synthetic")
	build := exec.Command("go", "build", "-o", program, "./profiler/internal/fabric/server/synthetic")
	build.Dir = testbed.Root()
	if text, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%s: %w\n%s", build, err, text)
	}
	return program, nil
}

// server sweeps 20,000 made-up hosts once a second on one core, while it is in use.
func (b *bench) server() error {
	program, err := b.syntheticServer()
	if err != nil {
		return err
	}
	process, err := testbed.Start(b.dir, nil, 5*time.Minute, "taskset", "-c", strconv.Itoa(b.cpu),
		program, "-history", filepath.Join(b.dir, "fabric.db"), "-retention", serverRetention.String())
	if err != nil {
		return err
	}
	defer process.Kill()
	url, err := testbed.ServiceURL(process)
	if err != nil {
		return err
	}
	running := process.Running(program)
	if len(running) != 1 {
		return errors.New("the server has ended: " + process.Stderr())
	}
	before, _, err := processCost(running[0].Pid)
	if err != nil {
		return err
	}
	start := time.Now()
	var alone, status struct {
		Hosts, Links, Agents, Sweeps int
		HistoryBytes                 float64 `json:"history_bytes"`
		Problems                     []string
	}
	readStatus := func(into any) error {
		return fetchInto(url+"/api/v1/status", func(body io.Reader) error { return json.NewDecoder(body).Decode(into) })
	}
	time.Sleep(serverAlone)
	between, _, err := processCost(running[0].Pid)
	if err := errors.Join(err, readStatus(&alone)); err != nil {
		return err
	}
	visitors := []*visitor{
		{path: "/api/v1/state?columns=utilisation", every: 2 * time.Second},
		{path: "/api/v1/links", every: 2 * time.Second},
		{path: "/api/v1/links/40000", every: 5 * time.Second},
		{path: "/api/v1/links/40000/series", every: 5 * time.Second},
		{path: "/api/v1/jobs/9000", every: 15 * time.Second},
		{path: "/api/v1/topology", every: 20 * time.Second},
		{path: "/metrics", every: 15 * time.Second},
		{path: "/api/v1/network", every: 30 * time.Second},
	}
	ctx, cancel := context.WithTimeout(context.Background(), serverInUse)
	defer cancel()
	var visits sync.WaitGroup
	for _, v := range visitors {
		visits.Go(func() { v.visit(ctx, url) })
	}
	<-ctx.Done()
	err = readStatus(&status)
	elapsed := time.Since(start).Seconds()
	after, peak, costErr := processCost(running[0].Pid)
	visits.Wait()
	if err := errors.Join(err, costErr); err != nil || len(status.Problems) > 0 {
		return errors.Join(err, fmt.Errorf("the server's problems: %q", status.Problems))
	}

	fmt.Printf("\n%s: %d hosts, %d links and %d agents on CPU %d for %.0f s, with new routes every 20 s.\nThe figures include making up the sweeps and the reports.\n\n",
		serverTitle, status.Hosts, status.Links, status.Agents, b.cpu, elapsed)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	verdict := map[bool]string{true: "met", false: "MISSED"}
	kept := func(title string, sweeps int, seconds, cpuSeconds float64) {
		due := int(seconds) - 1 // the last may be under way
		fmt.Fprintf(table, "%s\t%d sweeps in %.1f s, on %.0f%% of the core\t%s\n", title, sweeps, seconds, 100*cpuSeconds/seconds, verdict[sweeps >= due])
	}
	kept("With no requests", alone.Sweeps, serverAlone.Seconds(), between-before)
	kept("With those below", status.Sweeps-alone.Sweeps, elapsed-serverAlone.Seconds(), after-between)
	fmt.Fprintf(table, "Peak memory\t%.0f MiB of 1024\t%s\n", peak/(1<<20), verdict[peak < 1<<30])
	fmt.Fprintf(table, "History, of the last %v\t%.0f MiB\t\n", serverRetention, status.HistoryBytes/(1<<20))
	for _, v := range visitors {
		if v.err != nil {
			return v.err
		}
		fmt.Fprintf(table, "%s, every %v\t%.0f ms\tat worst %.0f ms\n", v.path, v.every, 1e3*quantile(v.seconds, 0.5), 1e3*slices.Max(v.seconds))
	}
	return table.Flush()
}

func (v *visitor) visit(ctx context.Context, url string) {
	for ticks := time.Tick(v.every); v.err == nil; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			start := time.Now()
			v.err = fetchInto(url+v.path, func(body io.Reader) error { _, err := io.Copy(io.Discard, body); return err })
			v.seconds = append(v.seconds, time.Since(start).Seconds())
		}
	}
}

func fetchInto(url string, read func(io.Reader) error) error {
	response, err := (&http.Client{Timeout: time.Minute}).Get(url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", url, response.Status)
	}
	return read(response.Body)
}

// processCost returns a process's CPU seconds and its highest resident bytes.
func processCost(pid int) (seconds, peak float64, err error) {
	stat, statErr := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	status, statusErr := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	highest := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)
	if err := errors.Join(statErr, statusErr); err != nil || highest == nil {
		return 0, 0, errors.Join(err, errors.New("the server has ended"))
	}
	const ticksPerSecond = 100
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	user, _ := strconv.ParseFloat(fields[11], 64) // the kernel writes numbers
	system, _ := strconv.ParseFloat(fields[12], 64)
	kibibytes, _ := strconv.ParseFloat(string(highest[1]), 64)
	return (user + system) / ticksPerSecond, kibibytes * 1024, nil
}
