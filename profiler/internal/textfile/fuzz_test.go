package textfile

import (
	"bytes"
	"math"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"
)

// A number that is accepted reads the same when it is written again, with either mark.
func FuzzNumbers(f *testing.F) {
	for _, cell := range []string{"1.234,5", "1,234", "'1 000", "−2e-3", "12,34,567.8"} {
		f.Add(cell)
	}
	f.Fuzz(func(t *testing.T, cell string) {
		for _, mark := range []byte{0, '.', ','} {
			numbers := Numbers{Mark: mark}
			value, err := numbers.Parse(cell, 1, false)
			if err != nil {
				continue
			}
			written := strconv.FormatFloat(value, 'f', -1, 64)
			if numbers.Mark == 0 {
				numbers.Mark = '.'
			}
			again, err := numbers.Parse(strings.Replace(written, ".", string(numbers.Mark), 1), 2, false)
			if err != nil || again != value || math.IsInf(value, 0) {
				t.Errorf("with the mark %q it is %v, and then %v: %v", mark, value, again, err)
			}
		}
	})
}

func FuzzTable(f *testing.F) {
	f.Add([]byte("\ufefftitle\r\n;\r\na;b\r\n# a comment\r\n1;\"2\"\r\n#N/A;4\r\n"))
	f.Add([]byte("\xff\xfea\x00,\x00b\x00\r\x001\x00,\x002\x00"))
	f.Fuzz(func(t *testing.T, content []byte) {
		text, err := ReadText(bytes.NewReader(content), 1<<20)
		if err != nil {
			return
		} else if bytes.Contains(text, []byte("\r")) || !utf8.Valid(text) {
			t.Errorf("the text is %q", text)
		}
		table, err := Open(bytes.NewReader(text), func(header []string) int { return len(header) - 1 })
		for last := 0; err == nil; {
			var cells []string
			var line int
			cells, line, err = table.Next()
			if err == nil && (len(cells) != len(table.Header) || line <= max(last, table.HeaderLine)) {
				t.Errorf("line %d, after %d, is %q under %q", line, last, cells, table.Header)
			}
			last = line
		}
	})
}
