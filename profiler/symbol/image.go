package symbol

import (
	"cmp"
	"debug/elf"
	"fmt"
	"path/filepath"
	"slices"
	"sort"
	"strings"

	"commlens/profiler/format"
)

// image is what the files of one executable or shared library tell.
type image struct {
	functions []elf.Symbol      // by address
	variables map[uint64]string // names by address
	debug     *debugInfo        // nil if there is none
}

// load reads the files that describe the recorded build, and no other build.
func (m *image) load(recorded format.Module, search []string) (err error) {
	// debug/elf and debug/dwarf do not promise to survive a damaged file.
	defer func() {
		if cause := recover(); cause != nil {
			m.functions, m.debug = nil, nil
			err = fmt.Errorf("is damaged (%v), so its sites show as addresses", cause)
		}
	}()
	m.variables = map[uint64]string{}
	name := filepath.Base(recorded.Path)
	binary, whyNot := findBinary(recorded, search)
	if binary != nil {
		defer binary.close()
		m.read(binary, name, search)
	}
	if m.debug == nil {
		if separate := findDebugFile(recorded, binary, search); separate != nil {
			defer separate.close()
			m.read(separate, name, search)
			whyNot = nil
		}
	}
	slices.SortStableFunc(m.functions, func(a, b elf.Symbol) int {
		// Of several names for one address, the last is used: the least internal.
		return cmp.Or(cmp.Compare(a.Value, b.Value), cmp.Compare(underscores(b.Name), underscores(a.Name)))
	})
	if whyNot != nil {
		return fmt.Errorf("%w, so its sites show as addresses; --search names a folder with the original or its debug file", whyNot)
	}
	return nil
}

func underscores(name string) int { return len(name) - len(strings.TrimLeft(name, "_")) }

func (m *image) read(file *elfFile, name string, search []string) {
	static, _ := file.Symbols() // a stripped file has none
	dynamic, _ := file.DynamicSymbols()
	for _, symbol := range slices.Concat(static, dynamic) {
		if elf.ST_TYPE(symbol.Info) == elf.STT_FUNC && symbol.Section != elf.SHN_UNDEF && symbol.Size > 0 {
			m.functions = append(m.functions, symbol)
		}
		if elf.ST_TYPE(symbol.Info) == elf.STT_OBJECT && symbol.Section != elf.SHN_UNDEF && symbol.Size > 0 {
			m.variables[symbol.Value] = symbol.Name
		}
	}
	m.debug = readDebugInfo(file, name, search)
}

// locate returns the frames of a return address, the innermost inlined first.
func (m *image) locate(returnAddress uint64) []Location {
	pc := returnAddress - 1 // within the call instruction
	symbol := m.symbolAt(pc)
	var frames []Location
	if m.debug != nil {
		frames = m.debug.locate(pc, m.functions)
	}
	if len(frames) == 0 {
		frames = []Location{{}}
	}
	// The compiler gives no linkage name to a C++ function that is local to its
	// file, but the symbol table has one.
	outer := &frames[len(frames)-1]
	if outer.Function == "" || strings.HasPrefix(symbol, "_Z") && !strings.Contains(outer.Function, "::") {
		outer.Function = readable(symbol)
	}
	for i := range slices.Backward(frames) {
		if frames[i].Line == 0 {
			frames[i].File = ""
		}
		if frames[i].Function == "" && i+1 < len(frames) {
			frames[i].Function = frames[i+1].Function
		}
	}
	return frames
}

// symbolAt returns the function that holds pc. In a stripped library the
// nearest symbol is often another function, so its size must reach pc.
func (m *image) symbolAt(pc uint64) string {
	after := sort.Search(len(m.functions), func(i int) bool { return m.functions[i].Value > pc })
	if after == 0 || pc-m.functions[after-1].Value >= m.functions[after-1].Size {
		return ""
	}
	return m.functions[after-1].Name
}
