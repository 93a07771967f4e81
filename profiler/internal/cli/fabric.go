package cli

import "github.com/spf13/cobra"

func init() { analyses = append(analyses, fabricCommand) }

// fabricCommands holds the subcommands of fabric, which register themselves.
var fabricCommands []func() *cobra.Command

func fabricCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "fabric",
		Short: "Watch the network: its links, routes and counters, and whose traffic is on it",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return usageError("fabric needs a subcommand") },
	}
	for _, sub := range fabricCommands {
		command.AddCommand(sub())
	}
	return command
}
