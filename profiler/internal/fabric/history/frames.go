package history

import (
	"database/sql"
	"fmt"
	"math"
	"time"
)

// Frame is one stored table: what a stream's slots counted in a span.
type Frame struct {
	Span
	RolledUp bool // it is a sum of others, and can hold gaps
	id       int64
}

// blocksPerFrame spaces the ids of the frames' blocks.
const blocksPerFrame = 1 << 16

// Append stores what was just measured. It refuses a span that overlaps the last.
func (s *Store) Append(span Span, tables ...*Table) error {
	codec := newCodec()
	encoded := make([][][]byte, len(tables))
	for i, table := range tables {
		for _, b := range table.blocks {
			content, err := codec.encode(b)
			if err != nil {
				return err
			}
			encoded[i] = append(encoded[i], content)
		}
	}
	return s.write(func(v *View) error {
		for i, table := range tables {
			held, err := v.Extent(table.stream)
			if err != nil {
				return err
			}
			if span.From < held.To {
				return fmt.Errorf("the clock is behind the history, which ends at %s",
					time.UnixMilli(held.To).Format(time.RFC3339))
			}
			if err := v.insertFrame(table.stream, 0, span, encoded[i]); err != nil {
				return err
			}
		}
		return nil
	})
}

func (v *View) insertFrame(stream Stream, tier int, span Span, blocks [][]byte) error {
	size := 0
	for _, content := range blocks {
		size += len(content)
	}
	id, err := v.exec("INSERT INTO frames (stream, tier, start, stop, bytes) VALUES (?, ?, ?, ?, ?)",
		stream, tier, span.From, span.To, size)
	for number, content := range blocks {
		if err == nil && content != nil {
			_, err = v.exec("INSERT INTO blocks VALUES (?, ?)", id*blocksPerFrame+int64(number), content)
		}
	}
	return err
}

// extent is the time from a tier's first frame to its last; empty without any.
func (v *View) extent(stream Stream, tier int) (span Span, err error) {
	err = v.one(`SELECT start, (SELECT max(stop) FROM frames WHERE stream = ?1 AND tier = ?2)
		FROM frames WHERE stream = ?1 AND tier = ?2 ORDER BY stop LIMIT 1`, []any{stream, tier}, &span.From, &span.To)
	return span, err
}

// Extent returns the time from a stream's first frame to its last; empty without any.
func (v *View) Extent(stream Stream) (whole Span, err error) {
	for tier := range tiers {
		span, err := v.extent(stream, tier)
		switch {
		case err != nil:
			return Span{}, err
		case whole.Empty():
			whole = span
		case !span.Empty():
			whole = Span{min(whole.From, span.From), max(whole.To, span.To)}
		}
	}
	return whole, nil
}

// EdgeBefore returns the latest end of a frame that is no later than a moment, or 0.
func (v *View) EdgeBefore(stream Stream, moment int64) (edge int64, err error) {
	for tier := 0; tier < len(tiers) && edge == 0 && err == nil; tier++ {
		err = v.one("SELECT stop FROM frames WHERE stream = ? AND tier = ? AND stop "+
			"<= ? ORDER BY stop DESC LIMIT 1", []any{stream, tier, moment}, &edge)
	}
	return edge, err
}

func (v *View) frames(stream Stream, tier int, span Span) (frames []Frame, err error) {
	frame := Frame{RolledUp: tier > 0}
	// The second bound on stop lets the index end the scan.
	err = v.each(`SELECT id, start, stop FROM frames WHERE stream = ?1 AND tier = ?2 AND stop > ?3 AND start < ?4
		AND stop <= coalesce((SELECT min(stop) FROM frames WHERE stream = ?1 AND tier = ?2 AND stop >= ?4), ?4) ORDER BY stop`,
		[]any{stream, tier, span.From, span.To}, []any{&frame.id, &frame.From, &frame.To},
		func() error { frames = append(frames, frame); return nil })
	return frames, err
}

// AnyGrain lets Cover use the longest frames, and Curves read the fewest samples.
const AnyGrain = math.MaxInt64

// Cover returns, in order, the fewest frames that hold all that was measured in a
// span and as little else as can be. They are no longer than grain milliseconds,
// where such are still kept.
func (v *View) Cover(stream Stream, span Span, grain int64) ([]Frame, error) {
	var finerFrom [len(tiers)]int64 // from when on there are finer frames than a tier's
	finerFrom[0] = math.MaxInt64
	for tier := 1; tier < len(tiers); tier++ {
		held, err := v.extent(stream, tier-1)
		if err != nil {
			return nil, err
		}
		finerFrom[tier] = finerFrom[tier-1]
		if !held.Empty() {
			finerFrom[tier] = min(finerFrom[tier], held.From)
		}
	}
	var chosen []Frame
	var fill func(tier int, rest Span) error
	fill = func(tier int, rest Span) error {
		if tier < 0 || rest.Empty() {
			return nil
		}
		frames, err := v.frames(stream, tier, rest)
		if err != nil {
			return err
		}
		for _, frame := range frames {
			part := frame.Within(rest)
			if fits := part == frame.Span && tiers[tier].width <= grain; !fits && finerFrom[tier] <= part.From {
				continue
			}
			if err := fill(tier-1, Span{rest.From, frame.From}); err != nil {
				return err
			}
			chosen, rest.From = append(chosen, frame), frame.To
		}
		return fill(tier-1, rest)
	}
	err := fill(len(tiers)-1, span)
	return chosen, err
}

// Sum adds frames up, for all slots.
func (v *View) Sum(stream Stream, frames []Frame) (*Table, error) {
	table, codec := NewTable(stream), newCodec()
	for _, frame := range frames {
		if err := v.addBlocks(table, codec, frame, 0, blocksPerFrame-1); err != nil {
			return nil, err
		}
	}
	return table, nil
}

func (v *View) addBlocks(table *Table, codec *codec, frame Frame, first, last int) error {
	var id int64
	var content sql.RawBytes
	base := frame.id * blocksPerFrame
	return v.each("SELECT id, content FROM blocks WHERE id BETWEEN ? AND ?",
		[]any{base + int64(first), base + int64(last)}, []any{&id, &content},
		func() error { return codec.add(table.stream, table.block(int(id-base)), content) })
}

// EachFrame calls visit with each frame in turn. Only the given slots of the table
// are sure to be filled, and only until visit returns.
func (v *View) EachFrame(stream Stream, frames []Frame, slots []int, visit func(Span, *Table)) error {
	table, codec, numbers := NewTable(stream), newCodec(), blocksOf(slots)
	for _, frame := range frames {
		table.Clear()
		for number := range numbers {
			if err := v.addBlocks(table, codec, frame, number, number); err != nil {
				return err
			}
		}
		visit(frame.Span, table)
	}
	return nil
}

// SumSlots adds frames up. Only the given slots of the result are sure to be filled.
func (v *View) SumSlots(stream Stream, frames []Frame, slots []int) (*Table, error) {
	table, codec := NewTable(stream), newCodec()
	for number := range blocksOf(slots) {
		for _, frame := range frames {
			if err := v.addBlocks(table, codec, frame, number, number); err != nil {
				return nil, err
			}
		}
	}
	return table, nil
}

func blocksOf(slots []int) map[int]bool {
	numbers := map[int]bool{}
	for _, slot := range slots {
		numbers[slot/blockSlots] = true
	}
	return numbers
}

// HostSlots returns the slots in Nodes of the hosts that have ever reported.
func (v *View) HostSlots() (map[string]int, error) {
	slots := map[string]int{}
	var slot int
	var name string
	return slots, v.each("SELECT slot, name FROM hosts",
		nil, []any{&slot, &name}, func() error { slots[name] = slot; return nil })
}

// AddHosts stores further hosts' slots.
func (s *Store) AddHosts(slots map[string]int) error {
	return s.write(func(v *View) error {
		for name, slot := range slots {
			if _, err := v.exec("INSERT INTO hosts VALUES (?, ?)", slot, name); err != nil {
				return err
			}
		}
		return nil
	})
}
