package placements

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// Edge is the traffic of one pair of ranks.
type Edge struct{ A, B, Bytes int }

// Traffic is a program's matrix. No pair occurs twice.
type Traffic struct {
	Program string
	Ranks   int
	Edges   []Edge
}

func product(dims []int) int {
	n := 1
	for _, size := range dims {
		n *= size
	}
	return n
}

func times(dims []int) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(dims), "[]"), " ", "x")
}

// Stencil has edges of 1 byte. With diagonals, a face has 16, an edge 4 and a
// corner 1. A periodic side is at least 3 long.
func Stencil(periodic, diagonals bool, dims ...int) Traffic {
	t := Traffic{Program: "open " + times(dims), Ranks: product(dims)}
	if periodic {
		t.Program = "periodic " + times(dims)
	}
	if diagonals {
		t.Program += " with diagonals"
	}
	for rank := range t.Ranks {
		for offset := range product(slices.Repeat([]int{3}, len(dims))) {
			peer, stride, moved, inside := 0, 1, 0, true
			for _, size := range dims {
				step := offset%3 - 1
				x := rank/stride%size + step
				inside = inside && (periodic || x >= 0 && x < size)
				peer, stride, moved, offset = peer+(x+size)%size*stride, stride*size, moved+step*step, offset/3
			}
			if inside && peer > rank && diagonals {
				t.Edges = append(t.Edges, Edge{rank, peer, max(1, 64>>(2*moved))})
			} else if inside && peer > rank && moved == 1 {
				t.Edges = append(t.Edges, Edge{rank, peer, 1})
			}
		}
	}
	return t
}

// Mesh joins random points in a square or a cube to their nearest, by 1 to 20 bytes.
func Mesh(random *rand.Rand, ranks, dims int) Traffic {
	t := Traffic{Program: fmt.Sprintf("irregular %dD mesh", dims), Ranks: ranks}
	points := make([][3]int, ranks)
	for i := range points {
		for dim := range dims {
			points[i][dim] = random.IntN(1 << 20)
		}
	}
	slices.SortFunc(points, func(a, b [3]int) int { return slices.Compare(a[:], b[:]) })
	type candidate struct{ distance, rank int }
	wanted, joined := 3*dims, map[[2]int]bool{}
	for a, p := range points {
		var nearest []candidate
		for _, step := range []int{-1, 1} {
			for b := a + step; b >= 0 && b < ranks; b += step {
				x, y, z := points[b][0]-p[0], points[b][1]-p[1], points[b][2]-p[2]
				if len(nearest) == wanted && x*x > nearest[wanted-1].distance {
					break
				}
				at, _ := slices.BinarySearchFunc(nearest, x*x+y*y+z*z, func(c candidate, d int) int { return cmp.Compare(c.distance, d) })
				nearest = slices.Insert(nearest, at, candidate{x*x + y*y + z*z, b})[:min(len(nearest)+1, wanted)]
			}
		}
		for _, c := range nearest {
			if pair := [2]int{min(a, c.rank), max(a, c.rank)}; !joined[pair] {
				joined[pair], t.Edges = true, append(t.Edges, Edge{a, c.rank, 1 + random.IntN(20)})
			}
		}
	}
	return t
}

// PowerLaw joins each new rank to 3 earlier ones, chosen in proportion to their
// edges, by 1 to 20 bytes.
func PowerLaw(random *rand.Rand, ranks int) Traffic {
	t := Traffic{Program: "power law", Ranks: ranks}
	ends := []int{0}
	for rank := 1; rank < ranks; rank++ {
		var peers []int
		for len(peers) < min(3, rank) {
			if peer := ends[random.IntN(len(ends))]; !slices.Contains(peers, peer) {
				peers = append(peers, peer)
			}
		}
		for _, peer := range peers {
			ends, t.Edges = append(ends, rank, peer), append(t.Edges, Edge{rank, peer, 1 + random.IntN(20)})
		}
	}
	return t
}
