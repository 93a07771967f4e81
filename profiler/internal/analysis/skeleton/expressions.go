package skeleton

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// A list of values has one for each rank. Those that do not matter are anyValue.
const anyValue = math.MinInt64

// rule is a C expression in the rank, and the same in Go.
type rule struct {
	text string
	of   func(rank int) int64
}

func (r rule) fits(values []int64) bool {
	for rank, value := range values {
		if value != anyValue && r.of(rank) != value {
			return false
		}
	}
	return true
}

// fitsEdges is fits for peers of which some are nobody. Only neighbour() knows of that.
func (r *rule) fitsEdges(peers []int64) bool {
	return r != nil && strings.HasPrefix(r.text, "neighbour") && r.fits(peers)
}

func truth(holds bool) int64 {
	if holds {
		return 1
	}
	return 0
}

func mapValues(values []int64, f func(int64) int64) []int64 {
	mapped := slices.Clone(values)
	for rank, value := range values {
		if value != anyValue {
			mapped[rank] = f(value)
		}
	}
	return mapped
}

// distinct returns the values that occur, in order.
func distinct(values []int64) []int64 {
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(values))),
		func(value int64) bool { return value == anyValue })
}

func numbers[N int | int64](values []N) string {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = strconv.FormatInt(int64(value), 10)
	}
	return strings.Join(texts, ", ")
}

// coordinate is the twin of at() in the skeleton.
func (w *writer) coordinate(rank, d int) int {
	if at := w.shape.Coordinates[rank]; at != nil {
		return at[d]
	}
	return absent
}

func (w *writer) cell(at []int) (cell int) {
	for d, size := range w.shape.Dims {
		cell = cell*size + at[d]
	}
	return cell
}

// neighbour is the twin of neighbour() in the skeleton.
func (w *writer) neighbour(offset []int) rule {
	return rule{"neighbour(" + numbers(offset) + ")", func(rank int) int64 {
		at := slices.Clone(w.shape.Coordinates[rank])
		if at == nil {
			return nobody
		}
		for d, size := range w.shape.Dims {
			at[d] += offset[d]
			if w.wraps(d) {
				at[d] = (at[d] + size) % size
			} else if at[d] < 0 || at[d] >= size {
				return nobody
			}
		}
		return w.rankAt[w.cell(at)]
	}}
}

// ruleFor returns a rule that gives the peers, wherever there is one; or nil.
func (w *writer) ruleFor(peers []int64) *rule {
	key := make([]byte, 0, 64)
	for _, peer := range peers {
		key = binary.AppendVarint(key, peer)
	}
	found, known := w.rules[string(key)]
	if !known {
		found = w.findRule(peers)
		w.rules[string(key)] = found
	}
	return found
}

func (w *writer) findRule(peers []int64) *rule {
	peers = mapValues(peers, func(peer int64) int64 {
		if peer == nobody {
			return anyValue
		}
		return peer
	})
	rank := slices.IndexFunc(peers, func(peer int64) bool { return peer != anyValue })
	peer := int(peers[rank])
	ahead := (peer - rank + w.ranks) % w.ranks
	rules := []rule{
		{strconv.Itoa(peer), func(int) int64 { return int64(peer) }},
		{"rank", func(r int) int64 { return int64(r) }},
		{fmt.Sprintf("rank %s %d", map[bool]string{true: "+", false: "-"}[peer > rank], max(peer-rank, rank-peer)),
			func(r int) int64 { return int64(r + peer - rank) }},
		{fmt.Sprintf("(rank + %d) %% RANKS", ahead), func(r int) int64 { return int64((r + ahead) % w.ranks) }},
		{fmt.Sprintf("(rank ^ %d)", rank^peer), func(r int) int64 { return int64(r ^ rank ^ peer) }},
		{"(rank - 1) / 2", func(r int) int64 { return int64(r-1) / 2 }},
		{fmt.Sprintf("2 * rank + %d", peer-2*rank), func(r int) int64 { return int64(2*r + peer - 2*rank) }},
	}
	if offset := w.offset(rank, peer); offset != nil {
		rules = slices.Insert(rules, 2, w.neighbour(offset))
	}
	if at := slices.IndexFunc(rules, func(r rule) bool { return r.fits(peers) }); at >= 0 {
		return &rules[at]
	}
	return nil
}

// peer returns an expression for world ranks, of which some may be nobody.
func (w *writer) peer(peers []int64) string {
	if slices.Max(peers) < 0 {
		return "NOBODY"
	}
	text, rule := "", w.ruleFor(peers)
	if rule != nil {
		text = rule.text
	} else {
		text = w.table(mapValues(peers, func(peer int64) int64 { return max(peer, 0) }))
	}
	if !slices.Contains(peers, nobody) || rule.fitsEdges(peers) {
		return text
	}
	return fmt.Sprintf("%s ? %s : NOBODY",
		w.condition(mapValues(peers, func(peer int64) int64 { return truth(peer >= 0) })), text)
}

// conditionRules lists what may describe a set of ranks from first to last.
func (w *writer) conditionRules(first, last, firstOut int) []rule {
	test := func(holds func(int) bool, layout string, arguments ...any) rule {
		return rule{fmt.Sprintf(layout, arguments...), func(rank int) int64 { return truth(holds(rank)) }}
	}
	rules := []rule{
		test(func(r int) bool { return r == first }, "rank == %d", first),
		test(func(r int) bool { return r != firstOut }, "rank != %d", firstOut),
	}
	if w.shape.Coordinates != nil {
		for d, size := range w.shape.Dims {
			at := func(r int) int { return w.coordinate(r, d) }
			rules = append(rules,
				test(func(r int) bool { return at(r) > 0 }, "at(%d) > 0", d),
				test(func(r int) bool { return at(r) < size-1 }, "at(%d) < %d", d, size-1),
				test(func(r int) bool { return at(r) == at(first) }, "at(%d) == %d", d, at(first)),
				test(func(r int) bool { return at(r)%2 == at(first)%2 }, "at(%d) %% 2 == %d", d, at(first)%2))
		}
	}
	rules = append(rules,
		test(func(r int) bool { return r <= last }, "rank <= %d", last),
		test(func(r int) bool { return r >= first }, "rank >= %d", first),
		test(func(r int) bool { return r >= first && r <= last }, "rank >= %d && rank <= %d", first, last))
	for step := 2; step <= w.ranks/2; step++ {
		if step&(step-1) == 0 || w.ranks%step == 0 {
			rules = append(rules, test(func(r int) bool { return r%step == first%step }, "rank %% %d == %d", step,
				first%step))
		}
	}
	return rules
}

// condition returns an expression for values of which some are 0 and the others 1.
func (w *writer) condition(values []int64) string {
	key := numbers(values)
	if w.conditions[key] != "" {
		return w.conditions[key]
	}
	last, bits := 0, make([]byte, len(values))
	for rank, value := range values {
		bits[rank] = '0'
		if value == 1 {
			last, bits[rank] = rank, '1'
		}
	}
	rules := w.conditionRules(slices.Index(values, 1), last, slices.Index(values, 0))
	if at := slices.IndexFunc(rules, func(r rule) bool { return r.fits(values) }); at >= 0 {
		w.conditions[key] = rules[at].text
	} else {
		w.conditions[key] = w.define("class", "static const char %s[] = \""+string(bits)+"\";") + "[rank] == '1'"
	}
	return w.conditions[key]
}

// integer returns an expression for whole numbers.
func (w *writer) integer(values []int64) string {
	all := distinct(values)
	if len(all) <= 1 {
		return numbers(append(all, 0)[:1])
	}
	rules := []rule{{"rank", func(r int) int64 { return int64(r) }}}
	for _, step := range []int{len(all), (w.ranks + len(all) - 1) / len(all)} {
		rules = append(rules, rule{fmt.Sprintf("rank %% %d", step), func(r int) int64 { return int64(r % step) }},
			rule{fmt.Sprintf("rank / %d", step), func(r int) int64 { return int64(r / step) }})
	}
	if at := slices.IndexFunc(rules, func(r rule) bool { return r.fits(values) }); at >= 0 {
		return rules[at].text
	}
	if len(all) == 2 {
		return fmt.Sprintf("(%s ? %d : %d)",
			w.condition(mapValues(values, func(value int64) int64 { return truth(value == all[1]) })), all[1], all[0])
	}
	return w.table(values)
}

// table returns an expression that looks the values up: by one coordinate or by a
// short period of ranks, if that is enough.
func (w *writer) table(values []int64) string {
	indices := []rule{}
	if w.shape.Coordinates != nil && w.shape.IdleRanks == 0 && len(w.shape.Dims) > 1 {
		for d := range w.shape.Dims {
			indices = append(indices, rule{fmt.Sprintf("at(%d)", d),
				func(r int) int64 { return int64(w.coordinate(r, d)) }})
		}
	}
	for period := 2; period <= min(w.ranks/4, 16); period++ {
		indices = append(indices, rule{fmt.Sprintf("rank %% %d", period), func(r int) int64 { return int64(r % period) }})
	}
	for _, index := range append(indices, rule{"rank", func(r int) int64 { return int64(r) }}) {
		var table []int64
		for rank, value := range values {
			at := int(index.of(rank))
			table = append(table, make([]int64, max(at+1-len(table), 0))...)
			if value != anyValue {
				table[at] = value
			}
		}
		if (rule{of: func(r int) int64 { return table[index.of(r)] }}).fits(values) {
			return w.define("table", "static const long %s[] = {"+numbers(table)+"};") + "[" + index.text + "]"
		}
	}
	panic("every list is a table by rank")
}

// define returns the name of a definition, whose layout has a %s for it.
func (w *writer) define(prefix, layout string) string {
	if w.names[layout] == "" {
		w.counts[prefix]++
		w.names[layout] = fmt.Sprintf("%s_%d", prefix, w.counts[prefix])
		w.tables = append(w.tables, wrap(strings.Replace(layout, "%s", w.names[layout], 1)))
	}
	return w.names[layout]
}

// wrap breaks a long list after its commas.
func wrap(line string) string {
	const width, indent = 100, "    "
	var text strings.Builder
	for lead := 0; lead+len(line) > width; lead = len(indent) {
		at := strings.LastIndex(line[:width-lead], ", ")
		if at < 0 {
			break
		}
		text.WriteString(line[:at+1] + "\n" + indent)
		line = line[at+2:]
	}
	return text.String() + line
}
