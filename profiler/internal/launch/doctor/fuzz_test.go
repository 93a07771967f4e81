package doctor

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"commlens/profiler/internal/runtest"
)

// Whatever a program's file holds, the doctor has a verdict on it.
func FuzzExamineProgram(f *testing.F) {
	program, err := os.ReadFile("/bin/true")
	runtest.Check(f, err)
	f.Add(program)
	f.Add([]byte("#!/usr/bin/env python3\n"))
	path := filepath.Join(f.TempDir(), "program")
	f.Fuzz(func(t *testing.T, content []byte) {
		runtest.Check(t, os.WriteFile(path, content, 0o666))
		var d Diagnosis
		d.program(path, nil)
		if len(d.Checks) == 0 || d.Checks[0].Name != "program" {
			t.Errorf("got %v", d.Checks)
		}
	})
}

func FuzzLoaderConfiguration(f *testing.F) {
	f.Add("lib # a comment\ninclude *.conf\n")
	path := filepath.Join(f.TempDir(), "ld.so.conf")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "/") {
			t.Skip("it could include any file of this machine")
		}
		runtest.Check(t, os.WriteFile(path, []byte(text), 0o666))
		for _, folder := range configuredFolders(path) {
			if folder == "" || strings.ContainsAny(folder, "# \n") || !strings.Contains(text, folder) {
				t.Errorf("got the folder %q", folder)
			}
		}
	})
}
