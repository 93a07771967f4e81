package cli

import (
	"github.com/spf13/cobra"

	"commlens/profiler/internal/memory"
	"commlens/profiler/internal/report"
)

func memoryCommand() *cobra.Command {
	const usualRows, million = 10, 1_000_000
	var flags source
	var at memory.Size
	command := &cobra.Command{
		Use:   "memory [RUN...]",
		Short: "Show what fills the symmetric heap, what the runtime keeps, and how both grow",
		Long: `Show the symmetric heap, MPI_Alloc_mem and windows by source line, the arrays
that one-sided traffic is aimed at, and with COMMLENS_MEMORY=runtime the
library's own memory. Given runs at three or more sizes, fit their growth.
` + runHelp,
		Example: `  commlens memory
  commlens memory run2 run4 run8 --at 65536`,
		RunE: action(func(command *cobra.Command, arguments []string) error {
			for _, flag := range []struct {
				name  string
				value int
			}{{"at", at.PEs}, {"per-node", at.PerNode}} {
				if changed := command.Flags().Changed(flag.name); changed && flag.value < 1 {
					return usageError("--%s is %d, expected 1 or more", flag.name, flag.value)
				} else if changed && len(arguments) < 2 {
					return usageError("--%s needs runs at 3 or more numbers of PEs", flag.name)
				}
			}
			if len(arguments) > 1 && command.Flags().Changed("ranks") {
				return usageError("--ranks takes one run: a fit needs every rank's host")
			}
			var runs []*memory.Usage
			var unresolved warnings
			for i := range max(len(arguments), 1) {
				in, err := flags.open(command, arguments[:min(i+1, len(arguments))])
				if err != nil {
					return err
				}
				usage, err := memory.Analyse(in.Run, in.symbols, in.ranks)
				if err != nil {
					return err
				}
				runs, unresolved = append(runs, usage), in.warn(command, usage.Coverage)
			}
			last := runs[len(runs)-1]
			if len(runs) == 1 {
				return flags.print(command, func(style report.Style) string { return report.Memory(last, style, flags.rows(usualRows)) }, last, unresolved)
			}
			scaling, err := memory.Scale(runs, at)
			if err != nil {
				return err
			}
			text := func(style report.Style) string { return report.Growth(scaling, runs, style, flags.rows(2*usualRows)) }
			return flags.print(command, text, last, scaling, unresolved)
		}),
	}
	flags.addFlags(command)
	flags.addRanksFlag(command)
	command.Flags().IntVar(&at.PEs, "at", million, "project to `N` PEs")
	command.Flags().IntVar(&at.PerNode, "per-node", 0, "with `N` PEs on each node (default as in the largest run)")
	return command
}
