// Package handoff is how a rank gives its saves to the fabric's agents on its node.
// Each save is one connection to a Unix socket, with one message: a Header, and the
// descriptor of a memory file that holds the profile. The agent never answers.
package handoff

import (
	"fmt"
	"strings"
)

// Folder holds the socket of the agent that serves all users. Only root can create
// it, so its owner is the user whom root has chosen to run that agent.
const Folder = "/run/commlens"

// The limits of one save.
const (
	MaxHeaderBytes  = 4096
	MaxProfileBytes = 8 << 20
)

// Header is what the agent needs to know of a profile, which it does not decode.
// The kernel tells it the sender's user and process.
type Header struct {
	Run         string `msgpack:"run"` // the name of the run's folder
	Job         string `msgpack:"job"`
	User        string `msgpack:"user"` // believed only from root
	Program     string `msgpack:"program"`
	Rank        int    `msgpack:"rank"`
	WorldSize   int    `msgpack:"world_size"`
	StartUnixNs int64  `msgpack:"start_unix_ns"`
	SavedNs     uint64 `msgpack:"saved_ns"`
	SnapshotNs  uint64 `msgpack:"snapshot_ns"`
	Ended       bool   `msgpack:"ended"`
}

// NodeSocket returns the path at which a host's agent for all users listens.
func NodeSocket(host string) string { return Folder + "/" + shortName(host) + ".sock" }

// UserSocket returns the abstract name at which a user's own agent listens.
func UserSocket(host string, uid int) string {
	return fmt.Sprintf("@commlens-agent-%d-%s", uid, shortName(host))
}

// shortName tells apart hosts that share a /run or a network, as containers can.
func shortName(host string) string {
	const longest = 64
	name, _, _ := strings.Cut(strings.ToLower(host), ".")
	return strings.ReplaceAll(name[:min(len(name), longest)], "/", "_")
}

// Clip cuts a header's text to the length that an agent keeps.
func Clip(text string) string {
	const longest = 256
	return strings.ToValidUTF8(text[:min(len(text), longest)], "")
}
