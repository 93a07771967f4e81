package summary

import "commlens/profiler/format"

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

func (b *builder) addVariables(p *format.Profile) {
	for _, v := range p.Variables {
		row := entry(b.variables, [2]string{v.Name, v.Class})
		if row.Ranks == 0 || v.Peak > row.Peak {
			row.Peak, row.PeakRank = v.Peak, p.Rank
		}
		row.Name, row.Class, row.Description = v.Name, v.Class, v.Description
		row.Ranks++
		row.Sum += v.Sum()
	}
}
