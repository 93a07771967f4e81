package run

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"commlens/profiler/format"
	"commlens/profiler/internal/readahead"
)

// nodeFile holds the profiles of a node's ranks. It is scanned when the run is
// opened, and opened once more for all reads of its ranks.
type nodeFile struct {
	path  string
	slots map[int][]format.Slot // by rank

	mutex sync.Mutex
	held  *os.File // until this is garbage
}

// heldFiles counts the nodes' files that are kept open. They may take half of the
// process's descriptors; further ones are opened for each read.
var (
	heldFiles    atomic.Int64
	maxHeldFiles = sync.OnceValue(func() int64 {
		var limit unix.Rlimit
		_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // then none is kept
		return int64(min(limit.Cur, math.MaxInt32) / 2)
	})
)

func scanNode(path string) (*nodeFile, error) {
	file, content, err := format.OpenRegular(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }() // it was only read
	slots, err := format.Slots(content, content.Size())
	if err == nil && len(slots) == 0 {
		first := []byte{0}
		_, _ = content.ReadAt(first, 0) // a file whose first rank is just starting is empty, or zeros
		if first[0] != 0 {
			err = fmt.Errorf("%w: it has no slot that this commlens can read", format.ErrForeign)
		}
	}
	node := &nodeFile{path: path, slots: map[int][]format.Slot{}}
	for _, slot := range slots {
		node.slots[slot.Rank] = append(node.slots[slot.Rank], slot)
	}
	return node, err
}

// addNodes lists the ranks in the nodes' files.
func (s *store) addNodes(names []string) {
	scan := func(name string) (*nodeFile, error) { return scanNode(filepath.Join(s.path, name)) }
	for read := range readahead.Each(names, scan) {
		if read.Err != nil {
			s.badNodes = append(s.badNodes, BadFile{
				Rank: format.None, Path: filepath.Join(s.path, read.Key), Reason: format.Cause(read.Err).Error(),
			})
			continue
		}
		for rank := range read.Value.slots {
			s.profiles = append(s.profiles, nodeMember(read.Value, rank))
		}
	}
}

// nodeMember names a rank's profile as if its node's file were a folder.
func nodeMember(node *nodeFile, rank int) rankFile {
	return rankFile{rank, filepath.Join(filepath.Base(node.path), format.RankPath(rank, 1, format.ProfileSuffix)), node}
}

// save returns a rank's last whole save.
func (n *nodeFile) save(rank int) (*io.SectionReader, error) {
	content, err := n.read(n.slots[rank])
	// A live rank may have written over a save while it was read, or moved to new slots.
	const retries = 3
	for try := 0; try < retries && errors.Is(err, format.ErrCorrupt); try++ {
		var now *nodeFile
		if now, err = scanNode(n.path); err == nil {
			content, err = n.read(now.slots[rank])
		}
	}
	return io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content))), err
}

func (n *nodeFile) read(slots []format.Slot) ([]byte, error) {
	file, held, err := n.open()
	if err != nil {
		return nil, err
	}
	if !held {
		defer func() { _ = file.Close() }() // it was only read
	}
	return format.LastSave(file, slots)
}

func (n *nodeFile) open() (file *os.File, held bool, err error) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if n.held != nil {
		return n.held, true, nil
	}
	file, _, err = format.OpenRegular(n.path)
	if err != nil || heldFiles.Load() >= maxHeldFiles() {
		return file, false, err
	}
	n.held = file
	heldFiles.Add(1)
	runtime.AddCleanup(file, func(count *atomic.Int64) { count.Add(-1) }, &heldFiles)
	return file, true, nil
}

// findInNode looks for a profile that has no file of its own in the nodes' files.
func findInNode(path string) (format.Source, bool) {
	match := fileName.FindStringSubmatch(filepath.Base(path))
	if _, err := os.Stat(path); err == nil || match == nil || match[2] != format.ProfileSuffix {
		return format.Source{}, false
	}
	rank, _ := strconv.Atoi(match[1]) // nine digits at most
	dir := filepath.Dir(path)
	if isNodeFile(filepath.Base(dir)) {
		s := store{path: filepath.Dir(dir)}
		s.addNodes([]string{filepath.Base(dir)})
		s.sort()
		return s.inNode(rank)
	}
	if subfolderName.MatchString(filepath.Base(dir)) {
		dir = filepath.Dir(dir)
	}
	s, _ := openStore(dir) // the caller finds the same fault
	return s.inNode(rank)
}

// startInNode returns when a run began, from the first of its nodes' files alone.
func startInNode(dir string) (time.Time, bool) {
	nodes := entries(dir, func(entry fs.DirEntry) bool { return isNodeFile(entry.Name()) })
	if len(nodes) == 0 {
		return time.Time{}, false
	}
	s := store{path: dir}
	s.addNodes([]string{filepath.Base(nodes[0])})
	s.sort()
	for _, file := range s.profiles {
		if p, err := s.profile(file); err == nil {
			return time.Unix(0, p.Times.StartUnixNs), true
		}
	}
	return time.Time{}, false
}
