package run

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"commlens/profiler/format"
)

var (
	fileName = regexp.MustCompile(`^(?:ranks-[0-9]+/)*rank-(0|[1-9][0-9]{0,8})(` +
		regexp.QuoteMeta(format.ProfileSuffix) + `|` + regexp.QuoteMeta(format.TraceSuffix) + `)$`)
	subfolderName = regexp.MustCompile(`^ranks-[0-9]+$`)
)

// store is the ranks' files in a folder or a pack.
type store struct {
	index            format.PackIndex // empty for a folder
	path             string
	pack             *pack      // nil for a folder
	profiles, traces []rankFile // in rank order
	badNodes         []BadFile
}

type rankFile struct {
	rank int
	name string    // within the store
	node *nodeFile // nil for a file of its own
}

func (f rankFile) isTrace() bool { return strings.HasSuffix(f.name, format.TraceSuffix) }

func openStore(path string) (store, error) {
	s := store{path: path}
	info, err := os.Stat(path)
	switch {
	case err != nil:
	case info.IsDir():
		err = s.list("")
	default:
		err = s.openPack()
	}
	if err != nil {
		return store{}, &format.FileError{Path: path, Cause: format.Cause(err)}
	}
	s.sort()
	return s, nil
}

func (s *store) sort() {
	for _, files := range [][]rankFile{s.profiles, s.traces} {
		slices.SortFunc(files, func(a, b rankFile) int { return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.name, b.name)) })
	}
}

func (s *store) list(folder string) error {
	entries, err := os.ReadDir(filepath.Join(s.path, folder))
	var nodes []string
	for _, entry := range entries {
		name := filepath.Join(folder, entry.Name())
		switch {
		case entry.IsDir() && subfolderName.MatchString(entry.Name()):
			_ = s.list(name) // its ranks are reported as missing
		case isNodeFile(name):
			nodes = append(nodes, name)
		default:
			s.add(name)
		}
	}
	s.addNodes(nodes)
	return err
}

func isNodeFile(name string) bool {
	return strings.HasPrefix(name, "node-") && strings.HasSuffix(name, format.NodeSuffix)
}

// isRun reports whether ranks have started here.
func (s *store) isRun() bool { return len(s.profiles)+len(s.badNodes) > 0 }

// add notes a file, if it is named as a rank's.
func (s *store) add(name string) {
	match := fileName.FindStringSubmatch(name)
	if match == nil {
		return
	}
	rank, _ := strconv.Atoi(match[1]) // nine digits at most
	if match[2] == format.ProfileSuffix {
		s.profiles = append(s.profiles, rankFile{rank: rank, name: name})
	} else {
		s.traces = append(s.traces, rankFile{rank: rank, name: name})
	}
}

func (s *store) source(name string) format.Source {
	source := format.Source{Path: filepath.Join(s.path, name)}
	if p := s.pack; p != nil {
		source.Packed = func() (*io.SectionReader, error) { return p.member(name) }
	}
	return source
}

func (s *store) sourceOf(file rankFile) format.Source {
	source := s.source(file.name)
	if file.node != nil {
		source.Packed = func() (*io.SectionReader, error) { return file.node.save(file.rank) }
	}
	return source
}

// inNode returns a rank's profile, if a node's file holds it.
func (s *store) inNode(rank int) (format.Source, bool) {
	i, found := slices.BinarySearchFunc(s.profiles, rank, func(f rankFile, rank int) int { return cmp.Compare(f.rank, rank) })
	if !found || s.profiles[i].node == nil {
		return format.Source{}, false
	}
	return s.sourceOf(s.profiles[i]), true
}

func (s *store) profile(file rankFile) (*format.Profile, error) { return s.sourceOf(file).Profile() }
