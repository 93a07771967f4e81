package heap

import (
	"bytes"
	"os"
	"path"
	"slices"
	"sort"
	"strings"

	"commlens/profiler/format"
	"commlens/profiler/rank/internal/process"
)

// space reads this process's memory through the kernel. The program runs on
// meanwhile, and may free or unload anything: that is an error here, not a fault.
type space struct {
	memory *os.File       // nil if it cannot be read
	images []addressRange // private mappings of files, by address
	shared []format.Mapping
}

func openSpace(folder string) *space {
	s := &space{}
	s.memory, _ = os.Open(folder + "/mem")
	for m := range process.Mappings(folder + "/maps") {
		switch {
		case m.Mode[1] == 'w' && m.Mode[3] == 's':
			s.addShared(m.Path, m.End-m.Start)
		case m.Mode[0] == 'r' && m.Mode[3] == 'p' && strings.HasPrefix(m.Path, "/") && !strings.HasPrefix(m.Path, "/dev/"):
			s.images = append(s.images, addressRange{start: m.Start, bytes: m.End - m.Start})
		}
	}
	return s
}

func (s *space) close() {
	if s.memory != nil {
		s.memory.Close()
	}
}

func (s *space) addShared(file string, bytes uint64) {
	name := mappingName(file)
	i := slices.IndexFunc(s.shared, func(m format.Mapping) bool { return m.Name == name })
	if i < 0 {
		i, s.shared = len(s.shared), append(s.shared, format.Mapping{Name: name})
	}
	s.shared[i].Bytes += bytes
	s.shared[i].Count++
}

// mappingName drops what differs between ranks and runs: the folder, the host's
// name, and every word that holds a digit or could be a number.
func mappingName(file string) string {
	file = strings.TrimSuffix(file, " (deleted)")
	switch {
	case strings.HasPrefix(file, "/SYSV"):
		return "System V segment"
	case file == "/dev/zero" || file == "":
		return "anonymous"
	}
	host, _ := os.Hostname()
	host, _, _ = strings.Cut(host, ".")
	words := strings.FieldsFunc(strings.ReplaceAll(path.Base(file), "."+host+".", "."), func(c rune) bool { return c == '.' || c == '_' || c == '-' })
	words = slices.DeleteFunc(words, func(word string) bool {
		return strings.ContainsAny(word, "0123456789") || strings.Trim(word, "abcdef") == ""
	})
	if len(words) == 0 {
		return "unnamed file"
	}
	return strings.Join(words, "_")
}

// read fills as much of a buffer as can be read, and returns that part.
func (s *space) read(address uint64, buffer []byte) []byte {
	if s.memory == nil || int64(address) < 0 {
		return nil
	}
	count, _ := s.memory.ReadAt(buffer, int64(address))
	return buffer[:count]
}

// readImage reads from a loaded file, and no further than its mapping goes.
func (s *space) readImage(address uint64, length int) []byte {
	after := sort.Search(len(s.images), func(i int) bool { return s.images[i].start > address })
	if after == 0 || address-s.images[after-1].start >= s.images[after-1].bytes {
		return nil
	}
	return s.read(address, make([]byte, min(uint64(length), s.images[after-1].start+s.images[after-1].bytes-address)))
}

// identifier returns the C name at an address in a loaded file, or "".
func (s *space) identifier(address uint64) string {
	name, _, ended := bytes.Cut(s.readImage(address, 128), []byte{0})
	foreign := func(c rune) bool { return c != '_' && (c < '0' || c > '9') && (c|' ' < 'a' || c|' ' > 'z') }
	if !ended || bytes.ContainsFunc(name, foreign) {
		return ""
	}
	return string(name)
}
