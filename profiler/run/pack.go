package run

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"commlens/profiler/format"
)

// The limits on a pack's directory, which is held in memory.
const (
	maxPackedFiles    = 1 << 20
	maxDirectoryBytes = 128 << 20
)

// The signatures of a zip member, and of its entry in the directory.
const (
	memberMagic = "PK\x03\x04"
	entryMagic  = "PK\x01\x02"
)

var errTooManyFiles = fmt.Errorf("%w: a pack holds at most %d files, listed in %d MiB",
	format.ErrTooLarge, maxPackedFiles, maxDirectoryBytes>>20)

// pack reads members in place. Their own checksums guard them, so a damaged
// member costs one rank, as in a folder.
type pack struct {
	content    *io.SectionReader
	members    map[string]*zip.File
	unreadable map[string]string // reasons by name
}

// openPack leaves the file open until the store is garbage.
func (s *store) openPack() error {
	file, content, err := format.OpenRegular(s.path)
	if errors.Is(err, format.ErrForeign) {
		return errors.New("a run is a folder or a regular file; save a pack that comes through a pipe first")
	} else if err != nil {
		return err
	}
	if err = s.readPack(content); err != nil {
		_ = file.Close() // it was only read
	}
	return err
}

func (s *store) readPack(content *io.SectionReader) error {
	archive, err := readDirectory(content)
	if err != nil {
		return err
	}
	s.pack = &pack{content: content, members: map[string]*zip.File{}, unreadable: map[string]string{}}
	var listing uint32
	for _, member := range archive.File {
		s.pack.members[member.Name] = member
		s.add(member.Name)
		if member.Name != format.PackIndexName {
			listing += listingOf(member.Name, member.UncompressedSize64)
		}
	}
	sealed, err := s.source(format.PackIndexName).Content()
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("it is a zip archive without %s, so `commlens pack` did not write it; unzip it, and name the run's folder", format.PackIndexName)
	}
	var index *format.PackIndex
	if err == nil {
		index, err = format.DecodePackIndex(sealed)
	}
	switch {
	case errors.Is(err, format.ErrTooNew):
		return err
	case err != nil:
		return fmt.Errorf("its index cannot be read, though unzip may recover the ranks' files: %w", err)
	case index.Listing != listing:
		return fmt.Errorf("%w: its list of files has changed since it was packed; unzip recovers those that are there",
			format.ErrCorrupt)
	}
	s.index = *index
	for _, file := range index.Unreadable {
		s.pack.unreadable[file.Name] = file.Reason
		s.add(file.Name)
	}
	return nil
}

func listingOf(name string, size uint64) uint32 {
	return crc32.ChecksumIEEE(fmt.Appendf(nil, "%s %d", name, size))
}

func readDirectory(content *io.SectionReader) (*zip.Reader, error) {
	directory := &boundedDirectory{content: content}
	archive, err := zip.NewReader(directory, content.Size())
	directory.read = true
	start := make([]byte, len(memberMagic))
	_, _ = content.ReadAt(start, 0) // a shorter file does not match
	switch {
	case err == nil || errors.Is(err, zip.ErrInsecurePath): // no name is used as a path
		return archive, nil
	case errors.Is(err, errTooManyFiles):
		return nil, err
	case string(start) == memberMagic:
		return nil, fmt.Errorf("%w or damaged: it has no readable directory at the end of its %d bytes; copy it again",
			format.ErrTruncated, content.Size())
	}
	return nil, errors.New("it is a file, and a run is a folder or what `commlens pack` writes; name its folder, or print one profile with `commlens dump`")
}

// boundedDirectory holds archive/zip, which has no limits of its own, to ours.
type boundedDirectory struct {
	content        io.ReaderAt
	bytes, entries int
	read           bool // what follows are reads of members
}

func (d *boundedDirectory) ReadAt(buffer []byte, offset int64) (int, error) {
	const readTwice = 1 << 11 // entries at the end, where the directory is looked for
	size, err := d.content.ReadAt(buffer, offset)
	if d.read {
		return size, err
	}
	d.bytes += size
	d.entries += bytes.Count(buffer[:size], []byte(entryMagic))
	if d.bytes > maxDirectoryBytes || d.entries > maxPackedFiles+readTwice {
		return 0, errTooManyFiles
	}
	return size, err
}

func (p *pack) member(name string) (*io.SectionReader, error) {
	member := p.members[name]
	if reason, ok := p.unreadable[name]; ok {
		return nil, errors.New(reason)
	} else if member == nil {
		return nil, fs.ErrNotExist
	}
	if member.Method != zip.Store {
		return nil, errors.New("the archive has been compressed again since it was packed")
	}
	offset, err := member.DataOffset()
	if err != nil || offset < 0 || offset > p.content.Size() ||
		member.UncompressedSize64 > uint64(p.content.Size()-offset) {
		return nil, fmt.Errorf("%w: it is not where the pack's directory says", format.ErrCorrupt)
	}
	return io.NewSectionReader(p.content, offset, int64(member.UncompressedSize64)), nil
}

// FindFile returns the rank's file at path, which may lead through a pack or a
// node's file as through a folder. A profile in a node's file is also found under
// the name that a file of its own would have.
func FindFile(path string) (format.Source, error) {
	if isNodeFile(filepath.Base(path)) {
		return format.Source{}, fmt.Errorf("%s holds the profiles of a node's ranks; name one, as in %s", path,
			filepath.Join(filepath.Dir(path), "rank-N"+format.ProfileSuffix))
	}
	if source, ok := findInNode(path); ok {
		return source, nil
	}
	for dir := filepath.Clean(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		info, err := os.Stat(dir)
		if err != nil {
			continue
		}
		if !info.Mode().IsRegular() {
			break
		}
		s, err := openStore(dir)
		name, _ := filepath.Rel(dir, path) // dir is a prefix of it
		switch {
		case name != ".":
			return s.source(name), err
		case err == nil && len(s.profiles) > 0:
			return format.Source{}, fmt.Errorf("%s is a packed run; name one file in it, such as %s", path,
				s.source(s.profiles[0].name).Path)
		}
	}
	return format.Source{Path: path}, nil
}
