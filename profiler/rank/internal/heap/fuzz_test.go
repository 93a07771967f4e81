package heap

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func FuzzSymbolTable(f *testing.F) {
	// A header, one section at 64, and its one symbol at 128.
	program := make([]byte, 152)
	program[40], program[60] = 64, 1
	program[68], program[88], program[96] = 2, 128, 24
	program[132], program[134], program[136], program[144] = 1, 1, 16, 8
	f.Add(program)
	f.Fuzz(func(t *testing.T, program []byte) {
		var s statics
		s.read(bytes.NewReader(program))
		for _, variable := range s.variables {
			if holder, ok := s.holding(variable.start); !ok || holder.start != variable.start {
				t.Errorf("%+v begins in %+v", variable, holder)
			}
		}
	})
}

// A rank takes whatever a block holds for a pointer to a class, and must survive it.
func FuzzClasses(f *testing.F) {
	// A descriptor at 8 with its name at 72, and an object of 16 bytes that points to it.
	memory := append(make([]byte, 72), "opal_object_t\x00"...)
	memory[8], memory[64] = 72, 16
	block := slices.Concat(order.AppendUint64(nil, 8), order.AppendUint64(nil, 1))
	f.Add("0-100 r--p 0 0:0 1 /lib/a.so\n1000-2000 rw-s 0 0:0 2 /dev/shm/segment.7 (deleted)\n", memory, block)
	folder := f.TempDir()
	f.Fuzz(func(t *testing.T, maps string, memory, block []byte) {
		for name, content := range map[string][]byte{"maps": []byte(maps), "mem": memory} {
			if err := os.WriteFile(filepath.Join(folder, name), content, 0o666); err != nil {
				t.Fatal(err)
			}
		}
		space := openSpace(folder)
		defer space.close()
		c := classes{space: space, known: map[uint64]*class{}}
		if found, objects := c.of(block, uint64(len(block))); found != nil && (objects == 0 || objects > uint64(len(block)) || found.name == "") {
			t.Errorf("%d bytes hold %d of %+v", len(block), objects, found)
		}
	})
}
