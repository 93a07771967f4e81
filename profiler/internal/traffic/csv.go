package traffic

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"commlens/profiler/internal/textfile"
)

// The columns that are read.
const (
	fromColumn = iota
	toColumn
	bytesColumn
)

// spellings holds the titles of each column, the likeliest first.
var spellings = [...][]string{
	fromColumn:  {"from", "source", "src", "sender"},
	toColumn:    {"to", "destination", "dest", "dst", "target", "receiver"},
	bytesColumn: {"bytes", "", "volume", "size", "weight", "traffic"},
}

var unitBytes = map[string]float64{
	"kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40,
}

// layout says where the columns are.
type layout struct {
	at        [3]int
	unit      float64
	found     int
	duplicate string // a second title for one column
}

func layoutOf(header []string) layout {
	l, best := layout{unit: 1}, [3]int{math.MaxInt, math.MaxInt, math.MaxInt}
	for at, title := range header {
		name, unit := parseTitle(title)
		for column, known := range spellings {
			switch place := slices.Index(known, name); {
			case place < 0 || name == "" && unit == 0 || place > best[column]:
			case place == best[column]:
				l.duplicate = title
			default:
				if best[column] == math.MaxInt {
					l.found++
				}
				l.at[column], best[column] = at, place
				if column == bytesColumn {
					l.unit = max(unit, 1)
				}
			}
		}
	}
	return l
}

// parseTitle splits a column's title, such as "Sent (MiB)", into its telling words
// and the bytes in its unit; 0 if it names none.
func parseTitle(title string) (name string, unit float64) {
	isSeparator := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	for _, word := range strings.FieldsFunc(strings.ToLower(title), isSeparator) {
		switch {
		case word == "bytes" || word == "byte" || word == "b":
			unit = 1
		case unitBytes[word] > 0:
			unit = unitBytes[word]
		case !slices.Contains([]string{"rank", "pe", "id", "total", "sent", "in"}, word):
			name += strings.TrimSuffix(word, "rank")
		}
	}
	return name, unit
}

var (
	bareRow = regexp.MustCompile(`^"?\d[\d.eE+]*"?\s*([,;|\t])\s*"?\d[\d.eE+]*"?\s*[,;|\t]\s*"?[-+.\d]`)
	blanks  = regexp.MustCompile(`[ \t]+`)
	margins = regexp.MustCompile(`(?m)^[ \t]+|[ \t]*(#.*)?$`)
)

// openCSV finds the table, also in a file that has no header, or blanks between
// its cells.
func openCSV(text []byte) (*textfile.Table, error) {
	table, err := openDelimited(text)
	if errors.Is(err, textfile.ErrNoHeader) {
		table, err = openDelimited(blanks.ReplaceAll(margins.ReplaceAll(text, nil), []byte("\t")))
	}
	if !errors.Is(err, textfile.ErrNoHeader) {
		return table, err
	}
	line, number := firstLine(text, "#")
	if line == "" {
		return nil, errors.New("it is empty, expected CSV with the columns from,to,bytes, or Matrix Market")
	}
	return nil, fmt.Errorf("line %d is %.60q, expected the columns from,to,bytes in the first %d lines, "+
		"or a %%%%MatrixMarket banner", number, line, textfile.HeaderLines)
}

// openDelimited supplies the header from,to,bytes if the text begins with numbers.
func openDelimited(text []byte) (*textfile.Table, error) {
	scoreHeader := func(header []string) int { return layoutOf(header).found / len(spellings) }
	table, err := textfile.Open(bytes.NewReader(text), scoreHeader)
	line, _ := firstLine(text, "#")
	row := bareRow.FindStringSubmatch(line)
	if !errors.Is(err, textfile.ErrNoHeader) || row == nil {
		return table, err
	}
	header := strings.Join([]string{"from", "to", "bytes\n"}, row[1])
	table, err = textfile.Open(io.MultiReader(strings.NewReader(header), bytes.NewReader(text)), scoreHeader)
	if err == nil {
		table.HeaderLine = 0
	}
	return table, err
}

// remark is a comment that is indented, or follows a row.
var remark = regexp.MustCompile(`(?m)[ \t]+#[^"\n]*$`)

func (m *File) readCSV(text []byte, decimal byte) error {
	if bytes.Contains(text, []byte(" #")) || bytes.Contains(text, []byte("\t#")) {
		text = remark.ReplaceAll(text, nil)
	}
	numbers := &textfile.Numbers{Mark: decimal}
	ambiguity, err := m.readRows(text, numbers)
	if err == nil && ambiguity != nil && numbers.Mark != 0 { // a later number has shown the mark
		*m = File{}
		ambiguity, err = m.readRows(text, numbers)
	}
	if err == nil && m.Ranks == 0 {
		return errors.New("it has no rows under its header")
	} else if err != nil {
		return err
	}
	return ambiguity
}

// readRows returns as ambiguity the first number that depends on the decimal mark.
func (m *File) readRows(text []byte, numbers *textfile.Numbers) (ambiguity, err error) {
	table, err := openCSV(text)
	if err != nil {
		return nil, err
	}
	l := layoutOf(table.Header)
	if l.duplicate != "" {
		return nil, fmt.Errorf("the column %.40q means the same as another on line %d; rename one", l.duplicate,
			table.HeaderLine)
	}
	for {
		cells, line, err := table.Next()
		if errors.Is(err, io.EOF) {
			return ambiguity, nil
		} else if err != nil && table.HeaderLine == 0 {
			return nil, errors.New(strings.Replace(err.Error(), "the header on line 0 has 3",
				"without a header the columns are from,to,bytes", 1))
		} else if err != nil {
			return nil, err
		}
		from, to, size := cells[l.at[fromColumn]], cells[l.at[toColumn]], cells[l.at[bytesColumn]]
		if label := strings.ToLower(from + to); label == "total" || label == "sum" {
			continue
		}
		var ranks [2]int
		for i, cell := range [2]string{from, to} {
			var ok bool
			if ranks[i], ok = parseRank(cell); !ok {
				return nil, fmt.Errorf("line %d: %s is %.40q, expected a rank from 0 to %d", line, spellings[i][0],
					cell, MaxRanks-1)
			}
		}
		amount, err := numbers.Parse(size, line, false)
		switch {
		case errors.Is(err, textfile.ErrAmbiguous):
			if ambiguity == nil {
				ambiguity = fmt.Errorf("line %d: %q %w; say which with --decimal point or --decimal comma", line, size, err)
			}
		case err != nil:
			return nil, fmt.Errorf("line %d: bytes %.40q %w", line, size, err)
		case amount < 0:
			return nil, fmt.Errorf("line %d: bytes is %.40q, expected 0 or more", line, size)
		}
		m.add(ranks[0], ranks[1], amount*l.unit)
	}
}

// A rank is whole, so its marks cannot be mistaken: 1,024 is grouped, and 3.0 is 3.
var (
	groupedRank = regexp.MustCompile(`^[1-9]\d{0,2}([.,' ’\x{a0}\x{202f}]\d{3})+$`)
	zeroTail    = regexp.MustCompile(`[.,]0{1,2}$`)
)

func parseRank(cell string) (int, bool) {
	rank, err := strconv.Atoi(cell)
	if err != nil {
		cell = zeroTail.ReplaceAllString(strings.TrimPrefix(cell, "'"), "")
		if groupedRank.MatchString(cell) {
			cell = strings.Join(strings.FieldsFunc(cell, func(r rune) bool { return !unicode.IsDigit(r) }), "")
		}
		var value float64 // NumPy writes 3 as 3.000000000000000000e+00
		value, err = strconv.ParseFloat(cell, 64)
		if value != math.Trunc(value) || math.Abs(value) > MaxRanks {
			return 0, false
		}
		rank = int(value)
	}
	return rank, err == nil && rank >= 0 && rank < MaxRanks
}
