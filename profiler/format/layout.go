package format

import (
	"fmt"
	"path/filepath"
)

// ProfileSuffix ends the name of every profile. A rank claims its name with an
// empty file when it starts, so an empty profile is a rank that never saved.
const ProfileSuffix = ".profile.zst"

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
