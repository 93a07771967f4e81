package config

import (
	"errors"
	"strings"
)

func parseMemory(c *Config, value string) error {
	problem := errors.New("expected runtime, targets, both with a comma, or off")
	parts := strings.FieldsFunc(strings.ToLower(value), func(r rune) bool { return strings.ContainsRune(",; \t\r\n", r) })
	if len(parts) == 0 {
		return problem
	}
	for _, part := range parts {
		switch on, err := parseSwitch(part); {
		case part == "runtime":
			c.RuntimeMemory = true
		case part == "targets":
			c.Targets = true
		case err == nil:
			c.RuntimeMemory, c.Targets = on, on
		default:
			return problem
		}
	}
	return nil
}
