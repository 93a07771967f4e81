package run

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"commlens/profiler/format"
)

// Selection is a set of ranks. The empty selection holds every rank.
type Selection []format.Range

// ParseSelection reads a list such as "0,4-7,16-1023:16", where the number
// after a colon is a stride.
func ParseSelection(text string) (Selection, error) {
	invalid := fmt.Errorf("%q is not a list of ranks such as 0,4-7 or 0-1023:16", text)
	var selection Selection
	for part := range strings.SplitSeq(text, ",") {
		if strings.TrimSpace(part) == "" {
			continue
		}
		span, stride, strided := strings.Cut(part, ":")
		first, last, ranged := strings.Cut(span, "-")
		if !strided {
			stride = "1"
		}
		if !ranged {
			last = first
		}
		var numbers [3]int
		for i, digits := range []string{first, last, stride} {
			number, err := strconv.ParseUint(strings.TrimSpace(digits), 10, 31)
			if err != nil {
				return nil, invalid
			}
			numbers[i] = int(number)
		}
		from, to, step := numbers[0], numbers[1], numbers[2]
		if to < from || step == 0 {
			return nil, invalid
		}
		selection = append(selection, format.Range{First: from, Stride: step, Count: (to-from)/step + 1})
	}
	if len(selection) == 0 {
		return nil, invalid
	}
	return selection, nil
}

// Has reports whether rank is selected.
func (s Selection) Has(rank int) bool {
	return len(s) == 0 || slices.ContainsFunc(s, func(r format.Range) bool {
		offset := rank - r.First
		return offset >= 0 && offset%r.Stride == 0 && offset/r.Stride < r.Count
	})
}

// FormatRanges writes ranges in the notation of ParseSelection. A member of
// another world is "outside".
func FormatRanges(ranges []format.Range) string {
	parts := make([]string, 0, len(ranges))
	for _, r := range ranges {
		last := r.First + (r.Count-1)*r.Stride
		switch {
		case r.Count == 0:
		case r.First < 0 && last < 0:
			parts = append(parts, fmt.Sprintf("%d outside", r.Count))
		case r.Count == 1:
			parts = append(parts, strconv.Itoa(r.First))
		case r.Stride == 1:
			parts = append(parts, fmt.Sprintf("%d-%d", r.First, last))
		case r.Count == 2:
			parts = append(parts, fmt.Sprintf("%d,%d", r.First, last))
		default:
			parts = append(parts, fmt.Sprintf("%d-%d:%d", r.First, last, r.Stride))
		}
	}
	return strings.Join(parts, ",")
}

// FormatRanks writes ascending ranks as a list short enough for a sentence.
func FormatRanks(ranks []int) string {
	const maxRanges, minStrided = 6, 5
	var ranges []format.Range
	for len(ranks) > 0 && len(ranges) < maxRanges {
		r := format.Range{First: ranks[0], Stride: 1, Count: 1}
		if len(ranks) > 1 {
			r.Stride = ranks[1] - ranks[0]
		}
		for r.Count < len(ranks) && ranks[r.Count] == r.First+r.Count*r.Stride {
			r.Count++
		}
		if r.Stride != 1 && r.Count < minStrided {
			r.Count = 1
		}
		ranges, ranks = append(ranges, r), ranks[r.Count:]
	}
	if len(ranks) > 0 {
		return fmt.Sprintf("%s and %d more", FormatRanges(ranges), len(ranks))
	}
	return FormatRanges(ranges)
}

// NameRanks returns "rank 3" or "ranks 0-2,5".
func NameRanks(ranks []int) string {
	if len(ranks) == 1 {
		return "rank " + FormatRanks(ranks)
	}
	return "ranks " + FormatRanks(ranks)
}
