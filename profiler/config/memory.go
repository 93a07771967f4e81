package config

import (
	"errors"
	"strings"
)

// parseMemory accepts what c/malloc/allocations.c does, which acts before Go starts.
func parseMemory(c *Config, value string) error {
	on, err := parseSwitch(value)
	if strings.EqualFold(strings.TrimSpace(value), "runtime") {
		on, err = true, nil
	}
	if err != nil {
		return errors.New("expected runtime or off")
	}
	c.RuntimeMemory = on
	return nil
}
