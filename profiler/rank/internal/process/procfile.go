package process

import (
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// procFile is a file of /proc that the kernel makes in one piece. It stays open once it
// has been read, since opening takes longer than reading.
type procFile struct {
	path       string
	descriptor int
	isOpen     bool
}

// read returns the file's content, or nothing if it cannot be read. The content lies in
// the buffer, and lasts only until that is used again.
func (f *procFile) read(buffer *[]byte) string {
	if !f.isOpen {
		descriptor, err := unix.Open(f.path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
		if err != nil {
			return ""
		}
		f.descriptor, f.isOpen = descriptor, true
	}
	for {
		count, _ := unix.Pread(f.descriptor, *buffer, 0)
		if count < len(*buffer) {
			return unsafe.String(unsafe.SliceData(*buffer), max(count, 0))
		}
		*buffer = make([]byte, max(2*count, 2048))
	}
}

func (f *procFile) close() {
	if f.isOpen {
		_ = unix.Close(f.descriptor) // it was only read
	}
	f.isOpen = false
}

// readProc reads such a file once.
func readProc(path string) string {
	file := procFile{path: path}
	defer file.close()
	return file.read(new([]byte))
}

// field returns a value among "Name: value" lines, or nothing.
func field(lines, name string) string {
	for line := range strings.Lines(lines) {
		if !strings.HasPrefix(line, name) {
			continue
		}
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// number returns the count that begins a value among such lines, or 0.
func number(lines, name string) uint64 { return numberAt(field(lines, name), 0) }

// numberAt returns the count that is a word of a text, from word 0. Any other word gives 0.
func numberAt(text string, index int) uint64 {
	for word := range strings.FieldsSeq(text) {
		if index--; index < 0 {
			value, _ := strconv.ParseUint(word, 10, 64)
			return value
		}
	}
	return 0
}
