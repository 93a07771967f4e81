package cli

import (
	"testing"

	"github.com/spf13/cobra"
)

func TestHelpListsEveryCommandUnderATask(t *testing.T) {
	root := &cobra.Command{}
	addCommands(root)
	for _, command := range root.Commands() {
		if command.IsAvailableCommand() && command.GroupID == "" {
			t.Errorf("add %s to tasks in cli.go", command.Name())
		}
	}
}
