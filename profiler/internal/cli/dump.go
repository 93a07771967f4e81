package cli

import (
	"io"

	"github.com/spf13/cobra"

	"commlens/profiler/format"
	"commlens/profiler/internal/report"
)

func dumpCommand() *cobra.Command {
	var flags output
	command := &cobra.Command{
		Use:   "dump FILE",
		Short: "Print everything in one rank's profile",
		Args:  cobra.ExactArgs(1),
		RunE: action(func(command *cobra.Command, arguments []string) error {
			if err := dump(command.OutOrStdout(), arguments[0], flags.json); err != nil {
				return err
			}
			// A file whose indexes are wrong is shown first, and refused after.
			_, err := format.ReadFile(arguments[0])
			return err
		}),
	}
	flags.addFlags(command)
	return command
}

func dump(out io.Writer, path string, asJSON bool) error {
	if asJSON {
		tree, err := format.ReadTree(path)
		if err != nil {
			return err
		}
		return report.JSON(out, struct {
			File map[string]any `json:"file"`
		}{tree})
	}
	text, err := format.ReadText(path)
	if err == nil {
		_, err = io.WriteString(out, text)
	}
	return err
}
