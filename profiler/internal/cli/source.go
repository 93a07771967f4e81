package cli

import (
	"cmp"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"commlens/profiler/internal/output/report"
	"commlens/profiler/run"
	"commlens/profiler/symbol"
)

const runHelp = `
RUN is a run's folder, a packed run, or a folder of runs, of which the newest is
taken. It defaults to COMMLENS_DIR, or else to the working directory.`

// source holds the flags that all commands share that read a run.
type source struct {
	output
	symbols symbol.Options
	top     int
	all     bool
	ranks   string
}

func (s *source) addFlags(command *cobra.Command) {
	s.output.addFlags(command)
	flags := command.Flags()
	flags.SortFlags = false
	flags.BoolVar(&s.all, "all", false, "show everything, with every row")
	flags.IntVar(&s.top, "top", 0, "show up to `N` rows in each table")
	s.addSiteFlags(command)
}

func (s *source) addSiteFlags(command *cobra.Command) {
	flags := command.Flags()
	flags.StringSliceVar(&s.symbols.Skip, "skip", nil,
		"credit calls from this library, source file or function to its caller; a `name` or a pattern")
	flags.IntVar(&s.symbols.Depth, "depth", 0, "tell sites apart by at most `N` frames")
	s.addSearchFlag(command)
}

func (s *source) addSearchFlag(command *cobra.Command) {
	command.Flags().StringArrayVar(&s.symbols.Search, "search", nil,
		"look in this `folder` for debug files and moved binaries")
}

func (s *source) addRanksFlag(command *cobra.Command) {
	command.Flags().StringVar(&s.ranks, "ranks", "", "read only this `list` of ranks, such as 0,4-7 or 0-1023:16")
}

// rows returns how many rows a table may have.
func (s *source) rows(usual int) int {
	if s.top == 0 && s.all {
		return report.AllRows
	}
	return cmp.Or(s.top, usual)
}

// input is a run that is ready to be read.
type input struct {
	*run.Run
	ranks   run.Selection
	symbols *symbol.Resolver
}

func newInput(r *run.Run, options symbol.Options) input {
	return input{Run: r, symbols: symbol.ForRun(r, options)}
}

// open checks the flags, and opens the run that the last argument names.
func (s *source) open(command *cobra.Command, arguments []string) (input, error) {
	for name, value := range map[string]int{"top": s.top, "depth": s.symbols.Depth} {
		if command.Flags().Changed(name) && value < 1 {
			return input{}, usageError("--%s is %d, expected 1 or more", name, value)
		}
	}
	for i, name := range s.symbols.Skip {
		s.symbols.Skip[i] = strings.TrimSpace(name)
	}
	for _, folder := range s.symbols.Search {
		if info, err := os.Stat(folder); err != nil || !info.IsDir() {
			return input{}, usageError("--search: %s is not a folder", folder)
		}
	}
	var ranks run.Selection
	var err error
	if command.Flags().Changed("ranks") {
		ranks, err = run.ParseSelection(s.ranks)
		if err != nil {
			return input{}, usageError("--ranks: %w", err)
		}
	}
	path := cmp.Or(os.Getenv("COMMLENS_DIR"), ".")
	if len(arguments) > 0 {
		path = arguments[len(arguments)-1]
	}
	dir, err := run.Find(path)
	if err != nil {
		return input{}, err
	}
	if dir != path {
		say(command, "reading the newest run, %s", dir)
	}
	if err := checkOutputs(command, dir); err != nil {
		return input{}, err
	}
	r, err := run.Open(dir)
	if err != nil {
		return input{}, err
	}
	r.Progress = command.ErrOrStderr()
	in := newInput(r, s.symbols)
	in.ranks = ranks
	return in, nil
}

// checkOutputs keeps a command from writing over the pack that it reads, which
// may be the only copy of the run.
func checkOutputs(command *cobra.Command, path string) error {
	for _, name := range []string{"output", "html", "csv"} {
		value, _ := command.Flags().GetString(name) // empty if it has no such flag
		if overwrites(value, path) {
			return usageError("--%s would overwrite %s, the run that is being read", name, path)
		}
	}
	return nil
}

// warnings is the part of the JSON that tells of unresolved sites.
type warnings struct {
	Warnings []string `json:"warnings"`
}

func (w *warnings) add(more warnings) { w.Warnings = append(w.Warnings, more.Warnings...) }

// warn tells on stderr of the files that could not be used.
func (in input) warn(command *cobra.Command, coverage run.Coverage) warnings {
	const maxNamed = 10
	for i, file := range coverage.BadFiles {
		if i == maxNamed {
			say(command, "%d more profiles cannot be read; --json lists them", len(coverage.BadFiles)-i)
			break
		}
		say(command, "%s: %s", file.Path, file.Reason)
	}
	w := warnings{in.symbols.Warnings()}
	for _, warning := range w.Warnings {
		say(command, "%s", warning)
	}
	return w
}
