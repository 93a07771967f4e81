package runs

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"commlens/profiler/format"
	"commlens/profiler/internal/progress"
	"commlens/profiler/internal/readahead"
)

// Listing is what a search has found. No list is nil.
type Listing struct {
	Runs    []Run     `json:"runs"` // the newest first
	Skipped []Skipped `json:"skipped"`
}

// Skipped is a folder or a pack that could not be read.
type Skipped struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
	Denied bool   `json:"denied"` // for lack of permission
}

// Options says how to search.
type Options struct {
	Cache    string    // the cache's folder; empty for none
	Progress io.Writer // shows how far the reading is, if it is a terminal
}

// location is a run's folder or a pack.
type location struct {
	path   string // as the user would name it
	real   string // absolute, and without links
	isPack bool
	cache  *cache
}

type search struct {
	locations []location
	skipped   []Skipped
	visited   map[string]bool // by real path, since the folders given may overlap
}

// List finds the runs in some folders and below them. It follows no link below them.
func List(folders []string, options Options) (*Listing, error) {
	s := search{skipped: []Skipped{}, visited: map[string]bool{}}
	var caches []*cache
	for _, folder := range folders {
		root, err := locate(folder)
		if errors.Is(err, fs.ErrPermission) {
			s.skip(folder, err)
			continue
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", folder, format.Cause(err))
		}
		if !s.visited[root.real] {
			root.cache = openCache(options.Cache, root.real)
			caches = append(caches, root.cache)
			s.visit(root)
		}
	}
	all := mergePacks(s.read(options.Progress))
	for _, c := range caches {
		_ = c.save() // without it the next look is slower, and as right
	}
	if len(caches) > 0 && caches[0] != nil {
		removeUnused(options.Cache)
	}
	slices.SortFunc(all, func(a, b Run) int { return cmp.Or(Orders["start"](a, b), cmp.Compare(a.Path, b.Path)) })
	return &Listing{all, s.skipped}, nil
}

func locate(path string) (location, error) {
	info, err := os.Stat(path)
	if err != nil {
		return location{}, err
	}
	resolved, err := filepath.Abs(path)
	if err == nil {
		resolved, err = filepath.EvalSymlinks(resolved)
	}
	return location{path: path, real: resolved, isPack: !info.IsDir()}, err
}

var (
	runName       = regexp.MustCompile(`^` + format.RunPrefix + `[0-9]+p-[0-9a-f]+(-[0-9]+)?$`)
	subfolderName = regexp.MustCompile(`^ranks-[0-9]+$`)
)

func isRankFolder(entry fs.DirEntry) bool {
	return entry.IsDir() && subfolderName.MatchString(entry.Name())
}

func holdsProfiles(entry fs.DirEntry) bool {
	name := entry.Name()
	return isRankFolder(entry) || strings.HasSuffix(name, format.ProfileSuffix) ||
		strings.HasPrefix(name, "node-") && strings.HasSuffix(name, format.NodeSuffix)
}

func (s *search) visit(at location) {
	if s.visited[at.real] {
		return
	}
	s.visited[at.real] = true
	if at.isPack {
		s.locations = append(s.locations, at)
		return
	}
	entries, err := os.ReadDir(at.path)
	if err != nil {
		s.skip(at.path, err)
		return
	}
	if runName.MatchString(filepath.Base(at.real)) || slices.ContainsFunc(entries, holdsProfiles) {
		s.locations = append(s.locations, at)
	}
	for _, entry := range entries {
		isPack := entry.Type().IsRegular() && strings.HasSuffix(entry.Name(), format.PackSuffix)
		if isPack || entry.IsDir() && !isRankFolder(entry) {
			s.visit(location{filepath.Join(at.path, entry.Name()), filepath.Join(at.real, entry.Name()), isPack, at.cache})
		}
	}
}

func (s *search) read(terminal io.Writer) []record {
	bar := progress.Start(terminal, "reading runs", int64(len(s.locations)))
	defer bar.Stop()
	var records []record
	for result := range readahead.Each(s.locations, func(at location) (record, error) { return at.cache.read(at) }) {
		bar.Add(1)
		at, found := result.Key, result.Value
		if result.Err != nil {
			s.skip(at.path, cmp.Or(checkAccess(at.path), result.Err))
			continue
		}
		found.Run.Path = at.path
		if at.isPack {
			found.Run.Pack = at.path
		}
		records = append(records, found)
	}
	return records
}

// checkAccess returns the error of a file in a run that this user may not read.
func checkAccess(path string) error {
	return walkRun(path, func(file string) error {
		err := unix.Access(file, unix.R_OK)
		if errors.Is(err, fs.ErrPermission) {
			return err
		}
		return nil
	})
}

// walkRun visits a pack, or what is in a run's folder and its folders of ranks.
func walkRun(path string, visit func(file string) error) error {
	entries, err := os.ReadDir(path)
	if errors.Is(err, unix.ENOTDIR) {
		return visit(path)
	} else if err != nil {
		return err
	}
	for _, entry := range entries {
		file := filepath.Join(path, entry.Name())
		if isRankFolder(entry) {
			err = walkRun(file, visit)
		} else {
			err = visit(file)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *search) skip(path string, err error) {
	s.skipped = append(s.skipped, Skipped{path, format.Cause(err).Error(), errors.Is(err, fs.ErrPermission)})
}
