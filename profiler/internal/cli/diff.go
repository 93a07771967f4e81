package cli

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"commlens/profiler/internal/analysis/diff"
	"commlens/profiler/internal/analysis/findings"
	"commlens/profiler/internal/analysis/summary"
	"commlens/profiler/internal/output/report"
	"commlens/profiler/internal/units"
)

func init() { analyses = append(analyses, diffCommand) }

func diffCommand() *cobra.Command {
	var flags source
	var failAbove string
	var weak bool
	command := &cobra.Command{
		Use:   "diff RUN RUN...",
		Short: "Say what changed between runs, or how a program scales",
		Long: "Compare runs by call, site and region. Runs of different sizes give a scaling table,\n" +
			"which assumes the same problem in each unless --weak is given.\n" + runHelp,
		Args: cobra.MinimumNArgs(2),
	}
	flags.addFlags(command)
	command.Flags().StringVar(&failAbove, "fail-above", "",
		"fail if the last run is slower than the first by more than this `percentage`, such as 10%")
	command.Flags().BoolVar(&weak, "weak", false, "the problem grows with the ranks, so the ideal is an equal elapsed time")
	command.RunE = action(func(command *cobra.Command, arguments []string) error {
		limit, err := strconv.ParseFloat(strings.NewReplacer("%", "", " ", "", ",", ".").Replace(failAbove), 64)
		gated := command.Flags().Changed("fail-above")
		if gated && (err != nil || !(limit >= 0)) {
			return usageError("--fail-above is %q, expected a percentage such as 10%%", failAbove)
		}
		var runs []*summary.Summary
		var unresolved warnings
		for _, argument := range arguments {
			in, err := flags.open(command, []string{argument})
			if err != nil {
				return err
			}
			s, err := summary.Build(in.Run, in.symbols, summary.Options{NoMatrix: true})
			if err != nil {
				return err
			}
			runs = append(runs, s)
			unresolved.add(in.warn(command, s.Coverage))
		}
		d := diff.Compare(runs, weak, flawsOf)
		if weak && !d.Scaling {
			return usageError("--weak needs runs of different sizes, but all have %s", units.Plural(d.Runs[0].Ranks, "rank"))
		}
		if err := flags.print(command, func(style report.Style) string {
			return report.Diff(d,
				style, flags.rows(6))
		}, d, unresolved); err != nil {
			return err
		}
		if i := slices.IndexFunc(d.Runs, func(r diff.Run) bool { return r.Partial }); gated && i >= 0 {
			return fmt.Errorf("%s is partial, so its time cannot be compared", d.Runs[i].Dir)
		}
		// The runs count in the order named, though a scaling table sorts them.
		first, last := runs[0].Totals.Elapsed, runs[len(runs)-1].Totals.Elapsed
		if growth := 100 * units.Share(last-first, first); gated && growth > limit {
			return fmt.Errorf("the elapsed time grew by %.1f%%, which is more than %g%%", growth, limit)
		}
		return nil
	})
	return command
}

func flawsOf(s *summary.Summary) diff.Flaws {
	flaws := diff.Flaws{Partial: findings.IsPartial(s)}
	if sharing := findings.DescribeSharing(s); sharing != nil {
		flaws.SharedCPUs = sharing.Lost
	}
	return flaws
}
