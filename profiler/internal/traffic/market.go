package traffic

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

func isMarket(text []byte) bool {
	line, _ := firstLine(text, "#")
	return strings.HasPrefix(strings.ToLower(strings.TrimLeft(line, `% "`)), "matrixmarket")
}

// market is the state of reading a Matrix Market file, whose entry (i, j) is what
// rank i-1 sends to rank j-1.
type market struct {
	*File
	dense, pattern, symmetric bool
	promised, entries         int
	row, column               int // of a dense matrix's next entry
}

func (m *File) readMarket(text []byte) error {
	r, number := &market{File: m}, 0
	banner, bannerLine := firstLine(text, "#")
	if err := r.readBanner(banner); err != nil {
		return fmt.Errorf("line %d: %w", bannerLine, err)
	}
	for line := range bytes.Lines(text) {
		number++
		if comment := bytes.IndexAny(line, "%#"); comment >= 0 {
			line = line[:comment]
		}
		var err error
		switch words := marketWords(string(line)); {
		case len(words) == 0:
		case m.Ranks == 0:
			err = r.readSize(words)
		default:
			err = r.readEntry(words)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
	}
	if m.Ranks == 0 {
		return errors.New("it ends before the line that gives its size")
	} else if r.entries < r.promised {
		return fmt.Errorf("it ends after %d of its %d entries", r.entries, r.promised)
	}
	return nil
}

// marketWords splits a line. Commas part words only where blanks do not, so that
// a decimal comma is refused and not misread.
func marketWords(line string) []string {
	words := strings.FieldsFunc(line, func(r rune) bool { return unicode.IsSpace(r) || r == ';' || r == '"' })
	if len(words) == 1 || strings.Contains(line, ", ") {
		return strings.Fields(strings.ReplaceAll(strings.Join(words, " "), ",", " "))
	}
	return words
}

func (r *market) readBanner(line string) error {
	words := strings.FieldsFunc(strings.ToLower(line), func(c rune) bool { return !unicode.IsLetter(c) && c != '-' })
	if len(words) < 5 || words[1] != "matrix" {
		return fmt.Errorf("%.80q is no banner such as %%%%MatrixMarket matrix coordinate integer general", line)
	}
	for i, known := range [][]string{{"coordinate", "array"}, {"integer", "real", "double", "pattern"}, {"general", "symmetric"}} {
		if !slices.Contains(known, words[2+i]) {
			return fmt.Errorf("the matrix is %.40q, expected one of %s", words[2+i], strings.Join(known, ", "))
		}
	}
	r.dense, r.pattern, r.symmetric = words[2] == "array", words[3] == "pattern", words[4] == "symmetric"
	if r.dense && r.pattern {
		return errors.New("an array cannot be a pattern")
	}
	return nil
}

func (r *market) readSize(words []string) error {
	want, layout := 3, "ROWS COLUMNS ENTRIES"
	if r.dense {
		want, layout = 2, "ROWS COLUMNS"
	}
	var size [3]int
	for i, word := range words {
		n, err := strconv.ParseUint(word, 10, 62)
		if err != nil || len(words) != want {
			return fmt.Errorf("the size is %.80q, expected %s", strings.Join(words, " "), layout)
		}
		size[i] = int(n)
	}
	switch n := size[0]; {
	case n != size[1]:
		return fmt.Errorf("the matrix is %d by %d, expected a row and a column for each rank", n, size[1])
	case n == 0 || n > MaxRanks:
		return fmt.Errorf("the matrix has %d rows, expected 1 to %d", n, MaxRanks)
	case r.dense && r.symmetric:
		size[2] = n * (n + 1) / 2
	case r.dense:
		size[2] = n * n
	}
	r.Ranks, r.promised = size[0], size[2]
	return nil
}

func (r *market) readEntry(words []string) error {
	r.entries++
	if r.entries > r.promised {
		return fmt.Errorf("this is entry %d, and the size says %d", r.entries, r.promised)
	}
	want, layout := 3, "ROW COLUMN BYTES"
	if r.dense {
		want, layout = 1, "BYTES"
	} else if r.pattern {
		want, layout = 2, "ROW COLUMN"
	}
	if len(words) != want {
		return fmt.Errorf("the entry is %.80q, expected %s", strings.Join(words, " "), layout)
	}
	at, amount := [2]int{r.row, r.column}, 1.0
	if r.dense {
		r.advance()
	}
	for i, word := range words[:want/2*2] {
		index, err := strconv.Atoi(word)
		if err != nil || index < 1 || index > r.Ranks {
			return fmt.Errorf("the index is %.40q, expected 1 to %d: Matrix Market counts from 1", word, r.Ranks)
		}
		at[i] = index - 1
	}
	if !r.pattern {
		var err error
		// Fortran writes its exponents with a D.
		amount, err = strconv.ParseFloat(strings.Replace(strings.ToLower(words[want-1]), "d", "e", 1), 64)
		if err != nil || !(amount >= 0) || math.IsInf(amount, 0) {
			return fmt.Errorf("the bytes are %.40q, expected a number from 0 up", words[want-1])
		}
	}
	r.add(at[0], at[1], amount)
	if r.symmetric && at[0] != at[1] {
		r.add(at[1], at[0], amount)
	}
	return nil
}

// advance goes down each column in turn: from the diagonal, if the matrix is symmetric.
func (r *market) advance() {
	r.row++
	if r.row == r.Ranks {
		r.row, r.column = 0, r.column+1
		if r.symmetric {
			r.row = r.column
		}
	}
}
