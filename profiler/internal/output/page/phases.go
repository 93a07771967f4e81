package page

import "commlens/profiler/internal/analysis/phases"

type phasesData struct {
	Notes     []string        `json:"notes"`
	Time      float64         `json:"time_s"`
	ShortTime float64         `json:"short_time_s"`
	NoiseTime float64         `json:"noise_time_s"`
	Phases    list[phase]     `json:"phases"`
	Sequence  phases.Sequence `json:"sequence"`
	Scatter   phases.Scatter  `json:"scatter"`
	Timeline  phases.Timeline `json:"timeline"`
}

type phase struct {
	phases.Phase
	Ranks int               `json:"ranks"`
	Sites list[phases.Site] `json:"sites"`
}

func describePhases(r *phases.Result, l limits) *phasesData {
	const maxSites = 8
	if r == nil {
		return nil
	}
	return &phasesData{
		Notes: r.Notes, Time: r.Time, ShortTime: r.ShortTime, NoiseTime: r.NoiseTime,
		Phases:   firstAs(r.Phases, l.rows/16, func(p phases.Phase) phase { return phase{p, len(p.Ranks), first(p.Sites, maxSites)} }),
		Sequence: r.Sequence, Scatter: r.Scatter, Timeline: r.Timeline,
	}
}
