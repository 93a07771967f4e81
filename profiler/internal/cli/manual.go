package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"commlens/profiler/config"
)

func init() { analyses = append(analyses, manualCommand) }

// manualCommand is run by the build, so that the man pages and the completion
// scripts say what the commands do.
func manualCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "manual SHARE-FOLDER",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: action(func(command *cobra.Command, arguments []string) error {
			root, share := command.Root(), arguments[0]
			var failed error
			place := func(folder, name string) string {
				failed = errors.Join(failed, os.MkdirAll(filepath.Join(share, folder), 0o777))
				return filepath.Join(share, folder, name)
			}
			completions := errors.Join(
				root.GenBashCompletionFileV2(place("bash-completion/completions", "commlens"), true),
				root.GenZshCompletionFile(place("zsh/site-functions", "_commlens")),
				root.GenFishCompletionFile(place("fish/vendor_completions.d", "commlens.fish"), true))
			return errors.Join(failed, completions, writeManPages(root, place("man/man1", "")))
		}),
	}
}

// writeManPages writes the pages of a command and of those under it. Cobra's
// own generator would lose the names of the flags' values.
func writeManPages(command *cobra.Command, folder string) error {
	page := manPage(command)
	err := os.WriteFile(filepath.Join(folder, manName(command)+".1"), []byte(page), 0o666)
	for _, child := range command.Commands() {
		if child.IsAvailableCommand() {
			err = errors.Join(err, writeManPages(child, folder))
		}
	}
	return err
}

func manName(command *cobra.Command) string {
	return strings.ReplaceAll(command.CommandPath(), " ", "-")
}

func manPage(command *cobra.Command) string {
	var p roff
	fmt.Fprintf(&p, ".TH %s 1 \"\" \"commlens %s\"\n.nh\n.ad l\n", strings.ToUpper(manName(command)), config.Version)
	p.section("NAME", manName(command)+" - "+command.Short)
	if command.HasAvailableSubCommands() {
		p.section("SYNOPSIS", command.CommandPath()+" COMMAND [flags]")
	} else {
		p.section("SYNOPSIS", command.UseLine())
	}
	p.section("DESCRIPTION", cmp.Or(command.Long, command.Short+"."))
	if command.HasAvailableSubCommands() {
		p.section("COMMANDS", "")
		for _, child := range command.Commands() {
			if child.IsAvailableCommand() {
				p.item(manName(child)+"(1)", "", child.Short)
			}
		}
	}
	command.InitDefaultHelpFlag()
	command.InitDefaultVersionFlag()
	p.section("OPTIONS", "")
	command.LocalFlags().VisitAll(p.flag)
	command.InheritedFlags().VisitAll(p.flag)
	if command.HasExample() {
		p.section("EXAMPLES", "")
		p.WriteString(".EX\n" + escapeRoff(indent.ReplaceAllString(command.Example, "")) + "\n.EE\n")
	}
	if command.HasParent() {
		p.section("SEE ALSO", manName(command.Parent())+"(1)")
		return p.String()
	}
	p.section("ENVIRONMENT", "")
	for _, setting := range config.Settings {
		p.item(setting.Name, setting.Value, fmt.Sprintf("%s (default: %s)", setting.Help, setting.Default))
	}
	p.section("EXIT STATUS", "0 when done, also for a partial run; 1 on failure; 2 for wrong usage. `commlens run` ends with its job's status.")
	p.section("SEE ALSO", "The manual in share/doc/commlens, under the installation's prefix.")
	return p.String()
}

// roff is the text of a man page.
type roff struct{ strings.Builder }

var (
	indent      = regexp.MustCompile(`(?m)^  `)
	lineCommand = regexp.MustCompile(`(?m)^\.`)
	roffSigns   = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`)
)

func escapeRoff(text string) string {
	return lineCommand.ReplaceAllLiteralString(roffSigns.Replace(text), `\&.`)
}

func (p *roff) section(title, text string) {
	p.WriteString(".SH " + title + "\n")
	if text = strings.TrimSpace(text); text != "" {
		p.WriteString(strings.ReplaceAll(escapeRoff(text), "\n\n", "\n.PP\n") + "\n")
	}
}

func (p *roff) item(name, value, text string) {
	fmt.Fprintf(p, ".TP\n\\fB%s\\fR \\fI%s\\fR\n%s\n", escapeRoff(name), escapeRoff(value), escapeRoff(text))
}

func (p *roff) flag(flag *pflag.Flag) {
	if flag.Hidden {
		return
	}
	name := "--" + flag.Name
	if flag.Shorthand != "" {
		name = "-" + flag.Shorthand + ", " + name
	}
	value, usage := pflag.UnquoteUsage(flag)
	if !slices.Contains([]string{"", "0", "0s", "false", "[]"}, flag.DefValue) {
		usage += " (default " + flag.DefValue + ")"
	}
	p.item(name, value, usage)
}
