package format

import (
	"fmt"
	"hash/crc32"
	"path/filepath"
	"strings"
)

// ProfileSuffix ends the name of every profile. A rank claims its name with an
// empty file when it starts, so an empty profile is a rank that never saved.
const ProfileSuffix = ".profile.zst"

// NodeSuffix ends the name of a file that holds the profiles of a node's ranks.
const NodeSuffix = ".profiles"

// NodePath returns the name of a node's file in its run's folder. The id of the
// kernel's boot tells apart nodes that have the same name.
func NodePath(host, bootID string) string {
	return fmt.Sprintf("node-%s-%08x%s", strings.ReplaceAll(host, "/", "_"), crc32.ChecksumIEEE([]byte(bootID)), NodeSuffix)
}

// RunPrefix begins the name of every run's folder.
const RunPrefix = "commlens-"

// ranksPerFolder bounds the files in one folder of a large run.
const ranksPerFolder = 2048

// RankPath returns the path of a rank's file relative to its run's folder. A
// large run spreads its ranks over subfolders.
func RankPath(rank, worldSize int, suffix string) string {
	name := fmt.Sprintf("rank-%d%s", rank, suffix)
	if worldSize <= ranksPerFolder {
		return name
	}
	return filepath.Join(fmt.Sprintf("ranks-%d", rank-rank%ranksPerFolder), name)
}
