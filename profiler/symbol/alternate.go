package symbol

import (
	"bytes"
	"debug/dwarf"
	"encoding/hex"
	"path/filepath"
	"slices"
)

// alternate is the file into which `dwz -m` moves what several binaries share.
type alternate struct {
	debug   *debugInfo // nil if only strings are shared
	strings []byte
}

// findAlternate returns the file that has the build id in .gnu_debugaltlink. If
// there is a link but no such file, it returns the link's name as missing.
func findAlternate(file *elfFile, search []string) (alt *alternate, missing string) {
	link, rawID, _ := bytes.Cut(file.section(".gnu_debugaltlink"), []byte{0})
	name, id := string(link), hex.EncodeToString(rawID)
	if id == "" {
		return nil, name
	}
	paths := []string{name}
	for _, dir := range slices.Concat([]string{file.dir()}, search, []string{systemDebugDir}) {
		paths = append(paths, filepath.Join(dir, name), filepath.Join(dir, filepath.Base(name)), byBuildID(dir, id))
	}
	for _, path := range paths {
		candidate, err := openELF(path)
		if err != nil {
			continue
		}
		if BuildID(candidate.File) == id {
			alt = &alternate{strings: candidate.section(".debug_str")}
			if data, err := candidate.DWARF(); err == nil {
				alt.debug = indexUnits(data, nil)
			}
		}
		candidate.close()
		if alt != nil {
			return alt, ""
		}
	}
	return nil, name
}

// fillStrings replaces an entry's offsets of shared strings with their text.
func (a *alternate) fillStrings(entry *dwarf.Entry) {
	for i, field := range entry.Field {
		if offset, ok := field.Val.(int64); ok && field.Class == dwarf.ClassStringAlt {
			text, _, _ := bytes.Cut(from(a.strings, offset), []byte{0})
			entry.Field[i].Val = string(text)
		}
	}
}
