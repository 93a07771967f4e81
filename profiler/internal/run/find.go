package run

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"commlens/profiler/format"
)

var (
	profileName   = regexp.MustCompile(`^rank-(0|[1-9][0-9]{0,8})` + regexp.QuoteMeta(format.ProfileSuffix) + `$`)
	subfolderName = regexp.MustCompile(`^ranks-[0-9]+$`)
)

// Find returns the run that path stands for: path itself, or the run in it
// that started last.
func Find(path string) (string, error) {
	info, err := os.Stat(path)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return "", fmt.Errorf("%s: %w", path, pathErr.Err)
	}
	if !info.IsDir() {
		return "", fmt.Errorf("%s is a file, and a run is a folder; name its folder, or print one profile with `commlens dump`", path)
	}
	files, err := listProfiles(path)
	if err != nil || len(files) > 0 {
		return path, err
	}
	var newest string
	var newestStart time.Time
	for _, dir := range subfolders(path) {
		if start, ok := started(dir); ok && !start.Before(newestStart) {
			newest, newestStart = dir, start
		}
	}
	if newest == "" {
		return "", fmt.Errorf("%s holds no run and no rank-N%s file; runs go to COMMLENS_DIR, or else to the job's working directory, "+
			"and `commlens doctor PROGRAM` tells whether a program can be profiled", path, format.ProfileSuffix)
	}
	return newest, nil
}

// Folders returns the entries of dir that are named as the library names runs.
func Folders(dir string) []string {
	return slices.DeleteFunc(subfolders(dir), func(path string) bool {
		return !strings.HasPrefix(filepath.Base(path), format.RunPrefix)
	})
}

func subfolders(dir string) []string {
	entries, _ := os.ReadDir(dir) // what cannot be listed holds no run for us
	var paths []string
	for _, entry := range entries {
		if !entry.Type().IsRegular() {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

// started returns when the run in dir began. The profiles know better than the
// folder, whose time changes with each snapshot and each copy.
func started(dir string) (time.Time, bool) {
	info, err := os.Stat(dir)
	if err != nil || !info.IsDir() {
		return time.Time{}, false
	}
	for _, worldSize := range []int{1, format.MaxWorldSize} {
		if p, err := format.ReadFile(filepath.Join(dir, format.RankPath(0, worldSize, format.ProfileSuffix))); err == nil {
			return time.Unix(0, p.Times.StartUnixNs), true
		}
	}
	if r, err := Open(dir); err == nil {
		return r.Start, true
	}
	files, _ := listProfiles(dir)
	return info.ModTime(), len(files) > 0
}

type rankFile struct {
	rank int
	path string
}

// listProfiles returns the profiles of the run in dir, in rank order.
func listProfiles(dir string) ([]rankFile, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var files []rankFile
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if match := profileName.FindStringSubmatch(entry.Name()); match != nil {
			rank, _ := strconv.Atoi(match[1]) // nine digits at most
			files = append(files, rankFile{rank, path})
		} else if entry.IsDir() && subfolderName.MatchString(entry.Name()) {
			more, _ := listProfiles(path) // its ranks are reported as missing
			files = append(files, more...)
		}
	}
	slices.SortStableFunc(files, func(a, b rankFile) int { return cmp.Compare(a.rank, b.rank) })
	return files, nil
}
