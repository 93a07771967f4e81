package symbol

import (
	"debug/dwarf"
	"encoding/binary"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"commlens/profiler/format"
	"commlens/profiler/internal/runtest"
)

// A damaged program gives addresses or wrong names, and nothing worse.
func FuzzProgram(f *testing.F) {
	path := filepath.Join(f.TempDir(), "app")
	if text, err := exec.Command("gcc", "-g", "-O2", "-shared", "-fPIC", "-nostdlib", "-Wl,-z,noseparate-code,-z,norelro",
		"-o", path, "testdata/calls.c").CombinedOutput(); err != nil {
		f.Fatalf("%v\n%s", err, text)
	}
	seed, err := os.ReadFile(path)
	runtest.Check(f, err)
	f.Add(seed)
	f.Fuzz(func(t *testing.T, content []byte) {
		runtest.Check(t, os.WriteFile(path, content, 0o666))
		info, err := os.Stat(path)
		runtest.Check(t, err)
		p := &format.Profile{Modules: []format.Module{{Path: path, Size: info.Size(), ModifiedUnixNs: info.ModTime().UnixNano()}}}
		if file, err := openELF(path); err == nil {
			BuildID(file.File)
			debugLink(file)
			findAlternate(file, nil)
			file.close()
		}
		resolver := NewResolver(Options{})
		for address := uint64(1); address < 2048; address += 16 {
			if site := resolver.Stack(p, format.Frame{Address: address}); site.Module != path || site.Line < 0 || (site.Line == 0) != (site.Address == address) {
				t.Errorf("%#x is at %+v", address, site)
			}
		}
	})
}

// The resolver recovers from a panic in debug/dwarf; these parsers must have none.
func FuzzSplitTables(f *testing.F) {
	f.Add([]byte{1, 0x11, 1, 3, 0x82, 0x3e, 0x11, 0x81, 0x3e, 0x3a, 0x21, 1, 0, 0, 0})
	index, err := binary.Append(nil, binary.LittleEndian, []uint32{5, 2, 1, 1, 7, 0, 1, 1, 3, 0, 0, 8, 8})
	runtest.Check(f, err)
	f.Add(index)
	f.Fuzz(func(t *testing.T, content []byte) {
		runtest.Equal(t, "size of the abbreviations", len(standardForms(content)), len(content))
		whole := &splitSections{infos: [][]byte{content}, abbrev: content, index: content}
		if part := whole.member(7, binary.LittleEndian); len(part.abbrev) > len(content) {
			t.Errorf("a part of %d bytes", len(part.abbrev))
		}
	})
}

func FuzzNames(f *testing.F) {
	for _, name := range []string{"_ZN4halo8exchangeEv.cold", "__grid_MOD_step", "grid_mp_step_", "MAIN__", "memcpy@GLIBC_2.14"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, symbol string) {
		if name := readable(symbol); len(name) > len(symbol)+1<<12 {
			t.Errorf("a name of %d bytes", len(name))
		}
	})
}

// A damaged line table can step below line 1.
func TestANegativeLineIsNone(t *testing.T) {
	u := &unit{entry: &dwarf.Entry{}}
	runtest.Equal(t, "place", u.place(&dwarf.LineFile{Name: "a.c"}, -3), Location{})
}
