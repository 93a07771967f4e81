package textfile

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/transform"
)

// Table is a CSV file whose header has been found.
type Table struct {
	Header     []string
	HeaderLine int
	Separator  rune
	reader     *csv.Reader
}

// HeaderLines is how many lines are searched for the header.
const HeaderLines = 200

// ErrNoHeader is Open's error for a file in which no line names a wanted column.
var ErrNoHeader = errors.New("no header")

// failedFormula is what a spreadsheet saves in place of a value. It begins no comment.
var failedFormula = regexp.MustCompile(`(?m)^#(N/A|NAME\?|DIV/0!|[A-Z]{3,6}!)`)

// Open finds the header and the separator: those of the first lines that give
// the highest positive score. What precedes the header is a title.
func Open(in io.Reader, score func(header []string) int) (*Table, error) {
	text, err := io.ReadAll(transform.NewReader(in, decoder()))
	if err != nil {
		return nil, err
	}
	if !bytes.Contains(text, []byte("\n")) {
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	if bytes.Contains(text, []byte("\n#")) {
		text = failedFormula.ReplaceAll(text, []byte(`"$0"`))
	}
	t, best, number, offset := new(Table), 0, 0, 0
	for line := range bytes.Lines(text) {
		number, offset = number+1, offset+len(line)
		if number > HeaderLines {
			break
		}
		for _, separator := range ";,\t|" {
			header, err := newReader(bytes.TrimPrefix(line, []byte("#")), separator).Read()
			if err != nil {
				continue
			}
			points := score(trim(header))
			if points > best || points == best && number == t.HeaderLine && len(header) > len(t.Header) {
				best = points
				*t = Table{header, number, separator, newReader(text[offset:], separator)}
			}
		}
	}
	if best == 0 {
		return nil, ErrNoHeader
	}
	t.reader.Comment = '#'
	return t, nil
}

func newReader(text []byte, separator rune) *csv.Reader {
	r := csv.NewReader(bytes.NewReader(text))
	r.Comma = separator
	r.FieldsPerRecord = -1
	r.TrimLeadingSpace = separator != '\t'
	r.ReuseRecord = true
	return r
}

func trim(cells []string) []string {
	for i := range cells {
		cells[i] = strings.TrimSpace(cells[i])
	}
	return cells
}

// Next returns the next row that is neither blank, a comment nor the header
// again, with a cell for each column. It is valid until the next call. The
// error is io.EOF at the end.
func (t *Table) Next() (cells []string, line int, err error) {
	filled := func(cell string) bool { return cell != "" }
	for {
		cells, err = t.reader.Read()
		if syntax, ok := errors.AsType[*csv.ParseError](err); ok {
			return nil, 0, fmt.Errorf("line %d: %w", t.HeaderLine+syntax.StartLine, syntax.Err)
		} else if err != nil {
			return nil, 0, err
		}
		if !slices.ContainsFunc(trim(cells), filled) || slices.Equal(cells, t.Header) {
			continue
		}
		line, _ = t.reader.FieldPos(0)
		line += t.HeaderLine
		both := min(len(cells), len(t.Header))
		if slices.ContainsFunc(cells[both:], filled) || slices.ContainsFunc(t.Header[both:], filled) {
			hint := ""
			if t.Separator == ',' && len(cells) > len(t.Header) {
				hint = "; numbers with commas need quotes, or semicolons between cells"
			}
			return nil, 0, fmt.Errorf("line %d has %d cells, and the header on line %d has %d%s",
				line, len(cells), t.HeaderLine, len(t.Header), hint)
		}
		return append(cells[:both], make([]string, len(t.Header)-both)...), line, nil
	}
}
