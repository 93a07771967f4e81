package hosts

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var repeated = regexp.MustCompile(`(?i)^(\d+)\(x(\d+)\)$`)

// ParseCounts reads slots as Slurm gives them: 4, or 4(x3),2.
func ParseCounts(text string) (counts []int, err error) {
	for word := range strings.SplitSeq(strings.Join(strings.Fields(text), ""), ",") {
		times := 1
		if parts := repeated.FindStringSubmatch(word); parts != nil {
			word = parts[1]
			times, err = strconv.Atoi(parts[2])
			if err != nil || times < 1 || times > maxEntries-len(counts) {
				return nil, fmt.Errorf("%.40q repeats a count %.20s times, expected 1 to %d", text, parts[2], maxEntries)
			}
		}
		slots, err := parseSlots(word)
		if err != nil {
			return nil, err
		}
		counts = append(counts, slices.Repeat([]int{slots}, times)...)
	}
	return counts, nil
}
