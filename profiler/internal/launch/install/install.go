// Package install finds the files that were installed with the running tool.
// They are located relative to it, so an installed tree can be moved.
package install

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
)

// LibraryName is the file name of the library that ranks preload.
const LibraryName = "libcommlens.so"

// Tree is an installation, or a build folder.
type Tree struct {
	Tool string // the real path of bin/commlens
}

// Build describes what the library was built for.
type Build struct {
	Version  string    `json:"version"`
	Backends []Backend `json:"backends"`
}

// Backend is the wrappers for one ABI.
type Backend struct {
	Name     string    `json:"name"` // openmpi, mpich, mpiabi or shmem
	Compiler string    `json:"compiler"`
	Library  string    `json:"library"`
	Version  string    `json:"version"`
	Wrapped  int       `json:"wrapped"`
	LeftOut  []LeftOut `json:"left_out"`
}

// LeftOut is a function that has no wrapper.
type LeftOut struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

// Locate returns the tree of the running tool, through any symbolic links.
func Locate() (Tree, error) {
	tool, err := os.Executable()
	if err != nil {
		return Tree{}, fmt.Errorf("cannot find where commlens is installed: %w", err)
	}
	return Tree{Tool: tool}, nil
}

// Path returns the path of a file in the tree.
func (t Tree) Path(elements ...string) string {
	return filepath.Join(append([]string{filepath.Dir(t.Tool), ".."}, elements...)...)
}

// Library returns the path of the library, if it is there.
func (t Tree) Library() (string, error) {
	path := t.Path("lib", LibraryName)
	if _, err := os.Stat(path); err != nil {
		return "", fmt.Errorf("the library is missing (%w); "+
			"keep bin/ and lib/ together, as `make install` leaves them", err)
	}
	return path, nil
}

// Build reads the description that the build left.
func (t Tree) Build() (Build, error) {
	path := t.Path("share", "commlens", "build.json")
	var build Build
	text, err := os.ReadFile(path)
	if err != nil {
		return Build{}, err
	}
	if err := json.Unmarshal(text, &build); err != nil {
		return Build{}, fmt.Errorf("%s: %w", path, err)
	}
	for i := range build.Backends {
		build.Backends[i].LeftOut = append([]LeftOut{}, build.Backends[i].LeftOut...)
	}
	return build, nil
}
