package history

import "commlens/profiler/internal/fabric/attribution"

// Job is one launch, over its whole life.
type Job struct {
	Launch
	Name  string // unique in the history
	State State
	// Last is the time of its newest sample. Each running rank has one at or after Settled.
	Start, Last, Settled int64
	Ranks, Nodes         int // seen
	Partial              bool
	Sent                 attribution.Traffic
	WallS, CommS         float64
	id                   int64
}

func (v *View) jobs(condition string, arguments ...any) (jobs []*Job, err error) {
	var j Job
	err = v.each(`SELECT id, name, run, scheduler_id, user, program, world_size, snapshot_ms,
		state, start, last, settled, ranks, nodes, partial,
		p2p, one_sided, collective, wall_s, comm_s FROM jobs WHERE `+
		condition+" ORDER BY state = 2 DESC, start DESC, id", arguments,
		[]any{
			&j.id, &j.Name, &j.Run, &j.SchedulerID, &j.User, &j.Program,
			&j.WorldSize, &j.SnapshotMs, &j.State, &j.Start, &j.Last, &j.Settled,
			&j.Ranks, &j.Nodes, &j.Partial, &j.Sent[attribution.PointToPoint],
			&j.Sent[attribution.OneSided], &j.Sent[attribution.Collectives], &j.WallS, &j.CommS,
		}, func() error { jobs = append(jobs, new(j)); return nil })
	return jobs, err
}

const ranIn = "start < ?2 AND (last > ?1 OR state = ?3)"

// Jobs returns the jobs that ran in a span: running ones first, then the newest.
func (v *View) Jobs(span Span) ([]*Job, error) { return v.jobs(ranIn, span.From, span.To, Running) }

// JobsOn returns those of Jobs that had a rank on a node.
func (v *View) JobsOn(node string, span Span) ([]*Job, error) {
	return v.jobs(ranIn+" AND EXISTS (SELECT 1 FROM job_nodes WHERE job = id AND node = ?4)",
		span.From, span.To, Running, node)
}

// JobsNamed returns the job with a name, or else the steps of a scheduler's job.
func (v *View) JobsNamed(name string) ([]*Job, error) {
	jobs, err := v.jobs("name = ?", name)
	if err != nil || len(jobs) > 0 || name == "" {
		return jobs, err
	}
	return v.jobs("scheduler_id = ?", name)
}

// JobNodes returns the nodes of a job's ranks.
func (v *View) JobNodes(job *Job) (nodes []string, err error) {
	var node string
	err = v.each("SELECT node FROM job_nodes WHERE job = ?",
		[]any{job.id}, []any{&node}, func() error { nodes = append(nodes, node); return nil })
	return nodes, err
}

// Placement returns where a job's ranks are.
func (v *View) Placement(job *Job) (*attribution.Placement, error) {
	placement := new(attribution.Placement)
	var rank int
	var node string
	return placement, v.each("SELECT rank, node FROM ranks WHERE job = ?", []any{job.id}, []any{&rank, &node},
		func() error { placement.Place(rank, node); return nil })
}
