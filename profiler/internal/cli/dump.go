package cli

import (
	"bufio"
	"errors"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"commlens/profiler/format"
	"commlens/profiler/internal/output/report"
	"commlens/profiler/run"
)

func init() { analyses = append(analyses, dumpCommand) }

func dumpCommand() *cobra.Command {
	var flags output
	command := &cobra.Command{
		Use:   "dump FILE",
		Short: "Print everything in one rank's profile or trace",
		Long: "Print everything in one rank's profile or trace. " +
			"A file in a packed run is named\nas in a folder: run.commlens/rank-0.profile.zst.",
		Args: cobra.ExactArgs(1),
		RunE: action(func(command *cobra.Command, arguments []string) error {
			file, err := run.FindFile(arguments[0])
			if err != nil {
				return err
			}
			if strings.HasSuffix(file.Path, format.TraceSuffix) {
				return dumpTrace(command.OutOrStdout(), file, flags.json)
			}
			if err := dump(command.OutOrStdout(), file, flags.json); err != nil {
				return err
			}
			// A file whose indexes are wrong is shown first, and refused after.
			_, err = file.Profile()
			return err
		}),
	}
	flags.addFlags(command)
	return command
}

func dumpTrace(out io.Writer, file format.Source, asJSON bool) error {
	if asJSON {
		return usageError("a trace has no JSON form; `commlens export --format csv` gives tables")
	}
	buffered := bufio.NewWriter(out)
	err := file.WriteTraceText(buffered)
	return errors.Join(err, buffered.Flush())
}

func dump(out io.Writer, file format.Source, asJSON bool) error {
	if asJSON {
		tree, err := file.Tree()
		if err != nil {
			return err
		}
		return report.JSON(out, struct {
			File map[string]any `json:"file"`
		}{tree})
	}
	text, err := file.Text()
	if err == nil {
		_, err = io.WriteString(out, text)
	}
	return err
}
