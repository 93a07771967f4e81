package summary

import (
	"cmp"

	"commlens/profiler/format"
	"commlens/profiler/symbol"
)

func init() { recordTables = append(recordTables, func() recordTable { return variableTable{} }) }

// Variable is one of the MPI's own performance variables, over all ranks.
type Variable struct {
	Name        string `json:"name"`
	Class       string `json:"class"`
	Description string `json:"description"`
	Ranks       int    `json:"ranks"`
	// Sum is of the ranks' latest readings, and Peak is the greatest of any.
	Sum      float64 `json:"sum"`
	Peak     float64 `json:"peak"`
	PeakRank int     `json:"peak_rank"`
}

// variableTable adds up the variables by name and class.
type variableTable map[[2]string]*Variable

func (t variableTable) add(p *format.Profile, _ *symbol.Resolver) {
	for _, v := range p.Variables {
		row := entry(t, [2]string{v.Name, v.Class})
		if row.Ranks == 0 || v.Peak > row.Peak {
			row.Peak, row.PeakRank = v.Peak, p.Rank
		}
		row.Name, row.Class, row.Description = v.Name, v.Class, v.Description
		row.Ranks++
		row.Sum += v.Sum()
	}
}

func (t variableTable) fill(s *Summary) {
	s.Variables = sortedRows(t, func(x, y Variable) int {
		return cmp.Or(cmp.Compare(x.Name, y.Name), cmp.Compare(x.Class, y.Class))
	})
}
