package cli

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
)

// parseMark reads the name of a decimal mark. It returns 0 for any other text.
func parseMark(text string) byte {
	return map[string]byte{"point": '.', ".": '.', "comma": ',', ",": ','}[strings.ToLower(text)]
}

// peCount is a flag that takes 1000000, 1,000,000 or 1e6.
type peCount int

var inThousands = regexp.MustCompile(`^\d{1,3}(,\d{3})+$`)

func (n *peCount) String() string { return strconv.Itoa(int(*n)) }
func (n *peCount) Type() string   { return "int" }

func (n *peCount) Set(text string) error {
	if inThousands.MatchString(text) {
		text = strings.ReplaceAll(text, ",", "")
	}
	value, err := strconv.ParseFloat(text, 64)
	if err != nil || value != math.Trunc(value) || value < 1 || value > 1<<53 {
		return errors.New("expected a whole number from 1, such as 65536 or 1e6")
	}
	*n = peCount(value)
	return nil
}

// offer lets a shell complete a flag with some values.
func offer(command *cobra.Command, flag string, values ...string) {
	// This fails only for a flag that does not exist.
	_ = command.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
}
