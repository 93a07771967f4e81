package process

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func FuzzProcFiles(f *testing.F) {
	f.Add("1000-2000 r--p 00000000 08:01 7 /bin/a b\n2000-3000 r-xp 00001000 08:01 7 /bin/a b\n")
	f.Add("5 7 9\nse.nr_migrations : 3\nPPid:\t1\n")
	folder := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		for _, name := range []string{"maps", "sched", "cmdline"} {
			if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o666); err != nil {
				t.Fatal(err)
			}
		}
		found := append(commandLine(folder), field(readProc(folder+"/sched"), "PPid"))
		executable, _ := readCode(folder + "/maps")
		for _, code := range executable {
			found = append(found, code.path)
		}
		for _, part := range found {
			if !strings.Contains(text, part) {
				t.Errorf("%q is not in the file", part)
			}
		}
		stat, io := parseStat(text), parseIO(text)
		if stat.minorFaults|stat.kernelNs|io.IOCalls != 0 && !strings.ContainsAny(text, "123456789") {
			t.Errorf("got %+v and %+v", stat, io)
		}
	})
}
