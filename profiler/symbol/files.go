package symbol

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"commlens/profiler/format"
)

// systemDebugDir is where distributions install separate debug files.
const systemDebugDir = "/usr/lib/debug"

var errRebuilt = errors.New("has been rebuilt or replaced since the run")

type elfFile struct {
	*elf.File
	path string
	info fs.FileInfo
}

func (f *elfFile) close() { _ = f.Close() } // it was only read

// dir returns the folder that the file is really in.
func (f *elfFile) dir() string {
	resolved, _ := filepath.EvalSymlinks(f.path)
	return filepath.Dir(cmp.Or(resolved, f.path))
}

func (f *elfFile) section(name string) []byte { return contents(f.Section(name)) }

// contents returns nil for a section that is absent or damaged.
func contents(section *elf.Section) []byte {
	if section == nil {
		return nil
	}
	data, err := section.Data()
	if err != nil {
		return nil
	}
	return data
}

func byBuildID(root, id string) string {
	return filepath.Join(root, ".build-id", id[:2], id[2:]+".debug")
}

func openELF(path string) (*elfFile, error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New("is not on this machine")
	}
	if err == nil && !info.Mode().IsRegular() {
		return nil, errRebuilt
	}
	file, err := elf.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot be read (%w)", err)
	}
	return &elfFile{file, path, info}, nil
}

// findBinary returns the very build that ran, or what is wrong with the file at
// its recorded path.
func findBinary(recorded format.Module, search []string) (*elfFile, error) {
	paths := []string{recorded.Path}
	for _, dir := range search {
		paths = append(paths, filepath.Join(dir, filepath.Base(recorded.Path)), filepath.Join(dir, recorded.Path))
	}
	var first error
	for _, path := range paths {
		file, err := openELF(path)
		if err == nil {
			if file.is(recorded) {
				return file, nil
			}
			file.close()
			err = errRebuilt
		}
		if first == nil {
			first = err
		}
	}
	return nil, first
}

func (f *elfFile) is(recorded format.Module) bool {
	if recorded.BuildID != "" {
		return BuildID(f.File) == recorded.BuildID
	}
	// Archives and some file systems keep only whole seconds.
	const second = 1e9
	modified := f.info.ModTime().UnixNano()
	return f.info.Size() == recorded.Size &&
		(modified == recorded.ModifiedUnixNs || modified == recorded.ModifiedUnixNs/second*second)
}

// findDebugFile looks where gdb does: by build id, then by the debug link of
// binary, which may be nil.
func findDebugFile(recorded format.Module, binary *elfFile, search []string) *elfFile {
	roots := append(slices.Clone(search), systemDebugDir)
	var paths []string
	if id := recorded.BuildID; len(id) > 2 {
		for _, root := range roots {
			paths = append(paths, byBuildID(root, id))
		}
		for _, dir := range search {
			name := filepath.Join(dir, filepath.Base(recorded.Path))
			paths = append(paths, name, name+".debug")
		}
	}
	name, checksum := debugLink(binary)
	if name != "" {
		dir := binary.dir()
		paths = append(paths, filepath.Join(dir, name), filepath.Join(dir, ".debug", name))
		for _, root := range roots {
			paths = append(paths, filepath.Join(root, dir, name), filepath.Join(root, name))
		}
	}
	for _, path := range paths {
		file, err := openELF(path)
		if err != nil {
			continue
		}
		described := file.Section(".symtab") != nil || file.Section(".debug_info") != nil
		if described && (binary == nil || !os.SameFile(file.info, binary.info)) &&
			(recorded.BuildID != "" && file.is(recorded) || recorded.BuildID == "" && hasChecksum(path, checksum)) {
			return file
		}
		file.close()
	}
	return nil
}

func debugLink(binary *elfFile) (name string, checksum uint32) {
	const checksumSize = 4
	if binary == nil || binary.Section(".gnu_debuglink") == nil {
		return "", 0
	}
	data, err := binary.Section(".gnu_debuglink").Data()
	text, rest, _ := bytes.Cut(data, []byte{0})
	if err != nil || len(rest) < checksumSize {
		return "", 0
	}
	return string(text), binary.ByteOrder.Uint32(rest[len(rest)-checksumSize:])
}

func hasChecksum(path string, want uint32) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	hash := crc32.NewIEEE()
	_, err = io.Copy(hash, file)
	return err == nil && hash.Sum32() == want
}

// BuildID returns a file's GNU build id in hexadecimal, or "" if it has none.
func BuildID(file *elf.File) string {
	const headerSize, buildIDNote = 12, 3
	padded := func(size uint64) uint64 { return (size + 3) &^ 3 }
	for _, section := range file.Sections {
		if section.Type != elf.SHT_NOTE {
			continue
		}
		notes, _ := section.Data() // an unreadable section holds no id
		for len(notes) >= headerSize {
			nameSize, size := uint64(file.ByteOrder.Uint32(notes)), uint64(file.ByteOrder.Uint32(notes[4:]))
			start := headerSize + padded(nameSize)
			if start+size > uint64(len(notes)) {
				break
			}
			if file.ByteOrder.Uint32(notes[8:]) == buildIDNote && string(notes[headerSize:start]) == "GNU\x00" {
				return hex.EncodeToString(notes[start : start+size])
			}
			notes = notes[min(start+padded(size), uint64(len(notes))):]
		}
	}
	return ""
}
