package cli

import (
	"github.com/spf13/cobra"

	"commlens/profiler/internal/analysis/status"
	"commlens/profiler/internal/output/report"
)

func init() { analyses = append(analyses, statusCommand) }

func statusCommand() *cobra.Command {
	const usualRows = 12
	var flags source
	command := &cobra.Command{
		Use:   "status [RUN]",
		Short: "Show where the ranks of a live or dead job are, and who keeps whom waiting",
		Long: "Group the ranks by where they were when they last saved, and name a cycle of ranks\n" +
			"that wait for each other, or the ranks that have not reached a collective.\n" + runHelp,
		Args: cobra.MaximumNArgs(1),
	}
	command.RunE = action(func(command *cobra.Command, arguments []string) error {
		in, err := flags.open(command, arguments)
		if err != nil {
			return err
		}
		s, err := status.Analyse(in.Run, in.symbols, status.Here())
		if err != nil {
			return err
		}
		return flags.print(command, func(style report.Style) string {
			return report.Status(s, style, flags.rows(usualRows))
		}, s, in.warn(command, s.Coverage))
	})
	flags.addFlags(command)
	return command
}
