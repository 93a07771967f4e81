package topology

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// MaxName is the most bytes in a node's name.
const MaxName = 255

// ExpandHosts returns the names in a Slurm host list such as "n[1-3,8],r[0-1]b[08-11]",
// in its order and with its repeats. White space and semicolons part names too.
func ExpandHosts(list string) ([]string, error) {
	var hosts []string
	start, open := 0, false
	for at, c := range list + "," {
		switch {
		case c == '[' && open, c == ']' && !open, at == len(list) && open:
			return nil, fmt.Errorf("the brackets of %s do not match", excerpt(list[start:]))
		case c == '[' || c == ']':
			open = !open
		case !open && isSeparator(c):
			if pattern := strings.TrimLeftFunc(list[start:at], isSeparator); pattern != "" {
				names, err := expandPattern(pattern, MaxNodes-len(hosts))
				if err != nil {
					return nil, fmt.Errorf("the host list %s %w", excerpt(pattern), err)
				}
				hosts = append(hosts, names...)
			}
			start = at
		}
	}
	return hosts, nil
}

func isSeparator(c rune) bool { return c == ',' || c == ';' || unicode.IsSpace(c) }

var (
	errManyHosts = fmt.Errorf("passes the limit of %d names", MaxNodes)
	errLongName  = fmt.Errorf("has a name of more than %d bytes", MaxName)
)

// expandPattern expands one name whose brackets match. The last runs fastest.
func expandPattern(pattern string, limit int) ([]string, error) {
	var parts [][]string // the choices for each piece of a name
	count, length := 1, 0
	for pattern != "" {
		text, rest, bracket := strings.Cut(pattern, "[")
		parts, pattern, length = append(parts, []string{text}), "", length+len(text)
		if bracket {
			var ranges string
			ranges, pattern, _ = strings.Cut(rest, "]")
			numbers, longest, err := expandRanges(ranges, limit/count)
			if err != nil {
				return nil, err
			}
			parts, count, length = append(parts, numbers), count*len(numbers), length+longest
		}
		if length > MaxName {
			return nil, errLongName
		}
	}
	if count > limit {
		return nil, errManyHosts
	}
	names := make([]string, count)
	var name []byte
	for i := range names {
		name = name[:0]
		stride := count
		for _, choices := range parts {
			stride /= len(choices)
			name = append(name, choices[i/stride%len(choices)]...)
		}
		names[i] = string(name)
	}
	return names, nil
}

// expandRanges expands "1-3,08", where a range's first number gives the width.
func expandRanges(ranges string, limit int) (numbers []string, longest int, err error) {
	const maxDigits = 18
	for span := range strings.SplitSeq(strings.ReplaceAll(ranges, ";", ","), ",") {
		from, to, ranged := strings.Cut(span, "-")
		from, to = strings.TrimSpace(from), strings.TrimSpace(to)
		if !ranged {
			to = from
		}
		first, firstErr := strconv.ParseUint(from, 10, 63)
		last, lastErr := strconv.ParseUint(to, 10, 63)
		longest = max(longest, len(from), len(to))
		switch {
		case firstErr != nil || lastErr != nil || longest > maxDigits:
			return nil, 0, fmt.Errorf("has %s where a number or a range such as 01-16 belongs", excerpt(span))
		case last < first:
			return nil, 0, fmt.Errorf("has the range %s, which runs backwards", excerpt(span))
		case last-first >= uint64(limit-len(numbers)):
			return nil, 0, errManyHosts
		}
		for number := first; number <= last; number++ {
			numbers = append(numbers, fmt.Sprintf("%0*d", len(from), number))
		}
	}
	return numbers, longest, nil
}

// excerpt quotes the start of a text, for a message.
func excerpt(text string) string {
	const maxLength = 60
	text = strings.TrimSpace(text)
	if len(text) > maxLength {
		text = strings.ToValidUTF8(text[:maxLength], "") + "..."
	}
	return strconv.Quote(text)
}
