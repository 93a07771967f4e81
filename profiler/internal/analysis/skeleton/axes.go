package skeleton

import (
	"slices"

	"commlens/profiler/internal/analysis/pattern"
)

// followCalls gives a torus the axes along which the ranks send, where the matrix
// leaves a choice: a ring of four is also a square, so 4x4 is also 2x2x2x2.
func (p *program) followCalls(sequences []sequence) {
	if p.shape.Coordinates == nil || p.shape.IdleRanks > 0 {
		return
	}
	// A direction gives each rank's first neighbour, or its second, and so on.
	var directions [][]int
	for rank, seq := range sequences {
		var peers numbering[int32]
		for i := range seq.steps {
			if to := seq.steps[i].to; to != nobody && p.isNeighbour(rank, int(to)) {
				peers.of(to)
			}
		}
		if rank == 0 {
			directions = make([][]int, len(peers.keys))
		} else if len(peers.keys) != len(directions) {
			return
		}
		for i, peer := range peers.keys {
			directions[i] = append(directions[i], int(peer))
		}
	}
	if found := (&program{shape: torusOf(directions, p.ranks)}); !p.isUniform(directions) && found.isUniform(directions) {
		p.shape = found.shape
	}
}

func (p *program) isNeighbour(rank, peer int) bool {
	moves := 0
	for _, step := range p.offset(rank, peer) {
		moves += step * step
	}
	return moves == 1
}

// isUniform reports whether each direction is the same step from every rank.
func (p *program) isUniform(directions [][]int) bool {
	for _, peers := range directions {
		for rank, peer := range peers {
			if !slices.Equal(p.offset(rank, peer), p.offset(0, peers[0])) {
				return false
			}
		}
	}
	return p.shape.Coordinates != nil
}

// torusOf walks from rank 0 along each direction that leads somewhere new. The
// shape has no coordinates unless that reaches every rank once.
func torusOf(directions [][]int, ranks int) (shape pattern.Shape) {
	at, reached := make([][]int, ranks), []int{0}
	at[0] = []int{}
	for _, next := range directions {
		if at[next[0]] != nil {
			continue
		}
		layer, size := slices.Clone(reached), 1
		for _, rank := range layer {
			at[rank] = append(at[rank], 0)
		}
		for ; at[next[layer[0]]] == nil; size++ {
			for i, rank := range layer {
				layer[i] = next[rank]
				if at[layer[i]] != nil {
					return pattern.Shape{}
				}
				at[layer[i]] = append(slices.Clone(at[rank][:len(shape.Dims)]), size)
			}
			reached = append(reached, layer...)
		}
		shape.Dims, shape.Periodic = append(shape.Dims, size), append(shape.Periodic, true)
	}
	if len(reached) == ranks {
		shape.Coordinates = at
	}
	return shape
}
