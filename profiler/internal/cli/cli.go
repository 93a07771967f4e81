// Package cli is the command line of commlens, with one file per subcommand.
package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"commlens/profiler/config"
	"commlens/profiler/internal/output/report"
)

// The exit statuses of every command but run, which passes on its job's.
const (
	statusFailed = 1
	statusUsage  = 2
)

// exitError ends a command with a status, and with a message if it has a cause.
type exitError struct {
	status int
	cause  error
}

func (e *exitError) Error() string { return fmt.Sprintf("exit status %d: %v", e.status, e.cause) }

func usageError(message string, arguments ...any) error {
	return &exitError{statusUsage, fmt.Errorf(message, arguments...)}
}

// analyses holds every command. Each adds itself in its own file.
var analyses []func() *cobra.Command

// tasks groups the commands in --help. Cobra lists any others under a last heading.
var tasks = []struct {
	title    string
	commands []string
}{
	{"Record a job:", []string{"run", "doctor", "link-flags"}},
	{"Read a run:", []string{"report", "status", "diff", "memory", "runs"}},
	{"Explain a trace:", []string{"waits", "phases", "skeleton"}},
	{"Take a run elsewhere:", []string{"pack", "export", "dump"}},
	{"Place ranks and watch the network:", []string{"map", "fabric"}},
}

func addCommands(root *cobra.Command) {
	groupOf := map[string]string{}
	for _, task := range tasks {
		root.AddGroup(&cobra.Group{ID: task.title, Title: task.title})
		for _, name := range task.commands {
			groupOf[name] = task.title
		}
	}
	for _, newCommand := range analyses {
		command := newCommand()
		command.GroupID = groupOf[command.Name()]
		root.AddCommand(command)
	}
}

// Main runs the tool and returns its exit status.
func Main(arguments []string, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:   "commlens",
		Short: "Profile MPI and OpenSHMEM jobs",
		Long: "Profile MPI and OpenSHMEM jobs without changing them. `commlens run` records a job, and\n" +
			"the other commands read the run that it leaves: a folder with one file for each rank.",
		Example: `  commlens run -- mpirun -n 4 ./app   # profile a job and print its summary
  commlens report --all               # the rest of the newest run`,
		Version:       config.Version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("commlens {{.Version}}\n")
	addCommands(root)
	root.SetArgs(append([]string{}, arguments...))
	root.SetOut(stdout)
	root.SetErr(stderr)
	if len(arguments) == 0 {
		_, _ = io.WriteString(stderr, root.UsageString())
		return statusUsage
	}
	command, err := root.ExecuteC()
	if err == nil {
		return 0
	}
	exit, ok := errors.AsType[*exitError](err)
	if !ok { // cobra's own, about commands, flags and arguments
		exit = &exitError{statusUsage, errors.New(strings.Join(strings.Fields(err.Error()), " "))}
	}
	if exit.cause != nil {
		say(command, "%v", exit.cause)
		if exit.status == statusUsage {
			say(command, "see `%s --help`", command.CommandPath())
		}
	}
	return exit.status
}

// action makes every error of a command's body a failure, unless it says otherwise.
func action(body func(*cobra.Command, []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, arguments []string) error {
		err := body(command, arguments)
		if _, ok := errors.AsType[*exitError](err); ok || err == nil {
			return err
		}
		return &exitError{statusFailed, err}
	}
}

// say prints one line on stderr.
func say(command *cobra.Command, message string, arguments ...any) {
	command.PrintErrln("commlens:", report.Plain(fmt.Sprintf(message, arguments...)))
}

// output is the choice between text and JSON on stdout.
type output struct{ json bool }

func (o *output) addFlags(command *cobra.Command) {
	command.Flags().BoolVar(&o.json, "json", false, "print one JSON object, with complete lists")
}

// print writes the text, or the fields of parts as JSON.
func (o *output) print(command *cobra.Command, text func(report.Style) string, parts ...any) error {
	out := command.OutOrStdout()
	if o.json {
		return report.JSON(out, parts...)
	}
	_, err := io.WriteString(out, text(report.StyleFor(out)))
	return err
}
