package cli

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"commlens/profiler/config"
	"commlens/profiler/internal/analysis/runs"
	"commlens/profiler/internal/output/report"
	"commlens/profiler/internal/units"
)

func init() { analyses = append(analyses, runsCommand) }

type runsFlags struct {
	source
	filter         runs.Filter
	order, by, csv string
	brief, noCache bool
}

var (
	runOrders    = slices.Sorted(maps.Keys(runs.Orders))
	runGroupings = slices.Sorted(maps.Keys(runs.Groupings))
)

func runsCommand() *cobra.Command {
	var f runsFlags
	command := &cobra.Command{
		Use:   "runs [FOLDER...]",
		Short: "List many runs, or add them up by program or user",
		Long: "List the runs and packs in a folder and its subfolders, the newest first, or add them up by\n" +
			"program or user. FOLDER defaults to COMMLENS_DIR, or else to the working directory.",
		Example: `  commlens runs --since 7d
  commlens runs /scratch/*/commlens --by program   # which codes lose the most core-hours, and why`,
		RunE: action(f.run),
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringSliceVar(&f.filter.Users, "user", nil, "only the runs of this user; a `name` or a pattern")
	flags.StringSliceVar(&f.filter.Programs, "program", nil, "only the runs of this program; a `name` or a pattern")
	flags.StringSliceVar(&f.filter.Jobs, "job", nil, "only the runs of the job with this `id`")
	flags.StringSliceVar(&f.filter.Findings, "finding", nil, "only the runs whose top finding is of this `kind`")
	flags.Func("since", "only the runs that started at this `time` or later, such as 2026-03-01 or 7d",
		setMoment(&f.filter.Since))
	flags.Func("until", "only the runs that started before this `time`", setMoment(&f.filter.Until))
	flags.IntVar(&f.filter.MinRanks, "min-ranks", 0, "only the runs of `N` ranks or more")
	flags.StringVar(&f.order, "sort", "start", "put the greatest of this `key` first: "+strings.Join(runOrders, ", "))
	flags.StringVar(&f.by, "by", "", "add up the runs of each `program|user`, the greatest loss first")
	flags.IntVar(&f.top, "top", 0, "show up to `N` rows (default 40)")
	flags.BoolVar(&f.all, "all", false, "show every row")
	flags.BoolVar(&f.brief, "brief", false, "print five lines about the run that used the most core-hours")
	flags.StringVar(&f.csv, "csv", "", "write every row to this `file`; - is stdout")
	f.output.addFlags(command)
	flags.BoolVar(&f.noCache, "no-cache", false, "read every run, and leave the cache alone")
	command.MarkFlagsMutuallyExclusive("json", "csv", "brief")
	command.MarkFlagsMutuallyExclusive("by", "brief")
	command.MarkFlagsMutuallyExclusive("by", "sort")
	offer(command, "sort", runOrders...)
	offer(command, "by", runGroupings...)
	return command
}

// setMoment returns a flag's parser for a date, a date with a time, or a length of time ago.
func setMoment(moment *time.Time) func(string) error {
	return func(text string) error {
		for _, layout := range []string{time.DateOnly, "2006-01-02 15:04", "2006-01-02T15:04", time.RFC3339} {
			parsed, err := time.ParseInLocation(layout, text, time.Local)
			if err == nil {
				*moment = parsed
				return nil
			}
		}
		ago, ok := config.ParseDuration(text)
		if !ok {
			return errors.New("expected a date such as 2026-03-01 or 2026-03-01T14:30, or a time ago such as 7d")
		}
		*moment = time.Now().Add(-ago)
		return nil
	}
}

func (f *runsFlags) check(command *cobra.Command) error {
	given := command.Flags().Changed
	switch {
	case runs.Orders[f.order] == nil:
		return usageError("--sort is %q, expected one of %s", f.order, strings.Join(runOrders, ", "))
	case given("by") && runs.Groupings[f.by] == nil:
		return usageError("--by is %q, expected %s", f.by, strings.Join(runGroupings, " or "))
	case given("top") && f.top < 1:
		return usageError("--top is %d, expected 1 or more", f.top)
	case given("csv") && f.csv == "":
		return usageError("--csv is empty, expected the name of a file, or - for stdout")
	}
	return nil
}

func (f *runsFlags) run(command *cobra.Command, folders []string) error {
	if err := f.check(command); err != nil {
		return err
	}
	if len(folders) == 0 {
		folders = []string{cmp.Or(os.Getenv("COMMLENS_DIR"), ".")}
	}
	options := runs.Options{Progress: command.ErrOrStderr()}
	cache, err := os.UserCacheDir()
	if err == nil && !f.noCache {
		options.Cache = filepath.Join(cache, "commlens", "runs")
	}
	listing, err := runs.List(folders, options)
	if err != nil {
		return err
	}
	for _, r := range listing.Runs {
		if f.csv != "" && overwrites(f.csv, r.Pack) {
			return usageError("--csv would overwrite %s, a run that is being read", r.Pack)
		}
	}
	listing.Runs = f.filter.Apply(listing.Runs)
	slices.SortStableFunc(listing.Runs, runs.Orders[f.order])
	warnOfSkipped(command, listing.Skipped)
	return f.write(command, listing)
}

func (f *runsFlags) write(command *cobra.Command, listing *runs.Listing) error {
	sums := struct {
		Groups []runs.Group `json:"groups"`
	}{}
	if f.by != "" {
		sums.Groups = runs.Sum(listing.Runs, runs.Groupings[f.by])
	}
	if f.csv != "" {
		return writePath(command, f.csv, func(out io.Writer) error {
			if f.by != "" {
				return report.RunGroupsCSV(out, sums.Groups, f.by)
			}
			return report.RunsCSV(out, listing.Runs)
		})
	}
	return f.print(command, func(style report.Style) string {
		view := report.View{Style: style, Rows: f.rows(40)}
		switch {
		case f.brief:
			return report.RunsBrief(listing.Runs)
		case f.by != "":
			return report.RunGroups(listing.Runs, sums.Groups, f.by, view)
		}
		return report.Runs(listing.Runs, view)
	}, listing, sums)
}

func warnOfSkipped(command *cobra.Command, skipped []runs.Skipped) {
	const maxNamed = 5
	unreadable := slices.DeleteFunc(slices.Clone(skipped), func(s runs.Skipped) bool { return s.Denied })
	for _, s := range unreadable[:min(len(unreadable), maxNamed)] {
		say(command, "skipped %s: %s", s.Path, s.Reason)
	}
	if len(unreadable) > maxNamed {
		say(command, "skipped %s in all for lack of a readable profile; --json lists them", units.Plural(len(unreadable), "run"))
	}
	if len(skipped) > len(unreadable) {
		say(command, "skipped %s that you may not read; --json lists them", units.Plural(len(skipped)-len(unreadable), "path"))
	}
}
