package pattern

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"commlens/profiler/internal/traffic"
)

// stencil describes a program's neighbours: those that differ in at most reach coordinates.
type stencil struct {
	dims     []int
	periodic []bool
	reach    int
	bytes    []uint64 // by the coordinates that differ, from 1; all 8000 if nil
}

func wrapped(periodic bool, reach int, dims ...int) stencil {
	return stencil{dims: dims, periodic: slices.Repeat([]bool{periodic}, len(dims)), reach: reach}
}

func (s stencil) flows() (ranks int, flows []traffic.Cell) {
	ranks = 1
	for _, size := range s.dims {
		ranks *= size
	}
	var visit func(rank, dim, stride, peer, moved int)
	visit = func(rank, dim, stride, peer, moved int) {
		if dim < 0 {
			if bytes := uint64(8000); moved > 0 {
				if s.bytes != nil {
					bytes = s.bytes[moved-1]
				}
				flows = append(flows, cell(int32(rank), int32(peer), 100, 100*bytes))
			}
			return
		}
		size := s.dims[dim]
		x := rank / stride % size
		visit(rank, dim-1, stride*size, peer+x*stride, moved)
		for _, y := range []int{x - 1, x + 1} {
			if moved < s.reach && (s.periodic[dim] || y >= 0 && y < size) {
				visit(rank, dim-1, stride*size, peer+(y+size)%size*stride, moved+1)
			}
		}
	}
	for rank := range ranks {
		visit(rank, len(s.dims)-1, 1, 0, 0)
	}
	return ranks, flows
}

func relabel(random *rand.Rand, ranks int, flows []traffic.Cell) []traffic.Cell {
	name, renamed := random.Perm(ranks), slices.Clone(flows)
	for i, f := range flows {
		renamed[i].From, renamed[i].To = int32(name[f.From]), int32(name[f.To])
	}
	return renamed
}

// checkCoordinates wants a point for each rank, and neighbours at the ends of each flow.
func checkCoordinates(t *testing.T, s Shape, ranks int, flows []traffic.Cell) {
	t.Helper()
	points := map[string]bool{}
	for _, at := range s.Coordinates {
		points[fmt.Sprint(at)] = true
	}
	if len(points) != ranks {
		t.Fatalf("%v: %d points for %d ranks", s, len(points), ranks)
	}
	for _, f := range flows {
		moved := 0
		for i, size := range s.Dims {
			step := s.Coordinates[f.From][i] - s.Coordinates[f.To][i]
			if step = max(step, -step); s.Periodic[i] {
				step = min(step, size-step)
			}
			if moved += step; step > 1 || moved > 1 && !s.Diagonals {
				t.Fatalf("%v: %v and %v are not neighbours", s, s.Coordinates[f.From], s.Coordinates[f.To])
			}
		}
	}
}

func TestShapesWithMoreThanOneName(t *testing.T) {
	weighted := wrapped(true, 3, 3, 3, 3)
	weighted.bytes = []uint64{8000, 800, 8}
	for _, c := range []struct {
		stencil           stencil
		inOrder, shuffled string
	}{
		{wrapped(false, 1, 2), "chain of 2", ""},
		{wrapped(false, 1, 7), "chain of 7", ""},
		{wrapped(true, 1, 3), "ring of 3", ""},
		{wrapped(true, 1, 4), "ring of 4", "?"},
		{wrapped(true, 1, 2, 2), "2x2 grid", "?"},
		{wrapped(true, 1, 4, 2), "4x2 torus", ""},
		{wrapped(true, 1, 4, 4), "4x4 torus", ""},
		{wrapped(true, 1, 4, 4, 2), "4x4x2 torus", ""},
		{wrapped(true, 1, 4, 4, 4), "4x4x4 torus", ""},
		{wrapped(true, 1, 4, 6), "4x6 torus", "6x4 torus"},
		{wrapped(false, 1, 2, 2, 5), "2x2x5 grid", "5x2x2 grid"},
		{wrapped(false, 1, 2, 2, 2, 2), "hypercube of 4 dimensions", "4x4 torus"},
		{wrapped(false, 1, 2, 2, 2, 2, 2), "hypercube of 5 dimensions", ""},
		{wrapped(true, 2, 4, 4), "4x4 torus with diagonals", ""},
		{wrapped(true, 2, 3, 3), "all-to-all", ""},
		{weighted, "3x3x3 torus with diagonals", ""},
		{stencil{dims: []int{6, 5}, periodic: []bool{false, true}, reach: 1}, "6x5 grid, periodic in dimension 2", ""},
	} {
		ranks, flows := c.stencil.flows()
		if got := Find(ranks, flows).String(); got != c.inOrder {
			t.Errorf("%v: got %s, want %s", c.stencil, got, c.inOrder)
		}
		if c.shuffled == "" {
			c.shuffled = c.inOrder
		}
		got := Find(ranks, relabel(rand.New(rand.NewPCG(1, 2)), ranks, flows)).String()
		if got != c.shuffled && (c.shuffled != "?" || got != "ring of 4" && got != "2x2 grid") {
			t.Errorf("%v, shuffled: got %s, want %s", c.stencil, got, c.shuffled)
		}
	}
}

// sides lists the sizes, negative if periodic, with a cycle of 4 as two sides of 2.
func sides(dims []int, periodic []bool) (list []int) {
	for i, size := range dims {
		switch {
		case size == 4 && periodic[i]:
			list = append(list, 2, 2)
		case size > 2 && periodic[i]:
			list = append(list, -size)
		default:
			list = append(list, size)
		}
	}
	slices.Sort(list)
	return list
}

func TestRandomStencils(t *testing.T) {
	for seed := range uint64(600) {
		random := rand.New(rand.NewPCG(seed, 0))
		s, smallest := stencil{reach: 1}, 2
		count := 1 + random.IntN(4)
		if seed%2 == 1 && count > 1 {
			count = min(count, 3)
			s.reach = 2 + random.IntN(count-1)
			if seed%4 == 1 {
				s.bytes = []uint64{80000, 800, 8}
			} else if s.reach < count {
				smallest = 4
			}
		}
		for range count {
			s.dims, s.periodic = append(s.dims, smallest+random.IntN(5)), append(s.periodic, random.IntN(2) == 0)
		}
		s.dims[0] = max(s.dims[0], 5)
		ranks, flows := s.flows()
		all := slices.Clone(flows)
		if seed%3 == 0 && s.bytes == nil {
			for rank := range int32(ranks) {
				all = append(all, cell(0, rank, 1, 64), cell(rank, random.Int32N(int32(ranks)), 2, 1000))
			}
		}
		if seed%5 > 0 {
			all = relabel(random, ranks, all)
		}
		got := Find(ranks, all)
		if !slices.Equal(sides(got.Dims, got.Periodic), sides(s.dims, s.periodic)) || got.Diagonals != (s.reach > 1) {
			t.Errorf("seed %d, %v: got %v", seed, s, got)
			continue
		}
		checkCoordinates(t, got, ranks, all[:len(flows)])
	}
}

func TestOtherShapes(t *testing.T) {
	const ranks = 30
	random := rand.New(rand.NewPCG(3, 4))
	pairs := func(bytes uint64, talk func(a, b int32) bool) (flows []traffic.Cell) {
		for a := range int32(ranks) {
			for b := range int32(ranks) {
				if talk(a, b) {
					flows = append(flows, cell(a, b, 10, bytes))
				}
			}
		}
		return flows
	}
	everyone := func(_, _ int32) bool { return true }
	ring := pairs(1e6, func(a, b int32) bool { return b == (a+1)%ranks })
	_, grid := wrapped(false, 1, 6, 5).flows()
	for name, c := range map[string]struct {
		flows []traffic.Cell
		want  string
	}{
		"nothing":             {nil, "irregular"},
		"binary tree":         {pairs(8, func(a, b int32) bool { return b == (a-1)/2 }), "tree"},
		"star":                {pairs(8, func(a, _ int32) bool { return a == 0 }), "tree"},
		"empty messages":      {pairs(0, everyone), "all-to-all"},
		"one-way ring":        {ring, "ring of 30"},
		"ring and greetings":  {append(pairs(8, everyone), ring...), "ring of 30"},
		"chain and one token": {append(ring[:ranks-1:ranks-1], cell(ranks-1, 0, 1, 8)), "chain of 30"},
		"two rings":           {pairs(8, func(a, b int32) bool { return b == (a+2)%ranks }), "irregular"},
		"grid and a chord":    {append(slices.Clone(grid), cell(0, 17, 200, 1_600_000)), "irregular"},
		"random":              {pairs(8, func(_, _ int32) bool { return random.IntN(10) == 0 }), "irregular"},
	} {
		for _, flows := range [][]traffic.Cell{c.flows, relabel(random, ranks, c.flows)} {
			if got := Find(ranks, flows); got.String() != c.want || got.Dims == nil || got.Periodic == nil {
				t.Errorf("%s: got %v, want %s", name, got, c.want)
			}
		}
	}
}

func TestAMasterStaysOutside(t *testing.T) {
	workers, flows := wrapped(true, 1, 5, 3).flows()
	for worker := range int32(workers) {
		flows = append(flows, cell(int32(workers), worker, 1, 32_000))
	}
	got := Find(workers+1, flows)
	// Each worker sends 4 x 800,000 bytes and gets 32,000.
	if got.String() != "5x3 torus" || got.IdleRanks != 1 || got.Coordinates[workers] != nil || int(1/got.StrayShare+0.5) != 101 {
		t.Errorf("got %v with %d idle ranks and %g stray", got, got.IdleRanks, got.StrayShare)
	}
}

func TestManyRanks(t *testing.T) {
	for want, s := range map[string]stencil{
		"ring of 65536":               wrapped(true, 1, 65536),
		"64x32x32 torus":              wrapped(true, 1, 64, 32, 32),
		"256x256 grid with diagonals": wrapped(false, 2, 256, 256),
	} {
		ranks, flows := s.flows()
		if got := Find(ranks, relabel(rand.New(rand.NewPCG(5, 6)), ranks, flows)).String(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func FuzzFind(f *testing.F) {
	f.Add(uint8(4), []byte{0, 1, 9, 1, 2, 9, 2, 3, 9, 3, 0, 9})
	f.Add(uint8(6), []byte{0, 1, 9, 1, 2, 9, 2, 0, 9, 3, 4, 9, 4, 5, 9, 5, 3, 9, 0, 3, 9, 1, 5, 9, 2, 4, 9})
	f.Fuzz(func(t *testing.T, ranks uint8, data []byte) {
		var flows []traffic.Cell
		for ; len(data) >= 3; data = data[3:] {
			flows = append(flows, cell(int32(data[0]%16), int32(data[1]%16), 1, 1<<(data[2]%32)))
		}
		s, points := Find(int(ranks), flows), 1
		for _, size := range s.Dims {
			points *= size
		}
		if len(s.Dims) > 0 && points+s.IdleRanks != int(ranks) {
			t.Errorf("%v for %d ranks", s, ranks)
		}
	})
}

func cell(from, to int32, messages, bytes uint64) traffic.Cell {
	return traffic.Cell{From: from, To: to, Counts: traffic.Counts{Messages: messages, Bytes: bytes}}
}
