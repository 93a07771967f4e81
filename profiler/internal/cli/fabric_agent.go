package cli

import (
	"encoding/json"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"commlens/profiler/internal/fabric"
	"commlens/profiler/internal/fabric/agent"
	"commlens/profiler/internal/fabric/auth"
)

func init() { fabricCommands = append(fabricCommands, fabricAgentCommand) }

func fabricAgentCommand() *cobra.Command {
	var options agent.Options
	var once bool
	service := auth.Options{Listen: fabric.AgentAddress}
	command := &cobra.Command{
		Use:   "agent",
		Short: "Report this node's ports, CPUs, memory and ranks to `fabric serve`",
		Long: "Answer the server's questions about this node. The agent needs no privilege, and only\n" +
			"reads files. It finds its own user's ranks by itself, and those of others under --dir.",
		Example: `  commlens fabric agent --once
  commlens fabric agent --listen :9471 --token-file token --dir '/scratch/*/profiles'`,
		Args: cobra.NoArgs,
	}
	command.RunE = action(func(command *cobra.Command, _ []string) error {
		if dir := os.Getenv("COMMLENS_DIR"); dir != "" && len(options.Dirs) == 0 {
			options.Dirs = []string{dir}
		}
		node, err := agent.New(options)
		if err != nil {
			return err
		} else if once {
			return json.NewEncoder(command.OutOrStdout()).Encode(node.Report(command.Context()))
		}
		ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		listener, err := service.Open()
		if err != nil {
			return err
		}
		for _, warning := range listener.Warnings {
			say(command, "%s", warning)
		}
		say(command, "the agent of %s is listening on %s", node.Host, listener.URL)
		return listener.Serve(ctx, listener.Protect(node.Handler()))
	})
	flags := command.Flags()
	flags.StringArrayVar(&options.Dirs, "dir", nil,
		"look for runs in this `FOLDER`, which may have wildcards; may be repeated (default $COMMLENS_DIR)")
	flags.StringVar(&options.Host, "host", "", "report the ranks of the host of this `NAME` (default this machine's)")
	flags.StringVar(&options.Root, "root", "/", "read sys and proc under this `FOLDER`")
	flags.BoolVar(&once, "once", false, "print one report as JSON, and end")
	service.AddFlags(flags)
	return command
}
