package history

import (
	"fmt"
	"maps"
	"slices"

	"commlens/profiler/internal/fabric/attribution"
)

// State is how far a rank or a job is. A job has the highest of its ranks'.
type State int

// The states.
const (
	Ended State = iota
	Lost        // its profiles stopped coming before it ended
	Running
)

// Launch is what the ranks of a job have in common.
type Launch struct {
	Run, SchedulerID, User, Program string
	WorldSize                       int
	SnapshotMs                      int64 // between a rank's profiles
}

// Process identifies one rank of one launch.
type Process struct {
	Run     string
	User    string // so that no other user can add to the rank
	Rank    int
	PID     int
	StartNs int64 // by its own clock
}

// Sample is one profile of a rank.
type Sample struct {
	Launch
	Process Process
	Node    string
	Start   int64 // by the server's clock
	SavedNs int64 // since the start
	State   State
	Partial bool
	// MaxInterval is the longest time since the sample before that is not a gap.
	MaxInterval    int64
	sent           attribution.Traffic
	wallS, commS   float64
	totals, detail []byte
}

// Fill gives a sample its content.
func (s *Sample) Fill(totals *attribution.Totals, detail *attribution.Detail) (err error) {
	s.sent, s.wallS, s.commS = totals.Sent(), totals.WallS, totals.CommS
	s.totals, err = pack(totals)
	if err == nil {
		s.detail, err = pack(detail)
	}
	return err
}

// The tiers of samples that are not like a frame's.
const (
	boundaryTier = 4  // beside a gap or a change of routes
	newest       = 99 // stays for as long as its job
)

// AddSamples stores the samples that are newer than their ranks' last, and marks
// some ranks as lost if they were running. It takes many short transactions, so that
// no sweep waits long; after a failure it can be given the same samples again.
func (s *Store) AddSamples(samples []*Sample, lost []Process) error {
	touched := map[int64]bool{}
	err := inBatches(s, samples, 128, func(v *View, sample *Sample) error {
		job, err := v.addSample(sample)
		touched[job] = true
		return err
	})
	if err != nil {
		return err
	}
	err = inBatches(s, lost, 512, func(v *View, process Process) error {
		rank, err := v.findRank(process)
		touched[rank.job] = true
		if err == nil {
			_, err = v.exec("UPDATE ranks SET state = ? WHERE id = ? AND state = ?", Lost, rank.id, Running)
		}
		return err
	})
	if err != nil {
		return err
	}
	return inBatches(s, slices.Collect(maps.Keys(touched)), 16, func(v *View, job int64) error {
		_, err := v.exec(sumUpJobs+"id = ?2", Running, job)
		return err
	})
}

const sumUpJobs = `UPDATE jobs SET (start, state, last, settled, ranks, nodes, partial, p2p, one_sided, collective, wall_s, comm_s) =
	(SELECT min(start), max(state), max(last), coalesce(min(last) FILTER (WHERE state = ?1), max(last)), count(*),
		(SELECT count(*) FROM job_nodes WHERE job = jobs.id), max(partial),
		sum(p2p), sum(one_sided), sum(collective), sum(wall_s), sum(comm_s)
	FROM ranks WHERE job = jobs.id) WHERE `

func inBatches[T any](s *Store, items []T, size int, change func(*View, T) error) error {
	for batch := range slices.Chunk(items, size) {
		err := s.write(func(v *View) error {
			for _, item := range batch {
				if err := change(v, item); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// LoseRanks marks as lost all that an earlier server left running. Those that still
// are come back with their next samples.
func (s *Store) LoseRanks() error {
	return s.write(func(v *View) error {
		_, err := v.exec("UPDATE ranks SET state = ?2 WHERE state = ?1 AND "+
			"job IN (SELECT id FROM jobs WHERE state = ?1)", Running, Lost)
		if err == nil {
			_, err = v.exec(sumUpJobs+"state = ?1", Running)
		}
		return err
	})
}

// rankRow is a stored rank; its id is 0 if there is none.
type rankRow struct{ id, job, start, last, savedNs int64 }

func (v *View) findRank(p Process) (r rankRow, err error) {
	err = v.one(`SELECT r.id, r.job, r.start, r.last, r.saved_ns FROM jobs j CROSS JOIN ranks r
		WHERE j.run = ? AND j.user = ? AND r.job = j.id AND r.rank = ? AND r.pid = ? AND r.start_ns = ?`,
		[]any{p.Run, p.User, p.Rank, p.PID, p.StartNs}, &r.id, &r.job, &r.start, &r.last, &r.savedNs)
	return r, err
}

// addRank finds the rank's job, or starts one. Runs in different folders can have
// one name, so a job must also lack the rank and have started at about its time.
func (v *View) addRank(s *Sample) (r rankRow, err error) {
	r = rankRow{start: s.Start, last: s.Start, savedNs: -1}
	err = v.one(`SELECT id FROM jobs WHERE run = ?1 AND user = ?2 AND world_size = ?3 AND scheduler_id = ?4
		AND abs(start - ?5) < ?6
		AND NOT EXISTS (SELECT 1 FROM ranks WHERE job = jobs.id AND rank = ?7) ORDER BY abs(start - ?5) LIMIT 1`,
		[]any{s.Run, s.User, s.WorldSize, s.SchedulerID, s.Start, hour, s.Process.Rank}, &r.job)
	for attempt := 1; err == nil && r.job == 0; attempt++ {
		name := s.Run
		if attempt > 1 {
			name = fmt.Sprintf("%s~%d", s.Run, attempt)
		}
		err = v.one(`INSERT INTO jobs (name, run, scheduler_id, user, program, world_size, snapshot_ms, start, last, settled, state)
			VALUES (?, ?, ?, ?, ?, ?, ?, ?8, ?8, ?8, ?9) ON CONFLICT DO NOTHING RETURNING id`,
			[]any{name, s.Run, s.SchedulerID, s.User, s.Program, s.WorldSize, s.SnapshotMs, s.Start, Running}, &r.job)
	}
	if err == nil {
		_, err = v.exec("INSERT OR IGNORE INTO job_nodes VALUES (?, ?)", r.job, s.Node)
	}
	if err == nil {
		r.id, err = v.exec("INSERT INTO ranks (job, rank, node, pid, start_ns, start, last) VALUES (?, ?, ?, ?, ?, ?, ?)",
			r.job, s.Process.Rank, s.Node, s.Process.PID, s.Process.StartNs, s.Start, s.Start)
	}
	return r, err
}

func (v *View) addSample(s *Sample) (job int64, err error) {
	r, err := v.findRank(s.Process)
	if err == nil && r.id == 0 {
		r, err = v.addRank(s)
	}
	switch {
	case err != nil || s.SavedNs < r.savedNs:
		return r.job, err
	case s.SavedNs == r.savedNs:
		_, err = v.exec("UPDATE ranks SET state = ? WHERE id = ?", s.State, r.id)
		return r.job, err
	}
	at := max(r.start+s.SavedNs/1e6, r.last+1)
	afterGap := at-r.last > s.MaxInterval
	// The sample before is kept for as long as the longest stretch that it ends.
	var marked bool
	err = v.one(`SELECT ?3 OR after_gap OR EXISTS (SELECT 1 FROM epochs WHERE since <= ?4 AND
			since > coalesce((SELECT max(at) FROM samples WHERE rank = ?1 AND at < ?2), ?2))
		FROM samples WHERE rank = ?1 AND at = ?2`, []any{r.id, r.last, afterGap, at}, &marked)
	tier := 0
	for tier+1 < len(tiers) && (bucketEnd(tier+1, r.last) < at || marked && tier < boundaryTier) {
		tier++
	}
	if err == nil {
		_, err = v.exec("UPDATE samples SET tier = ? WHERE rank = ? AND at = ?", tier, r.id, r.last)
	}
	if err == nil {
		_, err = v.exec("INSERT INTO samples VALUES (?, ?, ?, ?, ?, ?)", r.id, at, newest, afterGap, s.totals, s.detail)
	}
	if err == nil {
		_, err = v.exec("UPDATE ranks SET (saved_ns, last, state, partial, p2p, one_sided, "+
			"collective, wall_s, comm_s) = (?, ?, ?, ?, ?, ?, ?, ?, ?) WHERE id = ?",
			s.SavedNs, at, s.State, s.Partial, s.sent[attribution.PointToPoint],
			s.sent[attribution.OneSided], s.sent[attribution.Collectives], s.wallS, s.commS, r.id)
	}
	return r.job, err
}
