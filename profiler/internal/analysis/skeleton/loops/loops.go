// Package loops finds the loop nest in a sequence of symbols.
package loops

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// Item is a symbol, or a loop if it has a Body. Equal loops share theirs.
type Item struct {
	Symbol int32
	Count  int
	Body   []Item
}

// Expand returns the sequence that a nest stands for.
func Expand(nest []Item) []int32 {
	var sequence []int32
	for _, item := range nest {
		if item.Body == nil {
			sequence = append(sequence, item.Symbol)
		} else {
			sequence = append(sequence, slices.Repeat(Expand(item.Body), item.Count)...)
		}
	}
	return sequence
}

// Size returns how many symbols it takes to write a nest down.
func Size(nest []Item) (size int) {
	for _, item := range nest {
		size += max(Size(item.Body), 1)
	}
	return size
}

// finder numbers the loops that it has found -1, -2, and so on.
type finder struct {
	loops   []Item
	numbers map[string]int32
	key     []byte
}

// Find returns a nest that expands to a sequence of symbols, none negative.
//
// It folds repeats into loops, the shortest periods first. A pass takes linear
// time and covers the periods up to twice the last pass's. A fold can make
// shorter repeats, so the passes then begin again, while a linear budget lasts.
func Find(symbols []int32) []Item {
	const passes = 64
	f := &finder{numbers: map[string]int32{}}
	sequence, budget := slices.Clone(symbols), passes*len(symbols)
	for gram := 1; gram <= len(sequence)/2; {
		budget -= len(sequence)
		folded, recurs := f.fold(sequence, gram)
		switch {
		case len(folded) < len(sequence) && budget > 0:
			gram = 1
		case !recurs:
			gram = len(sequence)
		default:
			gram *= 2
		}
		sequence = folded
	}
	return f.items(sequence)
}

// fold replaces, in place, the repeats whose period is at most 2*gram. It guesses
// a period from where the same gram symbols last stood, and reports whether any
// may have stood anywhere before.
func (f *finder) fold(s []int32, gram int) (folded []int32, recurs bool) {
	const base, mix = 0x100000001b3, 0x9e3779b97f4a7c15
	type sighting struct {
		hash uint64
		end  int
	}
	width := bits.Len(uint(max(8*gram, 1<<9)))
	seen, refuted := make([]sighting, 1<<width), make([]int, 2*gram+1)
	oldest := uint64(1)
	for range gram {
		oldest *= base
	}
	// Before done, s is finished with, and has become s[:kept].
	hash, kept, done := uint64(0), 0, 0
	for i := 0; i < len(s); i++ {
		hash = hash*base + uint64(s[i])
		if i-done >= gram {
			hash -= oldest * uint64(s[i-gram])
		}
		if i-done < gram-1 {
			continue
		}
		slot := &seen[hash*mix>>(64-width)]
		before := *slot
		*slot = sighting{hash, i + 1}
		recurs = recurs || before.end > 0
		period := i + 1 - before.end
		if before.hash != hash || before.end <= done || period > 2*gram || i < refuted[period] {
			continue
		}
		start, end := i, i
		for start-period > done && s[start-1] == s[start-1-period] {
			start--
		}
		for end < len(s) && s[end] == s[end-period] {
			end++
		}
		start -= period
		count := (end - start) / period
		refuted[period] = end
		if count < 2 {
			continue
		}
		loop := f.loop(s[start:start+period], count)
		kept += copy(s[kept:], s[done:start])
		s[kept], kept, done = loop, kept+1, start+count*period
		hash, i = 0, done-1
	}
	return s[:kept+copy(s[kept:], s[done:])], recurs
}

func (f *finder) loop(body []int32, count int) int32 {
	f.key = binary.AppendUvarint(f.key[:0], uint64(count))
	for _, symbol := range body {
		f.key = binary.AppendVarint(f.key, int64(symbol))
	}
	number, known := f.numbers[string(f.key)]
	if !known {
		item := Item{Count: count, Body: f.items(body)}
		if inner := item.Body[0]; len(body) == 1 && inner.Body != nil {
			item = Item{Count: count * inner.Count, Body: inner.Body}
		}
		f.loops = append(f.loops, item)
		number = int32(-len(f.loops))
		f.numbers[string(f.key)] = number
	}
	return number
}

func (f *finder) items(sequence []int32) []Item {
	items := make([]Item, len(sequence))
	for i, symbol := range sequence {
		items[i].Symbol = symbol
		if symbol < 0 {
			items[i] = f.loops[-symbol-1]
		}
	}
	return items
}
