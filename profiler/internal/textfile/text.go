// Package textfile reads the text files that users supply: it decodes their bytes,
// and parses delimited tables and numbers as spreadsheets save them. For CSV output,
// it escapes cells that a spreadsheet would run as formulas.
package textfile

import (
	"strings"
	"unicode"
)

// Text puts an apostrophe before a name that a spreadsheet would take for a
// formula. A name's own apostrophe gets one too, so that dropping the first
// always gives the name back.
func Text(name string) string {
	name = strings.ToValidUTF8(name, "\uFFFD")
	trimmed := strings.TrimLeftFunc(name, unicode.IsSpace)
	if trimmed != "" && strings.ContainsAny(trimmed[:1], "=+-@") || name != "" && strings.ContainsAny(name[:1], "'\t\r") {
		return "'" + name
	}
	return name
}
