package run

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"commlens/profiler/format"
)

// Find returns the run that path stands for: path itself, or the run in it
// that started last. Packs count only where there is no run's folder, since a
// pack may be a part or an earlier state of one.
func Find(path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, format.Cause(err))
	}
	if !info.IsDir() {
		return path, nil
	}
	if _, ok := startInNode(path); ok {
		return path, nil
	}
	if s, err := openStore(path); err != nil || s.isRun() {
		return path, err
	}
	newest := startedLast(subfolders(path))
	if newest == "" {
		newest = startedLast(packs(path))
	}
	if newest == "" && slices.ContainsFunc(Folders(path), isPrivate) {
		return "", fmt.Errorf("%s holds no run that you may read; a run is private unless its user sets COMMLENS_SHARE", path)
	}
	if newest == "" {
		return "", fmt.Errorf("%s holds no run and no rank-N%s file; runs go to COMMLENS_DIR, or else to the job's working directory, "+
			"and `commlens doctor PROGRAM` tells whether a program can be profiled", path, format.ProfileSuffix)
	}
	return newest, nil
}

func isPrivate(dir string) bool {
	_, err := os.ReadDir(dir)
	return errors.Is(err, fs.ErrPermission)
}

func startedLast(runs []string) (newest string) {
	var newestStart time.Time
	for _, dir := range runs {
		if start, ok := started(dir); ok && !start.Before(newestStart) {
			newest, newestStart = dir, start
		}
	}
	return newest
}

// Folders returns the entries of dir that are named as the library names runs.
func Folders(dir string) []string {
	return slices.DeleteFunc(subfolders(dir), func(path string) bool {
		return !strings.HasPrefix(filepath.Base(path), format.RunPrefix)
	})
}

func subfolders(dir string) []string {
	return entries(dir, func(entry fs.DirEntry) bool { return !entry.Type().IsRegular() })
}

func packs(dir string) []string {
	return entries(dir, func(entry fs.DirEntry) bool {
		return entry.Type().IsRegular() && strings.HasSuffix(entry.Name(), format.PackSuffix)
	})
}

func entries(dir string, wanted func(fs.DirEntry) bool) []string {
	all, _ := os.ReadDir(dir) // what cannot be listed holds no run for us
	var paths []string
	for _, entry := range all {
		if wanted(entry) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

// started returns when the run in dir began. The profiles know better than the
// folder, whose time changes with each copy.
func started(dir string) (time.Time, bool) {
	info, err := os.Stat(dir)
	if err != nil || !info.IsDir() && !strings.HasSuffix(dir, format.PackSuffix) {
		return time.Time{}, false
	}
	for _, worldSize := range []int{1, format.MaxWorldSize} {
		if p, err := format.ReadFile(filepath.Join(dir, format.RankPath(0, worldSize, format.ProfileSuffix))); err == nil {
			return time.Unix(0, p.Times.StartUnixNs), true
		}
	}
	if start, ok := startInNode(dir); ok {
		return start, true
	}
	if r, err := Open(dir); err == nil {
		return r.Start, true
	}
	if !info.IsDir() { // a damaged pack comes last, but its error says more than "no run"
		return time.Time{}, true
	}
	s, _ := openStore(dir)
	return info.ModTime(), s.isRun()
}
