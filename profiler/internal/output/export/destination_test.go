package export

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"commlens/profiler/format"
	"commlens/profiler/internal/analysis/trace/tracetest"
	"commlens/profiler/internal/output/export/otf2"
	"commlens/profiler/internal/runtest"
	"commlens/profiler/run"
)

func contents(t *testing.T, dir string) map[string]string {
	t.Helper()
	found := map[string]string{}
	runtest.Check(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if found[name] = ""; err == nil && entry.Type().IsRegular() {
			found[name] = read(t, dir, name)
		}
		return err
	}))
	return found
}

func forEachFormat(t *testing.T, body func(t *testing.T, options Options)) {
	for _, name := range FormatNames() {
		t.Run(name, func(t *testing.T) {
			if name == "otf2" && otf2.Load() != nil {
				t.Skip(otf2.Load())
			}
			body(t, Options{Format: name})
		})
	}
}

func TestFailedExportChangesNothing(t *testing.T) {
	r := threeMessages().Save(t)
	interrupted, cancel := context.WithCancel(t.Context())
	cancel()
	forEachFormat(t, func(t *testing.T, options Options) {
		dir := t.TempDir()
		path, late := filepath.Join(dir, "out"), options
		late.Window = Window{100 * ms, 200 * ms}
		for range 2 { // where there is nothing, and over an earlier export
			before := contents(t, dir)
			_, err := write(interrupted, r, options, path)
			runtest.Contains(t, fmt.Sprint(err), "canceled")
			_, err = write(t.Context(), r, late, path)
			runtest.Contains(t, fmt.Sprint(err), "no call or region in the time window", "0.060000 s")
			runtest.Equal(t, "files", contents(t, dir), before)
			_, err = write(t.Context(), r, options, path)
			runtest.Check(t, err)
		}
	})
}

func TestFolderKeepsWhatNoExportWrote(t *testing.T) {
	r := threeMessages().Save(t)
	forEachFormat(t, func(t *testing.T, options Options) {
		dir := t.TempDir()
		runtest.Check(t, os.WriteFile(filepath.Join(dir, "thesis.tex"), []byte("mine"), 0o666))
		_, err := write(t.Context(), r, options, dir)
		if !options.IsFolder() {
			runtest.Contains(t, fmt.Sprint(err), "is a folder")
			return
		}
		runtest.Check(t, err)
		options.Ranks = run.Selection{{Stride: 1, Count: 1}}
		_, err = write(t.Context(), r, options, dir)
		runtest.Check(t, err)
		after := contents(t, dir)
		runtest.Equal(t, "the other file", after["thesis.tex"], "mine")
		for name := range after {
			if strings.Contains(name, "1.") {
				t.Errorf("%s is left from the earlier export", name)
			}
		}

		for _, name := range strings.Fields(after[".commlens-"+options.Format]) {
			dir := t.TempDir()
			runtest.Check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o777))
			runtest.Check(t, os.WriteFile(filepath.Join(dir, name), []byte("mine"), 0o666))
			before := contents(t, dir)
			_, err := write(t.Context(), r, options, dir)
			runtest.Contains(t, fmt.Sprint(err), name+" is in the way")
			runtest.Equal(t, "files", contents(t, dir), before)
		}
	})
}

func TestFileGoesThroughALinkAndSparesTheRun(t *testing.T) {
	r, dir := threeMessages().Save(t), t.TempDir()
	link, target := filepath.Join(dir, "link"), filepath.Join(dir, "target")
	runtest.Check(t, os.WriteFile(target, nil, 0o600))
	runtest.Check(t, os.Symlink(target, link))
	_, err := write(t.Context(), r, Options{Format: "csv", Table: "matrix"}, link)
	runtest.Check(t, err)
	runtest.Contains(t, read(t, target), "from,to,bytes")

	before := contents(t, r.Dir)
	_, err = write(t.Context(), r, Options{Format: "pprof"}, filepath.Join(r.Dir, format.RankPath(0, 2, format.ProfileSuffix)))
	runtest.Contains(t, fmt.Sprint(err), "choose another name")
	runtest.Equal(t, "the run", contents(t, r.Dir), before)
}

func TestOTF2OfMoreRanksThanOneBatch(t *testing.T) {
	if err := otf2.Load(); err != nil {
		t.Skip(err)
	}
	w := tracetest.NewWorld(ranksAtOnce + 1)
	w.Finalize(ms)
	path, _ := exported(t, w.Save(t), Options{Format: "otf2"})
	events, _ := filepath.Glob(filepath.Join(path, "traces", "*.evt"))
	runtest.Equal(t, "files of events", len(events), len(w))
}
