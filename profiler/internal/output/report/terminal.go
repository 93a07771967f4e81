package report

import (
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"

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
	if columns, ok := Terminal(w); ok {
		style.Bold = os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
		if columns >= narrowest {
			style.Width = min(columns, widest)
		}
	}
	return style
}

// Terminal reports whether w is a terminal, and its width.
func Terminal(w io.Writer) (columns int, ok bool) {
	file, ok := w.(*os.File)
	if !ok {
		return 0, false
	}
	size, err := unix.IoctlGetWinsize(int(file.Fd()), unix.TIOCGWINSZ)
	return int(size.Col), err == nil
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
