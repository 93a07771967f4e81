package cli

import (
	"github.com/spf13/cobra"

	"commlens/profiler/internal/memory"
	"commlens/profiler/internal/report"
)

func memoryCommand() *cobra.Command {
	const usualRows = 20
	var flags source
	command := &cobra.Command{
		Use:   "memory [RUN]",
		Short: "Show the symmetric heap's peak and live bytes, by source line",
		Long:  "Show the symmetric heap's peak and live bytes, by source line, for the PE with the most.\n" + runHelp,
		Args:  cobra.MaximumNArgs(1),
		RunE: action(func(command *cobra.Command, arguments []string) error {
			in, err := flags.open(command, arguments)
			if err != nil {
				return err
			}
			usage, err := memory.Analyse(in.Run, in.symbols, in.ranks)
			if err != nil {
				return err
			}
			text := func(style report.Style) string { return report.Memory(usage, style, flags.rows(usualRows)) }
			return flags.print(command, text, usage, in.warn(command, usage.Coverage))
		}),
	}
	flags.addFlags(command)
	flags.addRanksFlag(command)
	return command
}
