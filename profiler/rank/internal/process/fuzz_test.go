package process

import (
	"encoding/hex"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A rank reads the headers of whatever is mapped, and must survive them.
func FuzzELFHeaders(f *testing.F) {
	own, err := os.ReadFile("/proc/self/exe")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(slices.Clone(own[:4096]))
	path := filepath.Join(f.TempDir(), "module")
	f.Fuzz(func(t *testing.T, content []byte) {
		if err := os.WriteFile(path, content, 0o666); err != nil {
			t.Fatal(err)
		}
		_, inFile, _ := readHeaders(path, 0)
		for _, id := range []string{inFile, findBuildID(content)} {
			if !strings.Contains(hex.EncodeToString(content), id) {
				t.Errorf("the build id %s is not in the file", id)
			}
		}
	})
}

func FuzzCPUList(f *testing.F) {
	f.Add("0-3,8,10-11")
	f.Fuzz(func(t *testing.T, list string) {
		for _, r := range cpuList(list) {
			if r.First < 0 || r.Count < 1 {
				t.Errorf("got %+v", r)
			}
		}
	})
}
