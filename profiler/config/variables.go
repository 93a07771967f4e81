package config

import (
	"fmt"
	"strings"
)

// VariableBytes bounds the setting that picks MPI_T variables.
const VariableBytes = 1024

const patternLetters = "abcdefghijklmnopqrstuvwxyz0123456789_.-*?"

func parseVariables(c *Config, value string) error {
	on, err := parseSwitch(value)
	switch word := strings.ToLower(strings.TrimSpace(value)); {
	case word == "none" || err == nil && !on:
		return nil
	case word == "all" || err == nil:
		value = "*"
	}
	c.Variables = strings.FieldsFunc(value, func(c rune) bool { return strings.ContainsRune(",; \t\r\n", c) })
	if len(c.Variables) == 0 || len(value) >= VariableBytes-1 || strings.Trim(strings.ToLower(strings.Join(c.Variables, "")), patternLetters) != "" {
		return fmt.Errorf("expected all, off, or under %d bytes of names such as pml_ob1_*,mpool_hugepage_bytes_allocated", VariableBytes-1)
	}
	return nil
}
