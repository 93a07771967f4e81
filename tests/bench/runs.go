package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"text/tabwriter"
	"time"

	"commlens/profiler/format"
	"commlens/tests/internal/synthetic"
	"commlens/tests/testbed"
)

const runsTitle = "Many runs: commlens runs"

func init() { sections = append(sections, section{runsTitle, (*bench).manyRuns}) }

// manyRuns prints what a look at a centre's runs costs, without and with the cache.
func (b *bench) manyRuns() error {
	const runs, ranks, users = 10_000, 8, 100
	dir := filepath.Join(b.dir, "centre")
	defer os.RemoveAll(dir)
	for i := range runs {
		user := fmt.Sprint("user", i%users)
		err := synthetic.Run(filepath.Join(dir, user, fmt.Sprint("run", i)), ranks, 0, func(p *format.Profile) {
			p.Process.User, p.Times.StartUnixNs = user, int64(i)*int64(time.Minute)
		})
		if err != nil {
			return err
		}
	}
	time.Sleep(2 * time.Second) // younger files are not cached

	fmt.Printf("\n%s, on %d folders of %d ranks.\n\n", runsTitle, runs, ranks)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "\tseconds\tpeak MiB\t")
	for _, look := range []struct{ name, target string }{{"First look", ""}, {"Second look", "(target 5 s)"}} {
		outcome, cost, err := testbed.Measure([]string{"XDG_CACHE_HOME=" + b.dir}, testbed.Tool(), "runs", dir, "--json")
		if err != nil {
			return err
		}
		var listing struct{ Runs []struct{} }
		if err := json.Unmarshal([]byte(outcome.Stdout), &listing); err != nil {
			return err
		}
		if len(listing.Runs) != runs {
			return fmt.Errorf("%s: it listed %d of %d runs", runsTitle, len(listing.Runs), runs)
		}
		fmt.Fprintf(table, "%s\t%.2f\t%.1f\t%s\n", look.name, cost.Elapsed.Seconds(), float64(cost.PeakKiB)/1024, look.target)
	}
	return table.Flush()
}
