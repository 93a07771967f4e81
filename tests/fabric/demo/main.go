// Demo runs `commlens fabric serve` on a small cluster that it makes of this
// machine: real MPI jobs in network namespaces, whose traffic is mirrored into a
// simulated InfiniBand fabric under the real OpenSM.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"commlens/tests/testbed"
)

// longest stays within the life of a testbed.Cluster.
const longest = 25 * time.Minute

type demo struct {
	listen   string
	duration time.Duration
	load     float64

	dir  string
	mpi  *testbed.MPI
	site *testbed.Site
}

func main() {
	var d demo
	flag.StringVar(&d.listen, "listen", "127.0.0.1:0", "the server's loopback `address`; port 0 is any free one")
	flag.DurationVar(&d.duration, "time", longest, "how long to run")
	flag.Float64Var(&d.load, "load", 1, "a `factor` on the jobs' traffic; 1 fills an uplink")
	flag.Parse()
	if flag.NArg() > 0 || d.duration <= 0 || d.duration > longest || !(d.load >= 0.001 && d.load <= 4) {
		fmt.Fprintf(os.Stderr, "demo: it takes only flags, -time up to %v and -load from 0.001 to 4\n", longest)
		os.Exit(2)
	}
	// Signals stay caught to the end, so that a second Ctrl-C cannot cut the cleaning short.
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	if err := d.run(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func (d *demo) run(ctx context.Context) (err error) {
	at := slices.IndexFunc(testbed.Installed(), func(m *testbed.MPI) bool { return m.Name == testbed.OpenMPI })
	if at < 0 {
		return errors.New("it needs Open MPI")
	}
	d.mpi = testbed.Installed()[at]
	if d.dir, err = os.MkdirTemp("", "commlens-demo-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(d.dir)) }()
	fmt.Println("Building 9 hosts on 3 leaf switches, and starting ibsim, OpenSM and the agents.")
	if d.site, err = testbed.StartSite(d.dir, 3, 3, d.duration+2*time.Minute); errors.Is(err, testbed.ErrNoNamespaces) {
		return fmt.Errorf("%w; run it as root", err)
	} else if err == nil {
		err = d.watch(ctx)
		fmt.Println("Cleaning up.")
		err = errors.Join(err, d.site.Close())
	}
	if ctx.Err() != nil { // a Ctrl-C also breaks what was being started
		return nil
	}
	return err
}

// A job sends a share of a link's speed from each rank.
type job struct {
	name, pattern, id string // the scheduler's id is empty for one without a profile
	placement         []string
	share             float64
	steps             int
}

// All three cross the uplink of leaf0: the first two fill 70% of it.
var (
	ocean    = job{"ocean", "ring", "4101", []string{"n0", "n0", "n3", "n3", "n6", "n6"}, 0.45, 1 << 30}
	spectral = job{"spectral", "mixed", "4102", []string{"n1", "n4", "n5", "n7"}, 0.28, 1 << 30}
	backup   = job{"backup", "ring", "", []string{"n2", "n8"}, 0.3, 400}
)

func (d *demo) watch(ctx context.Context) error {
	if err := errors.Join(d.site.Mirror(), os.WriteFile(d.wanted(), nil, 0o666)); err != nil {
		return err
	}
	server, url, err := d.site.Serve("--listen", d.listen, "--agent-interval", "1s")
	if err != nil {
		return err
	}
	running := map[string]*testbed.Process{"the server": server}
	defer d.endJobs(running)
	for _, j := range []job{ocean, spectral} {
		if running[j.name], err = d.start(j); err != nil || ctx.Err() != nil {
			return err
		}
	}
	fmt.Printf("\nOpen %s/\n\nThe jobs ocean and spectral share the uplink of leaf0. For 20 s of each minute a program\n"+
		"without a profile joins them, and shows as unexplained. Ctrl-C ends the demo; so do %v.\n", url, d.duration)
	end, nextBackup := time.After(d.duration), time.After(20*time.Second)
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-end:
			return nil
		case <-nextBackup:
			if running[backup.name], err = d.start(backup); err != nil {
				return err
			}
			nextBackup = time.After(time.Minute)
		case <-time.After(200 * time.Millisecond):
		}
		for name, p := range running {
			if name != backup.name && p.Ended() {
				return fmt.Errorf("%s has ended: %s", name, p.Stderr())
			}
		}
	}
}

// wanted is the file that keeps the jobs going.
func (d *demo) wanted() string { return filepath.Join(d.dir, "wanted") }

func (d *demo) start(j job) (*testbed.Process, error) {
	program := filepath.Join(d.dir, j.name)
	if _, err := os.Stat(program); err != nil {
		if err := d.mpi.Compile(program, "-O2", "-g", filepath.Join(testbed.Root(), "tests", "fabric", "programs", "steady_traffic.c")); err != nil {
			return nil, err
		}
	}
	var settings []string
	if j.id != "" {
		settings = append(d.site.Profiled(2*time.Second), "PBS_JOBID="+j.id)
	}
	const stepsPerSecond = 20
	bytes := int(d.load * j.share * testbed.SiteSpeed / stepsPerSecond)
	return d.site.StartJob(d.mpi, j.placement, settings, program, j.pattern, strconv.Itoa(bytes), strconv.Itoa(j.steps), d.wanted())
}

// endJobs lets the jobs finalize, so that they leave nothing behind.
func (d *demo) endJobs(running map[string]*testbed.Process) {
	_ = os.Remove(d.wanted()) // if it stays, they are killed
	deadline := time.Now().Add(10 * time.Second)
	for _, j := range []job{ocean, spectral, backup} {
		for p := running[j.name]; p != nil && !p.Ended() && time.Now().Before(deadline); {
			time.Sleep(20 * time.Millisecond)
		}
	}
}
