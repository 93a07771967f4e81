package bisect

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func taskOf(rows [][]Arc) *Task {
	t := &Task{Graph: Graph{Start: []int32{0}}, Bias: make([]int64, len(rows)), Across: 1}
	for _, row := range rows {
		t.Arcs = append(t.Arcs, row...)
		t.Start = append(t.Start, int32(len(t.Arcs)))
	}
	return t
}

func join(rows [][]Arc, a, b, weight int32) {
	if a != b && !slices.ContainsFunc(rows[a], func(arc Arc) bool { return arc.To == b }) {
		rows[a], rows[b] = append(rows[a], Arc{b, weight}), append(rows[b], Arc{a, weight})
	}
}

func TestSplitsKeepTheirLimitsAndKnowTheirCost(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	s := Splitter{Random: random}
	for range 2000 {
		n := 1 + random.Int32N(200)
		rows := make([][]Arc, n)
		for range random.Int32N(4 * n) {
			join(rows, random.Int32N(1+random.Int32N(n)), random.Int32N(n), 1+random.Int32N(9))
		}
		task, side := taskOf(rows), make([]uint8, n)
		task.Across, task.MinSize = 1+random.Int64N(5), random.Int32N(n+1)
		task.MaxSize = min(n, task.MinSize+random.Int32N(3))
		for v := range task.Bias {
			task.Bias[v] = random.Int64N(41) - 20
		}
		for _, split := range []func(*Task, []uint8) int64{s.Refine, s.Split} {
			cost, left := split(task, side), n
			for _, one := range side {
				left -= int32(one)
			}
			if left < task.MinSize || left > task.MaxSize || cost != task.Cost(side) {
				t.Fatalf("%d on side 0, for %d to %d; cost %d, counted %d",
					left, task.MinSize, task.MaxSize, cost, task.Cost(side))
			}
		}
	}
}

func TestFindsAPlantedCut(t *testing.T) {
	const half, bridges = 500, 5
	random := rand.New(rand.NewPCG(1, 1))
	rows := make([][]Arc, 2*half)
	for v := range int32(2 * half) {
		for range 6 {
			join(rows, v, 2*random.Int32N(half)+v%2, 1)
		}
	}
	for i := range int32(bridges) {
		join(rows, 2*i, 2*i+1, 1)
	}
	task := taskOf(rows)
	task.MinSize, task.MaxSize = half, half
	if cost := (&Splitter{Random: random}).Split(task, make([]uint8, 2*half)); cost != bridges {
		t.Errorf("cut %d edges, want %d", cost, bridges)
	}
}
