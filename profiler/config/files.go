package config

import (
	"errors"
	"io/fs"
	"strings"
)

// mostRankFiles is the size of the largest job that has a file for each rank by default.
const mostRankFiles = 2048

// NodeFiles reports whether a node's ranks keep their profiles in one file.
func (c Config) NodeFiles(worldSize int) bool {
	return c.Files == "node" || c.Files == "" && worldSize > mostRankFiles
}

func parseFiles(c *Config, value string) error {
	c.Files = strings.ToLower(strings.TrimSpace(value))
	if c.Files != "rank" && c.Files != "node" {
		return errors.New("expected rank or node")
	}
	return nil
}

func parseShare(c *Config, value string) error {
	others, ok := map[string]fs.FileMode{"user": 0, "group": 0o050, "all": 0o055}[strings.ToLower(strings.TrimSpace(value))]
	if !ok {
		return errors.New("expected user, group or all")
	}
	c.Share = others
	return nil
}
