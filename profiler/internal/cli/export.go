package cli

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"commlens/profiler/config"
	"commlens/profiler/internal/output/export"
)

func init() { analyses = append(analyses, exportCommand) }

func exportHelp() string {
	var help strings.Builder
	help.WriteString("Write a run in the format of another tool.\n\n")
	for _, format := range export.Formats {
		fmt.Fprintf(&help, "  %-9s %s\n", format.Name, format.Help)
	}
	return help.String()
}

func exportCommand() *cobra.Command {
	var shared source
	var options export.Options
	var path, from, to string
	command := &cobra.Command{
		Use:   "export [RUN] --format FORMAT -o PATH",
		Short: "Write a run for Perfetto, OTF2 tools, pprof, pandas or SimGrid",
		Long:  exportHelp() + runHelp,
		Example: `  commlens export --format perfetto --ranks 0-7 --from 10s --to 12s -o run.pftrace
  commlens export --format csv -o tables`,
		Args: cobra.MaximumNArgs(1),
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&options.Format, "format", "", "the `format`: "+strings.Join(export.FormatNames(), ", "))
	flags.StringVarP(&path, "output", "o", "", "the `path` to write; - sends a file to stdout")
	shared.addRanksFlag(command)
	flags.StringVar(&from, "from", "", "begin at this `time` since the job started, such as 1.5, 200ms or 2m")
	flags.StringVar(&to, "to", "", "end at this `time`")
	flags.StringVar(&options.Table, "table", "",
		"csv: write only this `table`, as a file: "+strings.Join(export.Tables, ", "))
	flags.Float64Var(&options.Flops, "flops", 1e9, "simgrid: a second of computation is `N` operations")
	flags.BoolVar(&options.NoPhases, "no-phases", false,
		"perfetto: leave out the computation phases, which take memory to find")
	shared.addSiteFlags(command)
	offer(command, "format", export.FormatNames()...)
	offer(command, "table", export.Tables...)

	command.RunE = action(func(command *cobra.Command, arguments []string) (err error) {
		if options.Window, err = parseWindow(command, from, to); err != nil {
			return err
		}
		if err := checkExport(command, &options, path); err != nil {
			return err
		}
		in, err := shared.open(command, arguments)
		if err != nil {
			return err
		}
		options.Ranks = in.ranks
		e, err := export.Open(in.Run, in.symbols, options)
		if err != nil {
			return err
		}
		if path == "-" {
			err = e.Stream(command.Context(), command.OutOrStdout())
		} else {
			ctx, stop := interruptible(command)
			defer stop()
			err = e.Write(ctx, path)
		}
		if err != nil {
			return err
		}
		in.warn(command, e.Coverage)
		for _, note := range e.Notes {
			say(command, "%s", note)
		}
		return nil
	})
	return command
}

func checkExport(command *cobra.Command, options *export.Options, path string) error {
	options.Format = strings.ToLower(options.Format)
	if options.Format == "csv" && (path == "-" || strings.HasSuffix(strings.ToLower(path), ".csv")) {
		options.Table = cmp.Or(options.Table, "sites")
	}
	format, known := export.FindFormat(options.Format)
	names := strings.Join(export.FormatNames(), ", ")
	switch {
	case options.Format == "":
		return usageError("--format is missing, expected one of %s", names)
	case !known:
		return usageError("--format is %q, expected one of %s", options.Format, names)
	case path == "":
		return usageError("-o PATH is missing: say where to write the export")
	}
	if err := checkFormatFlags(command, format); err != nil {
		return err
	}
	switch {
	case options.Table != "" && !slices.Contains(export.Tables, options.Table):
		return usageError("--table is %q, expected one of %s", options.Table, strings.Join(export.Tables, ", "))
	case !(options.Flops > 0) || math.IsInf(options.Flops, 0):
		return usageError("--flops is %g, expected a positive number", options.Flops)
	case path == "-" && options.IsFolder():
		return usageError("--format %s writes a folder, which cannot go to stdout", options.Format)
	case path == "-" && !format.IsText && isTerminal(command.OutOrStdout()):
		return usageError("--format %s is binary, and stdout is a terminal", options.Format)
	}
	return nil
}

// checkFormatFlags refuses a flag that belongs to another format. An empty or false
// value asks for nothing, and so passes.
func checkFormatFlags(command *cobra.Command, chosen export.Format) error {
	for _, other := range export.Formats {
		for _, name := range other.Flags {
			flag := command.Flags().Lookup(name)
			value := flag.Value.String()
			if flag.Changed && value != "" && value != "false" && !slices.Contains(chosen.Flags, name) {
				return usageError("--%s goes with --format %s", name, other.Name)
			}
		}
	}
	return nil
}

func parseWindow(command *cobra.Command, from, to string) (export.Window, error) {
	window := export.WholeRun
	for _, edge := range []struct {
		flag, text string
		moment     *int64
	}{{"from", from, &window.From}, {"to", to, &window.To}} {
		if !command.Flags().Changed(edge.flag) {
			continue
		}
		moment, ok := config.ParseDuration(edge.text)
		if !ok {
			return window, usageError("--%s is %q, expected a time since the job started, such as 1.5, 200ms or 2m",
				edge.flag, edge.text)
		}
		*edge.moment = int64(moment)
	}
	if window.To <= max(window.From, 0) {
		return window, usageError("--to is %s, expected a time after %s", to, cmp.Or(from, "0"))
	}
	return window, nil
}
