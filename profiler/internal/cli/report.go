package cli

import (
	"github.com/spf13/cobra"

	"commlens/profiler/internal/analysis/findings"
	"commlens/profiler/internal/analysis/summary"
	"commlens/profiler/internal/output/page"
	"commlens/profiler/internal/output/report"
	"commlens/profiler/internal/traffic"
)

func init() { analyses = append(analyses, reportCommand) }

func reportCommand() *cobra.Command {
	var flags source
	var html pageFlags
	var region string
	command := &cobra.Command{
		Use:   "report [RUN]",
		Short: "Say where a run's time and bytes went",
		Long:  "Say where a run's time and bytes went.\n" + runHelp,
		Args:  cobra.MaximumNArgs(1),
	}
	flags.addFlags(command)
	html.addFlags(command)
	flags.addRanksFlag(command)
	command.Flags().StringVar(&region, "region", "", "count only the calls in the region of this `name` or path")
	for _, detail := range report.Details {
		command.Flags().Bool(detail.Flag, false, detail.Help)
	}
	command.RunE = action(func(command *cobra.Command, arguments []string) error {
		if err := html.check(command, flags.json); err != nil {
			return err
		}
		in, err := flags.open(command, arguments)
		if err != nil {
			return err
		}
		s, err := summary.Build(in.Run, in.symbols, summary.Options{Ranks: in.ranks, Region: region})
		if err != nil {
			return err
		}
		view := report.View{Rows: flags.rows(0)}
		for _, detail := range report.Details {
			if on, _ := command.Flags().GetBool(detail.Flag); on || flags.all {
				view.Show = append(view.Show, detail.Flag)
			}
		}
		found := struct {
			Findings []findings.Finding `json:"findings"`
		}{findings.Find(s)}
		if html.path != "" {
			if err := html.write(command, in, page.Report{Summary: s, Findings: found.Findings}, flags.symbols.Search); err != nil {
				return err
			}
		}
		unresolved := in.warn(command, s.Coverage)
		if html.path != "" && !flags.json {
			return nil
		}
		matrix := struct {
			Cells report.Stream `json:"matrix"`
		}{func(visit func(any)) error { return s.Pairs.Each(func(cell traffic.Cell) { visit(cell) }) }}
		return flags.print(command, func(style report.Style) string {
			view.Style = style
			return report.Summary(s, found.Findings, view)
		}, found, s, matrix, unresolved)
	})
	return command
}
