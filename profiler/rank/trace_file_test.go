package rank

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"commlens/profiler/format"
)

func newTestTrace(t *testing.T, path string, rank, size int) *traceFile {
	t.Helper()
	f := &traceFile{output: &output{parent: path, name: "run", rank: rank, worldSize: 2}}
	f.append(make([]byte, size))
	return f
}

func sizeOf(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Size()
}

func gapsAtSave(t *testing.T, f *traceFile, save func(*format.Profile) error) string {
	t.Helper()
	p := new(format.Profile)
	if err := f.saveProfile(p, save); err != nil {
		t.Fatal(err)
	}
	var messages []string
	for _, gap := range p.Gaps {
		messages = append(messages, gap.Message)
	}
	return strings.Join(messages, " ")
}

func saveNothing(*format.Profile) error { return nil }

func TestAProfileTakesItsQuotaFromAnotherRanksTrace(t *testing.T) {
	folder := t.TempDir()
	short, long := newTestTrace(t, folder, 0, 100), newTestTrace(t, folder, 1, 1_000_000)
	gaps := gapsAtSave(t, short, func(*format.Profile) error {
		if sizeOf(long.path()) > 950_000 {
			return unix.EDQUOT
		}
		return nil
	})
	left := sizeOf(long.path())
	if !strings.Contains(gaps, "make room for the profiles: disk quota exceeded") || left < 800_000 {
		t.Errorf("got the gaps %q, with %d bytes of trace left", gaps, left)
	}
	long.append(make([]byte, 1000))
	if gaps := gapsAtSave(t, long, saveNothing); !strings.Contains(gaps, "shortened") || sizeOf(long.path()) != left {
		t.Errorf("the shortened trace has the gaps %q, and went from %d to %d bytes", gaps, left, sizeOf(long.path()))
	}
}

func TestAFailedLastBlockIsAGap(t *testing.T) {
	f := newTestTrace(t, t.TempDir(), 0, 100)
	if gaps := gapsAtSave(t, f, saveNothing); gaps != "" {
		t.Errorf("a whole trace has the gaps %q", gaps)
	}
	if err := f.file.Close(); err != nil {
		t.Fatal(err)
	}
	f.append(make([]byte, 100))
	if gaps := gapsAtSave(t, f, saveNothing); !strings.Contains(gaps, "could not be written") {
		t.Errorf("got the gaps %q", gaps)
	}
}
