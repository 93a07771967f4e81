package summary

import "commlens/profiler/internal/pattern"

func (s *Summary) topology() pattern.Shape {
	flows := make([]pattern.Flow, len(s.Matrix))
	for i, cell := range s.Matrix {
		flows[i] = pattern.Flow{From: cell.From, To: cell.To, Messages: cell.Messages, Bytes: cell.Bytes}
	}
	return pattern.Find(s.WorldSize, flows)
}
