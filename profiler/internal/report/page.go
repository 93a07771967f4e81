// Package report renders the results of the analyses as text and as JSON.
package report

import (
	"fmt"
	"io"
	"math"
	"os"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/sys/unix"
)

// Style says what the reader's device can show.
type Style struct {
	Unicode bool // block characters for bars
	Bold    bool
	Width   int // of wrapped text
}

// StyleFor returns the style for a file that may be a terminal.
func StyleFor(w io.Writer) Style {
	const plainWidth, widest, narrowest = 100, 110, 60
	style := Style{Width: plainWidth}
	for _, name := range []string{"LC_ALL", "LC_CTYPE", "LANG"} {
		if locale := strings.ToLower(os.Getenv(name)); locale != "" {
			style.Unicode = strings.Contains(locale, "utf-8") || strings.Contains(locale, "utf8")
			break
		}
	}
	if file, ok := w.(*os.File); ok {
		if size, err := unix.IoctlGetWinsize(int(file.Fd()), unix.TIOCGWINSZ); err == nil {
			style.Bold = os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
			if size.Col >= narrowest {
				style.Width = min(int(size.Col), widest)
			}
		}
	}
	return style
}

// Plain returns text with every character that a terminal would obey, or not
// show, written as an escape. Names come from users' programs.
func Plain(text string) string {
	var plain strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			plain.WriteRune(r)
		} else {
			plain.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return plain.String()
}

// page builds a text report. All text passes through Plain on its way in.
type page struct {
	Style
	text strings.Builder
}

func (p *page) line(layout string, arguments ...any) {
	p.text.WriteString(Plain(fmt.Sprintf(layout, arguments...)) + "\n")
}

func (p *page) heading(text string) {
	if text = Plain(text); p.Bold {
		text = "\x1b[1m" + text + "\x1b[0m"
	}
	p.text.WriteString(text + "\n")
}

func (p *page) gap() { p.text.WriteByte('\n') }

// unbreakable matches a word, or a number with its unit.
var unbreakable = regexp.MustCompile(`\S*\d (?:[mµun]?s|min|h|(?:[KMGTP]i)?B)\b\S*|\S+`)

// paragraph wraps text, with lead before its first line.
func (p *page) paragraph(lead, text string) {
	line, words := lead, 0
	for _, word := range unbreakable.FindAllString(strings.Join(strings.Fields(Plain(text)), " "), -1) {
		if words > 0 && width(line)+1+width(word) > p.Width {
			p.line("%s", line)
			line, words = strings.Repeat(" ", width(lead)), 0
		}
		if words++; words > 1 {
			line += " "
		}
		line += word
	}
	p.line("%s", line)
}

// bar draws a share of 1 in at most cells characters.
func (p *page) bar(share float64, cells int) string {
	length := min(max(share, 0), 1) * float64(cells)
	if !p.Unicode {
		return strings.Repeat("#", int(math.Round(length)))
	}
	eighths := int(math.Round(8 * length))
	return strings.Repeat("█", eighths/8) + []string{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"}[eighths%8]
}

func width(text string) int { return utf8.RuneCountInString(text) }

// shorten cuts the middle out of a text that is longer than most.
func shorten(text string, most int) string {
	runes := []rune(text)
	if len(runes) <= most {
		return text
	}
	head := (most - 3) / 2
	return string(runes[:head]) + "..." + string(runes[len(runes)-(most-3-head):])
}

// table lays out rows under a heading row whose first cell is the title.
type table struct {
	rows  [][]string
	right []bool
	notes map[int][]string // lines that follow a row
}

// newTable takes the headings. One that begins with > is set flush right.
func newTable(headings ...string) *table {
	t := &table{rows: [][]string{nil}, notes: map[int][]string{}}
	for _, heading := range headings {
		text, right := strings.CutPrefix(heading, ">")
		t.rows[0], t.right = append(t.rows[0], text), append(t.right, right)
	}
	return t
}

func (t *table) add(cells ...string) {
	for i := range cells {
		cells[i] = Plain(cells[i])
	}
	cells[0] = "  " + cells[0]
	t.rows = append(t.rows, cells)
}

func (t *table) note(text string) {
	t.notes[len(t.rows)-1] = append(t.notes[len(t.rows)-1], text)
}

// lines returns the heading and the rows. A column that is empty is left out.
func (t *table) lines() []string {
	widths := make([]int, len(t.right))
	for _, row := range t.rows[1:] {
		for i, cell := range row {
			if cell != "" {
				widths[i] = max(widths[i], width(cell), width(t.rows[0][i]))
			}
		}
	}
	var lines []string
	for at, row := range t.rows {
		var line strings.Builder
		for i, cell := range row {
			if widths[i] == 0 {
				continue
			}
			if padding := strings.Repeat(" ", widths[i]-width(cell)); t.right[i] {
				line.WriteString(padding + cell + "  ")
			} else {
				line.WriteString(cell + padding + "  ")
			}
		}
		lines = append(append(lines, strings.TrimRight(line.String(), " ")), t.notes[at]...)
	}
	return lines
}

// tables prints those that have rows: two side by side, if they fit.
func (p *page) tables(tables ...*table) {
	const gutter = 5
	var blocks [][]string
	var widths []int
	for _, t := range tables {
		if len(t.rows) > 1 {
			lines, widest := t.lines(), 0
			for _, line := range lines {
				widest = max(widest, width(line))
			}
			blocks, widths = append(blocks, lines), append(widths, widest)
		}
	}
	if len(blocks) == 2 && widths[0]+gutter+widths[1] <= p.Width {
		joined := append(blocks[0], make([]string, max(len(blocks[1])-len(blocks[0]), 0))...)
		for i, line := range blocks[1] {
			joined[i] += strings.Repeat(" ", widths[0]+gutter-width(joined[i])) + line
		}
		blocks = [][]string{joined}
	}
	for _, lines := range blocks {
		p.gap()
		p.heading(lines[0])
		for _, line := range lines[1:] {
			p.line("%s", line)
		}
	}
}

// title names a table that shows the first shown of total rows.
func title(name string, shown, total int) string {
	if shown >= total {
		return name
	}
	return fmt.Sprintf("%s (%d of %d)", name, shown, total)
}
