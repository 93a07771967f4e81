package cli

import (
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"commlens/profiler/format"
	"commlens/profiler/internal/output/report"
	"commlens/profiler/internal/units"
	"commlens/profiler/run"
	"commlens/profiler/symbol"
)

func init() { analyses = append(analyses, packCommand) }

type packFlags struct {
	source
	path              string
	noSource, noTrace bool
}

func packCommand() *cobra.Command {
	var f packFlags
	command := &cobra.Command{
		Use:   "pack [RUN]",
		Short: "Turn a run into one file that can be read on any machine",
		Long: "Write a run's profiles and traces to one file, with the function and source line of every\n" +
			"recorded address. Every command reads that file as it reads the folder, without the program.\n" + runHelp,
		Example: `  commlens pack -o job.commlens
  commlens report job.commlens --html job.html`,
		Args: cobra.MaximumNArgs(1),
		RunE: action(f.run),
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVarP(&f.path, "output", "o", "",
		"write to this `file`, or - for stdout (default the run's name and "+format.PackSuffix+")")
	flags.BoolVar(&f.noSource, "no-source", false, "leave out the lines of source code that the page shows")
	flags.BoolVar(&f.noTrace, "no-trace", false, "leave out the traces")
	f.addRanksFlag(command)
	f.addSearchFlag(command)
	f.output.addFlags(command)
	return command
}

func (f *packFlags) run(command *cobra.Command, arguments []string) error {
	switch {
	case f.path == "" && command.Flags().Changed("output"):
		return usageError("-o is empty, expected the name of a file")
	case f.path == "-" && f.json:
		return usageError("-o - and --json both write to stdout; give -o a file")
	case f.path == "-" && isTerminal(command.OutOrStdout()):
		return usageError("a pack is binary, and stdout is a terminal")
	}
	in, err := f.open(command, arguments)
	if err != nil {
		return err
	}
	if err := f.name(in.Run); err != nil {
		return err
	}
	describer := &symbol.Packer{Resolver: in.symbols}
	if !f.noSource {
		describer.Sources = symbol.SourcesOf(in.Run, f.symbols.Search)
	}
	var packed *run.Packed
	err = writePathWithin(command, f.path, in.FileMode(), func(out io.Writer) (err error) {
		packed, err = in.Pack(out, in.ranks, !f.noTrace, describer)
		return err
	})
	if err != nil {
		return err
	}
	unresolved := in.warn(command, packed.Coverage)
	if len(packed.Missing) > 0 {
		say(command, "the run is partial: there is no readable profile of %s", run.NameRanks(packed.Missing))
	}
	where := f.path
	if where == "-" {
		where = "to stdout"
	}
	say(command, "wrote %s (%s): %s, %s and %s of source code", where, units.Bytes(packed.Bytes),
		units.Plural(packed.Profiles, "profile"),
		units.Plural(packed.Traces, "trace"), units.Plural(describer.Lines, "line"))
	if !f.json {
		return nil
	}
	return report.JSON(command.OutOrStdout(), packed, struct {
		File  string `json:"file"`
		Lines int    `json:"source_lines"`
	}{f.path, describer.Lines}, unresolved)
}

// name chooses the file, if -o does not, or names a folder.
func (f *packFlags) name(r *run.Run) error {
	if info, err := os.Stat(f.path); f.path != "" && (err != nil || !info.IsDir()) {
		return nil
	}
	f.path = filepath.Join(f.path, r.Name()+format.PackSuffix)
	// The user did not ask for this name, so it must not cost another run.
	if _, err := os.Lstat(f.path); err == nil {
		return usageError("%s exists; name the file with -o, which replaces it", f.path)
	}
	return nil
}
