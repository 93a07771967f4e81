package history

import (
	"context"
	"math"
)

// tiers gives the length of each tier's frames, and for how long they are kept. A
// frame is the sum of the finer ones that end in its bucket of time.
var tiers = [...]struct{ width, keep int64 }{
	{0, 15 * minute},
	{10 * second, 2 * hour},
	{minute, day},
	{10 * minute, 7 * day},
	{hour, math.MaxInt64},
	{6 * hour, math.MaxInt64},
}

// bucketEnd returns the end of the bucket of a tier that holds a moment.
func bucketEnd(tier int, moment int64) int64 {
	width := tiers[tier].width
	return (moment + width - 1) / width * width
}

func (s *Store) findRolled(v *View) error {
	for stream := range s.rolled {
		for tier := range tiers {
			held, err := v.extent(Stream(stream), tier)
			if err != nil {
				return err
			}
			s.rolled[stream][tier] = held.To
		}
	}
	return nil
}

// rollUpAll makes every frame that is due, and stops at the first error.
func (s *Store) rollUpAll(ctx context.Context) (err error) {
	for stream := range streams {
		for tier := 1; tier < len(tiers); tier++ {
			for more := true; more && err == nil; {
				more, err = s.rollUp(ctx, Stream(stream), tier)
			}
		}
	}
	return err
}

// rollUp makes a tier's next frame, if the finer tier has gone past its end.
func (s *Store) rollUp(ctx context.Context, stream Stream, tier int) (made bool, err error) {
	var span Span
	var blocks [][]byte
	err = s.Read(ctx, func(v *View) error {
		var first, newest int64
		after := s.rolled[stream][tier]
		err := v.one(`SELECT stop, (SELECT max(stop) FROM frames WHERE stream = ?1 AND tier = ?2)
			FROM frames WHERE stream = ?1 AND tier = ?2 AND stop > ?3 ORDER BY stop LIMIT 1`,
			[]any{stream, tier - 1, after}, &first, &newest)
		end := bucketEnd(tier, first)
		if err != nil || newest <= end {
			return err
		}
		parts, err := v.frames(stream, tier-1, Span{first - 1, end})
		if err != nil {
			return err
		}
		if parts[len(parts)-1].To > end {
			parts = parts[:len(parts)-1]
		}
		table, err := v.Sum(stream, parts)
		if err != nil {
			return err
		}
		span = Span{parts[0].From, parts[len(parts)-1].To}
		blocks = make([][]byte, len(table.blocks))
		codec := newCodec()
		for number, b := range table.blocks {
			blocks[number], err = codec.encode(b)
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil || span.Empty() {
		return false, err
	}
	if err := s.write(func(v *View) error { return v.insertFrame(stream, tier, span, blocks) }); err != nil {
		return false, err
	}
	s.rolled[stream][tier] = span.To
	return true, nil
}
