package textfile

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// Numbers reads the numbers of one file. In 1,234 or 1.234 the mark may group
// thousands or begin decimals, and the file's other numbers have to settle which.
type Numbers struct {
	// Mark is the decimal mark, '.' or ',', or 0 while it is unknown. A caller that
	// knows may set it.
	Mark     byte
	markLine int // that showed it
}

// ErrAmbiguous is Parse's error for a number that needs Mark to be known.
var ErrAmbiguous = errors.New("could have a decimal mark or a thousands separator")

var (
	spacing = strings.NewReplacer(" ", "_", "\u00a0", "_", "\u202f", "_", "\u2009", "_", "'", "_", "’", "_", "−", "-")
	grouped = regexp.MustCompile(`^[+-]?[1-9]\d{0,2}([_.,]\d{2,3})*[_.,]\d{3}$`)
)

// Parse returns a finite number. A small one is known to be below a thousand.
func (n *Numbers) Parse(cell string, line int, small bool) (float64, error) {
	text := cell
	if strings.ContainsFunc(text, func(r rune) bool { return r < '+' || r > 'e' }) {
		text = spacing.Replace(strings.TrimPrefix(text, "'"))
	}
	mark, last := byte(0), strings.LastIndexAny(text, ".,")
	if last >= 0 {
		mark = text[last]
		whole := strings.TrimLeft(text[:last], "+-")
		other := '.' + ',' - mark
		switch {
		case strings.IndexByte(whole, mark) >= 0:
			mark = other
		case small || len(text)-last != 4 || len(whole) > 3 || whole == "" ||
			whole[0] == '0' || strings.ContainsAny(text[last:], "eE"):
		case n.Mark == 0:
			if _, err := strconv.ParseUint(whole+text[last+1:], 10, 64); err == nil {
				return 0, ErrAmbiguous
			}
		default:
			mark = n.Mark
		}
	}
	whole, rest := text, ""
	if last >= 0 && text[last] == mark {
		whole, rest = text[:last], text[last+1:]
	}
	if groups := strings.ContainsAny(whole, "_.,"); groups || mark == ',' {
		if groups && !grouped.MatchString(whole) {
			return 0, errors.New("is not a number")
		}
		text = strings.Join(strings.FieldsFunc(whole, func(r rune) bool { return strings.ContainsRune("_.,", r) }),
			"") + "." + rest
	}
	value, err := strconv.ParseFloat(text, 64)
	switch {
	case err != nil || math.IsInf(value, 0) || math.IsNaN(value):
		return 0, errors.New("is not a number")
	case mark == 0 || mark == n.Mark:
	case n.Mark == 0:
		n.Mark, n.markLine = mark, line
	case n.markLine > 0:
		return 0, fmt.Errorf("has %q as its decimal mark, but line %d has %q", mark, n.markLine, n.Mark)
	default:
		return 0, fmt.Errorf("has %q as its decimal mark, expected %q", mark, n.Mark)
	}
	return value, nil
}
