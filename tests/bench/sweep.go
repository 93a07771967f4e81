package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"text/tabwriter"
	"time"

	"commlens/tests/testbed"
)

const sweepTitle = "Fabric sweep: commlens fabric snapshot"

func init() { sections = append(sections, section{sweepTitle, (*bench).sweep}) }

// sweepCost is what reading a fabric took, in seconds.
type sweepCost struct{ sweep, whole []float64 }

// sweep compares reading every port of a simulated fabric with a plain C loop.
func (b *bench) sweep() error {
	const leaves, hostsPerLeaf, spines = 128, 32, 16
	const ports = 2 * leaves * (hostsPerLeaf + spines)
	fmt.Printf("\n%s, on ibsim: %d hosts, %d ports, median of %d.\n\n", sweepTitle, leaves*hostsPerLeaf, ports, b.rounds)
	dir, err := os.MkdirTemp(b.dir, "sweep")
	if err != nil {
		return err
	}
	loop := filepath.Join(dir, "sweep")
	if text, err := exec.Command("gcc", "-O2", "-Wall", "-Wextra", "-Werror", "-o", loop, programPath("sweep.c"), "-libnetdisc", "-libmad").CombinedOutput(); err != nil {
		fmt.Printf("Skipped: the C loop needs the headers of libibnetdisc and libibmad.\n%s", text)
		return nil
	}
	fabric, err := testbed.StartFabric(dir, testbed.FatTree(leaves, hostsPerLeaf, spines), 20*time.Minute)
	if errors.Is(err, testbed.ErrNoSimulator) {
		fmt.Printf("Skipped: %v.\n", err)
		return nil
	} else if err != nil {
		return err
	}
	defer fabric.Close()
	var plain, ours sweepCost
	for range b.rounds {
		if err := errors.Join(plain.timeLoop(fabric, loop, ports), ours.timeSnapshot(fabric, ports)); err != nil {
			return err
		}
	}
	median := func(values []float64) float64 { return quantile(values, 0.5) }
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "\tone sweep, s\tthe whole command, with discovery, s")
	fmt.Fprintf(table, "C loop over libibmad\t%.2f\t%.2f\n", median(plain.sweep), median(plain.whole))
	fmt.Fprintf(table, "commlens\t%.2f\t%.2f (with all routes, and JSON)\n", median(ours.sweep), median(ours.whole))
	fmt.Fprintf(table, "Ratio\t%.2fx (target 1x)\t%.2fx\n", median(ours.sweep)/median(plain.sweep), median(ours.whole)/median(plain.whole))
	return table.Flush()
}

func (c *sweepCost) timeWhole(fabric *testbed.Fabric, command ...string) (string, error) {
	start := time.Now()
	out, err := fabric.Run(command...)
	c.whole = append(c.whole, time.Since(start).Seconds())
	return out, err
}

func (c *sweepCost) timeLoop(fabric *testbed.Fabric, program string, ports int) error {
	out, err := c.timeWhole(fabric, program)
	if err != nil {
		return err
	}
	var read int
	var seconds float64
	if _, err := fmt.Sscan(out, &read, &seconds); err != nil || read != ports {
		return fmt.Errorf("the C loop printed %q for %d ports", out, ports)
	}
	c.sweep = append(c.sweep, seconds)
	return nil
}

// timeSnapshot takes the time from the start of one sweep to that of the next,
// with no pause between. So the search for changed links and routes counts too.
func (c *sweepCost) timeSnapshot(fabric *testbed.Fabric, ports int) error {
	if _, err := c.timeWhole(fabric, testbed.Tool(), "fabric", "snapshot", "--json"); err != nil {
		return err
	}
	out, err := fabric.Run(testbed.Tool(), "fabric", "snapshot", "--json", "--interval", "1ns")
	if err != nil {
		return err
	}
	var snapshot struct {
		Since, Time time.Time
		Problems    []string
		Links       []struct{}
	}
	if err := json.Unmarshal([]byte(out), &snapshot); err != nil {
		return err
	} else if len(snapshot.Links) != ports || len(snapshot.Problems) > 0 {
		return fmt.Errorf("the snapshot has %d of %d ports, and the problems %q", len(snapshot.Links), ports, snapshot.Problems)
	}
	c.sweep = append(c.sweep, snapshot.Time.Sub(snapshot.Since).Seconds())
	return nil
}
