package page

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Sources finds source files: where they were compiled, or else under Search.
type Sources struct{ Search []string }

// excerpt is the lines around one line.
type excerpt struct {
	First int      `json:"first"`
	Lines []string `json:"lines"`
	// Changed is set if the file is newer than the run, so its lines may have moved.
	Changed bool `json:"changed"`
}

type sourceFile struct {
	lines    []string
	modified time.Time
}

// sourceSuffixes keeps other files out of a page that is mailed, whatever a
// program's debug information names.
var sourceSuffixes = strings.Fields(`.c .h .cc .cp .cpp .cxx .c++ .hh .hpp .hxx .h++ .inl .ipp .tpp .tcc .txx .inc .cu .cuh .hip
	.f .for .ftn .fpp .f77 .f90 .f95 .f03 .f08 .f18 .cuf .fypp .upc .chpl .pyx .rs .go .zig .d .jl`)

// excerpts returns those of the lines that come first in their tables, by "file:line".
func (s *Sources) excerpts(places mentions, most int, start time.Time) map[string]excerpt {
	const around, longestLine = 4, 200
	if s == nil {
		return nil
	}
	found, files := map[string]excerpt{}, map[string]sourceFile{}
	for _, at := range slices.SortedFunc(maps.Keys(places), func(a, b sourceLine) int {
		return cmp.Or(places[a]-places[b], cmp.Compare(a.file, b.file), a.line-b.line)
	}) {
		if len(found) == most {
			break
		}
		file, ok := files[at.file]
		if !ok {
			file = s.find(at.file)
			files[at.file] = file
		}
		if at.line > len(file.lines) {
			continue
		}
		e := excerpt{First: max(at.line-around, 1), Changed: file.modified.After(start)}
		for _, line := range file.lines[e.First-1 : min(at.line+around, len(file.lines))] {
			e.Lines = append(e.Lines, printable(strings.ReplaceAll(strings.TrimRight(line, " \t\r\n"), "\t", "    "), longestLine))
		}
		found[fmt.Sprintf("%s:%d", at.file, at.line)] = e
	}
	return found
}

// find tries the path, and then ever shorter endings of it in each folder.
func (s *Sources) find(path string) sourceFile {
	const largest = 32 << 20
	if !slices.Contains(sourceSuffixes, strings.ToLower(filepath.Ext(path))) {
		return sourceFile{}
	}
	candidates := []string{path}
	for ending, more := filepath.Clean(path), true; more; _, ending, more = strings.Cut(ending, "/") {
		for _, folder := range s.Search {
			candidates = append(candidates, filepath.Join(folder, ending))
		}
	}
	for _, candidate := range candidates {
		info, err := os.Stat(candidate)
		if err != nil || !info.Mode().IsRegular() || info.Size() > largest {
			continue
		}
		if text, err := os.ReadFile(candidate); err == nil {
			return sourceFile{slices.Collect(strings.Lines(strings.TrimPrefix(string(text), "\ufeff"))), info.ModTime()}
		}
	}
	return sourceFile{}
}
