package page

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"commlens/profiler/symbol"
)

// excerpt is the lines around one line.
type excerpt struct {
	First int      `json:"first"`
	Lines []string `json:"lines"`
	// Changed is set if the file is newer than the run, so its lines may have moved.
	Changed bool `json:"changed"`
}

// excerpts returns those of the lines that come first in their tables, by "file:line".
func excerpts(s *symbol.Sources, places firstRows, limit int, start time.Time) map[string]excerpt {
	const longestLine = 200
	if s == nil {
		return nil
	}
	found, files := map[string]excerpt{}, map[string]symbol.SourceFile{}
	for _, at := range slices.SortedFunc(maps.Keys(places), func(a, b sourceLine) int {
		return cmp.Or(places[a]-places[b], cmp.Compare(a.file, b.file), a.line-b.line)
	}) {
		if len(found) == limit {
			break
		}
		file, ok := files[at.file]
		if !ok {
			file = s.Find(at.file)
			files[at.file] = file
		}
		first, lines := file.Around(at.line)
		if len(lines) == 0 {
			continue
		}
		e := excerpt{First: first, Changed: file.Modified.After(start)}
		for _, line := range lines {
			e.Lines = append(e.Lines, printable(strings.ReplaceAll(strings.TrimRight(line, " \t\r\n"), "\t", "    "),
				longestLine))
		}
		found[fmt.Sprintf("%s:%d", at.file, at.line)] = e
	}
	return found
}

// countLines counts a line once, also where excerpts overlap.
func countLines(excerpts map[string]excerpt) int {
	lines := map[sourceLine]bool{}
	for place, e := range excerpts {
		file := place[:strings.LastIndexByte(place, ':')]
		for i := range e.Lines {
			lines[sourceLine{file, e.First + i}] = true
		}
	}
	return len(lines)
}
