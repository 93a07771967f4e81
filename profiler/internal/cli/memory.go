package cli

import (
	"github.com/spf13/cobra"

	"commlens/profiler/internal/analysis/memory"
	"commlens/profiler/internal/output/report"
)

func init() { analyses = append(analyses, memoryCommand) }

func memoryCommand() *cobra.Command {
	const usualRows, million = 10, 1_000_000
	var flags source
	at := memory.Size{PEs: million}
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
			for _, flag := range []string{"at", "per-node"} {
				if command.Flags().Changed(flag) && len(arguments) < 2 {
					return usageError("--%s needs runs at 3 or more numbers of PEs", flag)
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
				runs = append(runs, usage)
				unresolved.add(in.warn(command, usage.Coverage))
			}
			last := runs[len(runs)-1]
			if len(runs) == 1 {
				return flags.print(command,
					func(style report.Style) string { return report.Memory(last, style, flags.rows(usualRows)) },
					last, unresolved)
			}
			scaling, err := memory.Scale(runs, at)
			if err != nil {
				return err
			}
			text := func(style report.Style) string {
				return report.Growth(scaling, runs, style, flags.rows(2*usualRows))
			}
			return flags.print(command, text, last, scaling, unresolved)
		}),
	}
	flags.addFlags(command)
	flags.addRanksFlag(command)
	command.Flags().Var((*peCount)(&at.PEs), "at", "project to `N` PEs")
	command.Flags().Var((*peCount)(&at.PerNode), "per-node", "with `N` PEs on each node (default as in the largest run)")
	return command
}
