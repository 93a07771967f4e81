package cli

import (
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"commlens/profiler/internal/fabric/mad"
	"commlens/profiler/internal/report"
	"commlens/profiler/internal/topology"
)

func init() { fabricCommands = append(fabricCommands, fabricRouteCommand) }

// fabricChoice is the choice between the live fabric and files.
type fabricChoice struct {
	live     mad.Options
	topology string
	tables   []string
}

func (c *fabricChoice) addFlags(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&c.topology, "topology", "", "in place of the live fabric, read a `FILE`: a snapshot, ibnetdiscover's output or topology.conf; or torus:XxYxZ or mesh:XxYxZ")
	flags.StringArrayVar(&c.tables, "tables", nil, "take routes from this `FILE` of dump_fts's output; may be repeated")
	c.live.AddFlags(flags)
}

func (c *fabricChoice) isLive(command *cobra.Command) (bool, error) {
	if c.topology == "" && (len(c.tables) > 0 || command.Flags().Changed("topology")) {
		return false, usageError("--topology needs a file, and --tables needs --topology")
	}
	return c.topology == "", nil
}

// fabricAction is action for a command that must end through mad.Exit, also when
// the reader of its output has gone.
func fabricAction(body func(*cobra.Command, []string) error) func(*cobra.Command, []string) error {
	return action(func(command *cobra.Command, arguments []string) error {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
		err := body(command, arguments)
		if errors.Is(err, syscall.EPIPE) {
			return &exitError{status: 128 + int(syscall.SIGPIPE)}
		}
		return err
	})
}

func fabricRouteCommand() *cobra.Command {
	var choice fabricChoice
	var out output
	command := &cobra.Command{
		Use:   "route HOST HOST",
		Short: "Show the switches and ports on the way from one host to another",
		Example: `  commlens fabric route n01 n17
  commlens fabric route n01 n17 --topology ibnetdiscover.txt --tables dump_fts.txt`,
		Args: cobra.ExactArgs(2),
	}
	command.RunE = fabricAction(func(command *cobra.Command, hosts []string) error {
		live, err := choice.isLive(command)
		if err != nil {
			return err
		}
		var network *topology.Network
		var problems []string
		if live {
			source, err := mad.Open(choice.live)
			if err != nil {
				return err
			}
			defer source.Close()
			network, problems = source.Network()
		} else if network, err = topology.Load(choice.topology, choice.tables...); err != nil {
			return err
		}
		for _, problem := range problems {
			say(command, "%s", problem)
		}
		path, err := network.Path(hosts[0], hosts[1])
		if err != nil {
			return err
		}
		return out.print(command, func(style report.Style) string { return report.Path(path, style) }, path)
	})
	choice.addFlags(command)
	out.addFlags(command)
	return command
}
