package cli

import (
	"os"

	"github.com/spf13/cobra"

	"commlens/profiler/internal/launch/doctor"
	"commlens/profiler/internal/launch/install"
	"commlens/profiler/internal/output/report"
)

func init() { analyses = append(analyses, doctorCommand) }

func doctorCommand() *cobra.Command {
	var flags output
	var leftOut bool
	command := &cobra.Command{
		Use:   "doctor [PROGRAM]",
		Short: "Say which MPIs this build supports, and whether a program can be profiled",
		Args:  cobra.MaximumNArgs(1),
		RunE: action(func(command *cobra.Command, programs []string) error {
			tree, err := install.Locate()
			if err != nil {
				return err
			}
			d := doctor.Examine(tree, os.Environ(), programs)
			err = flags.print(command, func(style report.Style) string { return report.Doctor(d, style, leftOut) }, d)
			if err == nil && !d.OK {
				return &exitError{status: statusFailed}
			}
			return err
		}),
	}
	flags.addFlags(command)
	command.Flags().BoolVar(&leftOut, "left-out", false, "list the functions that have no wrapper, and why")
	return command
}
