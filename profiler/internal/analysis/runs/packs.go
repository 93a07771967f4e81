package runs

import (
	"cmp"
	"slices"
	"time"

	"commlens/profiler/format"
	"commlens/profiler/run"
)

func processOf(r *run.Run, rank int) (found process, err error) {
	_, err = r.Each(run.Selection{{First: rank, Stride: 1, Count: 1}}, func(p *format.Profile) {
		found = process{Rank: rank, PID: p.Process.PID, Host: p.Process.Host, StartUnixNs: p.Times.StartUnixNs}
	})
	return found, err
}

// job is what all copies of a run have in common, whichever ranks they hold.
type job struct {
	user, id  string
	worldSize int
}

// mergePacks makes one run of a folder and its packs, wherever they are and whatever
// their names. The copy that holds most stands for all.
func mergePacks(records []record) []Run {
	slices.SortStableFunc(records, func(a, b record) int {
		return cmp.Or(cmp.Compare(b.Ranks, a.Ranks), cmp.Compare(b.Run.Elapsed, a.Run.Elapsed),
			cmp.Compare(a.Run.Pack, b.Run.Pack))
	})
	var kept []*record
	byProcess, byJob := map[process]*record{}, map[job][]*record{}
	for i := range records {
		r := &records[i]
		key := job{r.Run.User, r.Run.JobID, r.Run.WorldSize}
		fuller := byProcess[r.First]
		if fuller == nil && r.First.Rank > 0 {
			fuller = holderOf(r.First, byJob[key])
		}
		if fuller != nil && (r.isPack() || fuller.isPack()) {
			fuller.Run.Pack = cmp.Or(fuller.Run.Pack, r.Run.Pack)
			continue
		}
		kept = append(kept, r)
		byProcess[r.First], byJob[key] = r, append(byJob[key], r)
	}
	all := make([]Run, len(kept))
	for i, r := range kept {
		all[i] = r.Run
	}
	return all
}

func (r *record) isPack() bool { return r.Run.Path == r.Run.Pack }

// holderOf returns the candidate that has a process's profile, or nil. It opens only
// those that began at about that time.
func holderOf(wanted process, candidates []*record) *record {
	const maxLaunchTime = 10 * time.Minute
	for _, candidate := range candidates {
		if time.Unix(0, wanted.StartUnixNs).Sub(candidate.Run.Start).Abs() > maxLaunchTime {
			continue
		}
		r, err := run.Open(candidate.Run.Path)
		if err != nil {
			continue
		}
		found, err := processOf(r, wanted.Rank)
		if err == nil && found == wanted {
			return candidate
		}
	}
	return nil
}
