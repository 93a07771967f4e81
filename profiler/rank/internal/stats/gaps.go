package stats

import (
	"slices"

	"commlens/profiler/format"
)

// Gaps counts, by kind, what a profile lacks or could not make sense of.
type Gaps []format.Gap

// Add counts one more of a kind. The first gives the message.
func (g *Gaps) Add(gap format.Gap) {
	i := slices.IndexFunc(*g, func(known format.Gap) bool { return known.Kind == gap.Kind })
	if i < 0 {
		i, *g = len(*g), append(*g, gap)
	}
	(*g)[i].Count++
}
