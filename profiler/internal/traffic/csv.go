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
	at    [3]int
	unit  float64
	found int
	twin  string // a second title for one column
}

func layoutOf(header []string) layout {
	l, best := layout{unit: 1}, [3]int{math.MaxInt, math.MaxInt, math.MaxInt}
	for at, title := range header {
		unit, name := 0.0, ""
		for _, word := range strings.FieldsFunc(strings.ToLower(title), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
			if word == "bytes" || word == "byte" || word == "b" {
				unit = 1
			} else if unitBytes[word] > 0 {
				unit = unitBytes[word]
			} else if !slices.Contains([]string{"rank", "pe", "id", "total", "sent", "in"}, word) {
				name += strings.TrimSuffix(word, "rank")
			}
		}
		for column, known := range spellings {
			switch place := slices.Index(known, name); {
			case place < 0 || name == "" && unit == 0 || place > best[column]:
			case place == best[column]:
				l.twin = title
			default:
				if best[column] == math.MaxInt {
					l.found++
				}
				if l.at[column], best[column] = at, place; column == bytesColumn {
					l.unit = max(unit, 1)
				}
			}
		}
	}
	return l
}

var (
	bareRow = regexp.MustCompile(`^"?\d[\d.eE+]*"?\s*([,;|\t])\s*"?\d[\d.eE+]*"?\s*[,;|\t]\s*"?[-+.\d]`)
	blanks  = regexp.MustCompile(`[ \t]+`)
	margins = regexp.MustCompile(`(?m)^[ \t]+|[ \t]*(#.*)?$`)
)

// openCSV finds the table, also in a file that has no header, or blanks between
// its cells.
func openCSV(text []byte) (*textfile.Table, error) {
	open := func(text []byte) (*textfile.Table, error) {
		table, err := textfile.Open(bytes.NewReader(text), func(header []string) int { return layoutOf(header).found / len(spellings) })
		line, _ := firstLine(text, "#")
		if row := bareRow.FindStringSubmatch(line); errors.Is(err, textfile.ErrNoHeader) && row != nil {
			header := strings.Join([]string{"from", "to", "bytes\n"}, row[1])
			if table, err = textfile.Open(io.MultiReader(strings.NewReader(header), bytes.NewReader(text)), func(header []string) int { return layoutOf(header).found / len(spellings) }); err == nil {
				table.HeaderLine = 0
			}
		}
		return table, err
	}
	table, err := open(text)
	if errors.Is(err, textfile.ErrNoHeader) {
		table, err = open(blanks.ReplaceAll(margins.ReplaceAll(text, nil), []byte("\t")))
	}
	if line, number := firstLine(text, "#"); errors.Is(err, textfile.ErrNoHeader) && line == "" {
		return nil, errors.New("it is empty, expected CSV with the columns from,to,bytes, or Matrix Market")
	} else if errors.Is(err, textfile.ErrNoHeader) {
		return nil, fmt.Errorf("line %d is %.60q, expected the columns from,to,bytes in the first %d lines, or a %%%%MatrixMarket banner", number, line, textfile.HeaderLines)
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
	doubt, err := m.readRows(text, numbers)
	if err == nil && doubt != nil && numbers.Mark != 0 { // a later number has shown the mark
		*m = File{}
		doubt, err = m.readRows(text, numbers)
	}
	if err == nil && m.Ranks == 0 {
		return errors.New("it has no rows under its header")
	} else if err != nil {
		return err
	}
	return doubt
}

// readRows returns as doubt the first number that depends on the decimal mark.
func (m *File) readRows(text []byte, numbers *textfile.Numbers) (doubt, err error) {
	table, err := openCSV(text)
	if err != nil {
		return nil, err
	}
	l := layoutOf(table.Header)
	if l.twin != "" {
		return nil, fmt.Errorf("the column %.40q means the same as another on line %d; rename one", l.twin, table.HeaderLine)
	}
	for {
		cells, line, err := table.Next()
		if errors.Is(err, io.EOF) {
			return doubt, nil
		} else if err != nil && table.HeaderLine == 0 {
			return nil, errors.New(strings.Replace(err.Error(), "the header on line 0 has 3", "without a header the columns are from,to,bytes", 1))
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
				return nil, fmt.Errorf("line %d: %s is %.40q, expected a rank from 0 to %d", line, spellings[i][0], cell, MaxRanks-1)
			}
		}
		amount, err := numbers.Parse(size, line, false)
		switch {
		case errors.Is(err, textfile.ErrAmbiguous):
			if doubt == nil {
				doubt = fmt.Errorf("line %d: %q %w; say which with --decimal point or --decimal comma", line, size, err)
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
		if cell = zeroTail.ReplaceAllString(strings.TrimPrefix(cell, "'"), ""); groupedRank.MatchString(cell) {
			cell = strings.Join(strings.FieldsFunc(cell, func(r rune) bool { return !unicode.IsDigit(r) }), "")
		}
		var value float64 // NumPy writes 3 as 3.000000000000000000e+00
		if value, err = strconv.ParseFloat(cell, 64); value != math.Trunc(value) || math.Abs(value) > MaxRanks {
			return 0, false
		}
		rank = int(value)
	}
	return rank, err == nil && rank >= 0 && rank < MaxRanks
}
