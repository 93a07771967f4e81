package skeleton

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var number = regexp.MustCompile(`-?\b\d+\b`)

// roll writes statements that differ only in their numbers, such as those for each
// neighbour of a stencil, as a loop over a table.
func roll(lines []string) []string {
	const longestBody, minRounds = 4, 4
	shapes, known := make([]string, len(lines)), map[string]string{}
	for i, line := range lines {
		// A statement with a fraction or a loop in it is left alone.
		shapes[i] = fmt.Sprint(i)
		if strings.Contains(line, "neighbour(") && !strings.Contains(line, ".") && !strings.Contains(line, "for (") {
			if known[line] == "" {
				known[line] = number.ReplaceAllString(line, "#")
			}
			shapes[i] = known[line]
		}
	}
	var rolled []string
	for start := 0; start < len(lines); {
		period, rounds := 1, 1
		for p := 1; p <= longestBody && rounds < minRounds; p++ {
			period, rounds = p, 1
			for end := start + 2*p; end <= len(lines) && slices.Equal(shapes[start:start+p], shapes[end-p:end]); end += p {
				rounds++
			}
		}
		if rounds < minRounds {
			rolled, start = append(rolled, lines[start]), start+1
			continue
		}
		rolled, start = append(rolled, tabulate(lines[start:start+period*rounds], period)), start+period*rounds
	}
	return rolled
}

// tabulate returns the loop for some rounds of statements.
func tabulate(lines []string, period int) string {
	var columns [][]string // of each number in a round
	for round := range slices.Chunk(lines, period) {
		for i, value := range number.FindAllString(strings.Join(round, "\n"), -1) {
			if i == len(columns) {
				columns = append(columns, nil)
			}
			columns[i] = append(columns[i], value)
		}
	}
	var varying numbering[string]
	rows, next := make([][]string, len(lines)/period), 0
	body := number.ReplaceAllStringFunc(strings.Join(lines[:period], "\n"), func(value string) string {
		column := columns[next]
		next++
		if len(slices.Compact(slices.Clone(column))) == 1 {
			return value
		}
		at := varying.of(strings.Join(column, " "))
		for round := range rows {
			if int(at) == len(rows[round]) {
				rows[round] = append(rows[round], column[round])
			}
		}
		return fmt.Sprintf("way[w][%d]", at)
	})
	loop := braced(fmt.Sprintf("for (int w = 0; w < %d; w++)", len(rows)), []string{body})
	if len(varying.keys) == 0 {
		return loop
	}
	texts := make([]string, len(rows))
	for round, row := range rows {
		texts[round] = "{" + strings.Join(row, ",") + "}"
	}
	table := wrap(fmt.Sprintf("static const long way[][%d] = {%s};", len(varying.keys), strings.Join(texts, ", ")))
	return "{\n" + indent([]string{table, loop}) + "}"
}
