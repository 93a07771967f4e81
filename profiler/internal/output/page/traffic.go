package page

import (
	"maps"
	"slices"

	"commlens/profiler/internal/analysis/summary"
	"commlens/profiler/internal/traffic"
)

// trafficData is the communication matrix.
type trafficData struct {
	ByRank matrix `json:"by_rank"`
	ByNode matrix `json:"by_node"`
	// Nodes names the first node in each group of ByNode. Nodes are in the order
	// of their first ranks.
	Nodes []string           `json:"nodes"`
	Pairs list[traffic.Cell] `json:"pairs"` // the heaviest
	Shape shape              `json:"shape"`

	Total        traffic.Counts `json:"total"`
	BetweenNodes traffic.Counts `json:"between_nodes"`
	// Unplaced is left out of ByNode: it is with ranks whose profiles were not read.
	Unplaced traffic.Counts `json:"unplaced"`
	Outside  traffic.Counts `json:"outside"`
}

// matrix is the traffic among Size ranks or nodes, summed in groups of Width.
type matrix struct {
	Size  int `json:"size"`
	Width int `json:"width"`
	// Cells has four numbers for each pair of groups that talk: from, to, messages, bytes.
	Cells []uint64 `json:"cells"`
}

func describeTraffic(s *summary.Summary, l limits) trafficData {
	const unknown = -1
	nodeOf, numbers := slices.Repeat([]int{unknown}, s.WorldSize), map[string]int{}
	var nodes []string
	for _, rank := range s.Ranks {
		if _, ok := numbers[rank.Host]; !ok {
			numbers[rank.Host], nodes = len(nodes), append(nodes, rank.Host)
		}
		nodeOf[rank.Rank] = numbers[rank.Host]
	}
	t := trafficData{
		Outside: s.Outside, Shape: describeShape(s, l), Pairs: first(traffic.Heaviest(s.Matrix, l.rows/4), l.rows),
	}
	t.Pairs.Total = len(s.Matrix)
	byRank := newGrid(s.WorldSize, 1, l.cells)
	byNode := newGrid(len(nodes), groupWidth(len(nodes), l.columns), l.cells/4)
	for _, cell := range s.Matrix {
		t.Total = sum(t.Total, cell.Counts)
		byRank.add(int(cell.From), int(cell.To), cell.Counts)
		from, to := nodeOf[cell.From], nodeOf[cell.To]
		if from == unknown || to == unknown {
			t.Unplaced = sum(t.Unplaced, cell.Counts)
			continue
		}
		byNode.add(from, to, cell.Counts)
		if from != to {
			t.BetweenNodes = sum(t.BetweenNodes, cell.Counts)
		}
	}
	t.ByRank, t.ByNode = byRank.matrix(), byNode.matrix()
	for group := range slices.Chunk(nodes, byNode.width) {
		t.Nodes = append(t.Nodes, group[0])
	}
	return t
}

func sum(a, b traffic.Counts) traffic.Counts {
	return traffic.Counts{Messages: a.Messages + b.Messages, Bytes: a.Bytes + b.Bytes}
}

// grid sums traffic, and doubles its groups whenever it has too many cells. A
// sparse matrix thus keeps more detail than a dense one.
type grid struct {
	size, width, maxCells int
	cells                 map[[2]int]traffic.Counts
}

func newGrid(size, width, maxCells int) *grid {
	return &grid{size, width, maxCells, map[[2]int]traffic.Counts{}}
}

func (g *grid) add(from, to int, t traffic.Counts) {
	key := [2]int{from / g.width, to / g.width}
	g.cells[key] = sum(g.cells[key], t)
	for len(g.cells) > g.maxCells {
		finer := g.cells
		g.width, g.cells = 2*g.width, map[[2]int]traffic.Counts{}
		for key, t := range finer {
			key = [2]int{key[0] / 2, key[1] / 2}
			g.cells[key] = sum(g.cells[key], t)
		}
	}
}

func (g *grid) matrix() matrix {
	m := matrix{Size: g.size, Width: g.width, Cells: []uint64{}}
	for _, key := range slices.SortedFunc(maps.Keys(g.cells), func(a, b [2]int) int { return slices.Compare(a[:], b[:]) }) {
		m.Cells = append(m.Cells, uint64(key[0]), uint64(key[1]), g.cells[key].Messages, g.cells[key].Bytes)
	}
	return m
}
