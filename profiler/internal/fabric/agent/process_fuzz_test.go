package agent

import (
	"path/filepath"
	"testing"

	"commlens/profiler/format"
)

// A user chooses a process's environment, and the names of folders.
func FuzzProcessEnvironment(f *testing.F) {
	f.Add("PMI_RANK=3\x00COMMLENS_DIR=/runs\x00")
	f.Add("commlens-4p-fb1cb8847c")
	root := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		write(t, root, map[string]string{"1/environ": text, "stat": text})
		var p process
		(&processTable{proc: root}).describe(&p, filepath.Join(root, "1"), stat{})
		if size := worldSizeOf(text); p.rank < 0 && p.rank != format.NoRank || size < 0 || size > format.MaxWorldSize {
			t.Errorf("got rank %d and size %d", p.rank, size)
		}
	})
}
