package summary

import "commlens/profiler/internal/analysis/pattern"

func (s *Summary) topology() pattern.Shape {
	if s.Pairs.Dense() {
		return pattern.Shapeless(pattern.Unknown)
	}
	return pattern.FindIn(s.WorldSize, func(yield func(pattern.Flow) bool) {
		for _, cell := range s.Matrix {
			if !yield(pattern.Flow{From: cell.From, To: cell.To, Messages: cell.Messages, Bytes: cell.Bytes}) {
				return
			}
		}
	})
}
