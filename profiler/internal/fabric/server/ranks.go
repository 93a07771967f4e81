package server

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"time"

	"commlens/profiler/format"
	"commlens/profiler/internal/fabric"
	"commlens/profiler/internal/fabric/attribution"
	"commlens/profiler/internal/fabric/history"
)

// reportedRank is a rank in a report, before it is known to be news.
type reportedRank struct {
	history.Sample
	key    profileKey
	began  time.Time // by its agent's clock
	totals *attribution.Totals
	detail *attribution.Detail // nil if the profile is stored, and then Sample has only its Process
}

// profileKey is the same in two reports if there is nothing new to store of a rank.
type profileKey struct {
	run, user string
	digest    uint64
	running   bool
}

var digestSeed = maphash.MakeSeed()

func keyOf(rank *fabric.Rank) profileKey {
	return profileKey{rank.Run, rank.User, maphash.Bytes(digestSeed, rank.File), rank.Running}
}

// origin is whose a profile is.
type origin struct {
	process history.Process
	began   time.Time
}

// liveRank is a rank that its agent still reports.
type liveRank struct {
	savedNs int64
	state   history.State
	seen    time.Time
	agent   *agent
	// The last that were known: a rank's final profile outlives its process.
	cpuS, cpuOverS, resident float64
}

// profileTimeout is how long a rank's next profile may take before it counts as missed.
func (s *Server) profileTimeout(snapshotMs int64) int64 {
	const slack = 2000
	return 2*(snapshotMs+s.AgentInterval.Milliseconds()) + slack
}

// summariseRanks reduces a report's profiles, and moves them to the server's clock
// if the agent's cannot be right. It decodes one at a time, and none that is stored.
// One that is damaged becomes a problem of the report.
func (s *Server) summariseRanks(
	report *fabric.Report, stored map[profileKey]origin, asked, answered time.Time,
) []reportedRank {
	const tolerance = 50 * time.Millisecond
	var ahead time.Duration
	if report.Time.Before(asked.Add(-tolerance)) || report.Time.After(answered.Add(tolerance)) {
		ahead = report.Time.Sub(asked.Add(answered.Sub(asked) / 2))
	}
	var ranks []reportedRank
	for _, rank := range report.Ranks {
		var r reportedRank
		key := keyOf(&rank)
		if known, ok := stored[key]; ok {
			r.Process, r.began, r.totals = known.process, known.began, new(attribution.Totals)
		} else if profile, err := format.Decode(rank.File); err == nil {
			r = s.summariseRank(&rank, profile, report.Time, ahead)
		} else {
			report.Problems = append(report.Problems, fmt.Sprintf("rank %d of %s: %v", rank.Rank, rank.Run, err))
			continue
		}
		r.key = key
		if rank.CPUS != nil {
			r.totals.CPUS, r.totals.CPUOverS = *rank.CPUS, report.Time.Sub(r.began).Seconds()
		}
		if rank.ResidentBytes != nil {
			r.totals.Resident = float64(*rank.ResidentBytes)
		}
		ranks = append(ranks, r)
	}
	return ranks
}

// summariseRank takes the time by the agent's clock, and how far that is ahead.
func (s *Server) summariseRank(rank *fabric.Rank, p *format.Profile, now time.Time, ahead time.Duration) reportedRank {
	start := time.Unix(0, p.Times.StartUnixNs)
	// Its start gives a rank's age, which a step of the node's clock since then
	// would falsify; but no profile is from the future.
	age := time.Duration(min(p.Times.SavedNs, uint64(oldestRank)))
	if latest := now.Add(-age); start.After(latest) {
		start = latest
	}
	r := reportedRank{began: start, Sample: history.Sample{
		Launch: history.Launch{
			Run: rank.Run, SchedulerID: rank.Job, User: rank.User, Program: rank.Program,
			WorldSize: p.WorldSize, SnapshotMs: int64(min(p.Times.SnapshotNs, uint64(oldestRank)) / 1e6),
		},
		Process: history.Process{Run: rank.Run, User: rank.User, Rank: p.Rank, PID: rank.PID, StartNs: p.Times.StartUnixNs},
		Start:   start.Add(-ahead).UnixMilli(), SavedNs: int64(age),
	}}
	r.MaxInterval = s.profileTimeout(r.SnapshotMs)
	switch {
	case p.End.Kind != format.EndSnapshot:
		r.State = history.Ended
	case rank.Running:
		r.State = history.Running
	default:
		r.State = history.Lost
	}
	for _, gap := range p.Gaps {
		r.Partial = r.Partial || gap.Partial
	}
	r.totals, r.detail = attribution.Summarise(p)
	return r
}

const oldestRank = 10 * 365 * 24 * time.Hour

// recordRanks stores the profiles that are new, and gives up on the ranks that their
// agents have stopped reporting.
func (s *Server) recordRanks(arrived []*fetchResult) error {
	live := s.agents.ranks
	var samples []*history.Sample
	for _, result := range arrived {
		result.agent.stored = nil
		for i := range result.ranks {
			r := &result.ranks[i]
			known := live[r.Process]
			if known == nil && r.detail == nil {
				continue // it was given up, and is read again in the next report
			} else if known == nil {
				known = &liveRank{savedNs: -1}
				live[r.Process] = known
			}
			known.seen, known.agent = result.at, result.agent
			if r.totals.CPUOverS > 0 {
				known.cpuS, known.cpuOverS = r.totals.CPUS, r.totals.CPUOverS
			}
			known.resident = cmp.Or(r.totals.Resident, known.resident)
			if r.detail == nil || r.SavedNs < known.savedNs || r.SavedNs == known.savedNs && r.State == known.state {
				continue
			}
			r.Node = result.agent.name
			r.totals.CPUS = known.cpuS
			r.totals.CPUOverS = known.cpuOverS
			r.totals.Resident = known.resident
			if err := r.Fill(r.totals, r.detail); err != nil {
				return err
			}
			samples = append(samples, &r.Sample)
		}
	}
	var gone []history.Process
	now := s.clock()
	for process, rank := range live {
		missed := rank.agent.failure != nil || rank.agent.reported.After(rank.seen)
		if missed && now.Sub(rank.seen).Milliseconds() > s.profileTimeout(0) {
			gone = append(gone, process)
		}
	}
	if err := s.store.AddSamples(samples, gone); err != nil {
		return err
	}
	for _, sample := range samples {
		live[sample.Process].savedNs, live[sample.Process].state = sample.SavedNs, sample.State
	}
	for _, process := range gone {
		delete(live, process)
	}
	for _, result := range arrived {
		result.agent.stored = make(map[profileKey]origin, len(result.ranks))
		for i := range result.ranks {
			if r := &result.ranks[i]; live[r.Process] != nil {
				result.agent.stored[r.key] = origin{r.Process, r.began}
			}
		}
	}
	return nil
}
