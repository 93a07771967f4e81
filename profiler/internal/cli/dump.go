package cli

import (
	"bufio"
	"errors"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"commlens/profiler/format"
	"commlens/profiler/internal/report"
)

func dumpCommand() *cobra.Command {
	var flags output
	command := &cobra.Command{
		Use:   "dump FILE",
		Short: "Print everything in one rank's profile or trace",
		Args:  cobra.ExactArgs(1),
		RunE: action(func(command *cobra.Command, arguments []string) error {
			if strings.HasSuffix(arguments[0], format.TraceSuffix) {
				return dumpTrace(command.OutOrStdout(), arguments[0], flags.json)
			}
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

func dumpTrace(out io.Writer, path string, asJSON bool) error {
	if asJSON {
		return usageError("a trace has no JSON form; `commlens export --format csv` gives tables")
	}
	buffered := bufio.NewWriter(out)
	err := format.WriteTraceText(buffered, path)
	return errors.Join(err, buffered.Flush())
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
