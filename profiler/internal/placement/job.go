package placement

import (
	"fmt"
	"slices"
	"strings"

	"commlens/profiler/config"
	"commlens/profiler/format"
	"commlens/profiler/internal/analysis/summary"
	"commlens/profiler/internal/placement/hosts"
	"commlens/profiler/internal/traffic"
	"commlens/profiler/internal/units"
	"commlens/profiler/run"
)

// Job is what is known of the program to be placed.
type Job struct {
	Ranks int
	Flows []traffic.Flow

	// Only a run gives the rest.
	Hosts   []string       // by rank; nil unless all are known
	CPUs    map[string]int // by host
	Command []string       // nil unless all ranks run one, and it is known whole
	Notes   []string
}

// FromRun takes a job from the summary of its run.
func FromRun(s *summary.Summary) *Job {
	j := &Job{Ranks: s.WorldSize, CPUs: map[string]int{}, Flows: make([]traffic.Flow, 0, len(s.Matrix))}
	note := func(layout string, arguments ...any) { j.Notes = append(j.Notes, fmt.Sprintf(layout, arguments...)) }
	var matrixBytes, collectiveBytes uint64
	for _, cell := range s.Matrix {
		if cell.Bytes > 0 && cell.From != cell.To {
			j.Flows = append(j.Flows, traffic.Flow{From: cell.From, To: cell.To, Bytes: float64(cell.Bytes)})
			matrixBytes += cell.Bytes
		}
	}
	for _, rank := range s.Ranks {
		j.Hosts, j.CPUs[rank.Host] = append(j.Hosts, rank.Host), rank.HostCPUs
	}
	if len(s.Missing) > 0 {
		j.Hosts = nil
		note("The run is partial: it has no profile of %s, whose traffic is known only as far as others saw it.",
			run.NameRanks(s.Missing))
	} else if slices.ContainsFunc(s.Ranks, func(r summary.Rank) bool { return r.End != format.EndFinalize }) {
		note("The run is partial: it had not reached finalize, and may talk otherwise later on.")
	}
	const keptOfCommand = 16 << 10 // by a profile
	if programs := s.Job.Programs; len(programs) != 1 {
		note("The run has %d programs. Start them in the same order, in place of the launch line's one.", len(programs))
	} else if command := programs[0].Command; len(strings.Join(command, " ")) < keptOfCommand-1 {
		j.Command = command
		settings, _ := config.Parse([]string{"COMMLENS_NO_ARGUMENTS=" + s.Job.Settings["COMMLENS_NO_ARGUMENTS"]})
		if settings.NoArguments || strings.Contains(strings.Join(command, " "), config.Mask) {
			note("The run does not hold all of the program's arguments. Complete them in the launch line.")
		}
	}
	for _, call := range s.Calls {
		if call.Class == format.ClassCollective {
			collectiveBytes += call.BytesSent
		}
	}
	if collectiveBytes > matrixBytes {
		note("Collectives sent %s, against %s between pairs of ranks. "+
			"Their routes are unknown, so the placement does not weigh them.",
			units.Bytes(collectiveBytes), units.Bytes(matrixBytes))
	}
	const littleTime = 0.05
	if share := units.Share(s.Totals.Comm, s.Totals.Wall); share < littleTime && s.Totals.Wall > 0 {
		note("The run spent %s of its time in communication, so no placement can save more than that.",
			units.Percent(share))
	}
	return j
}

// OwnHosts returns the hosts that the job ran on, with a slot for each rank.
func (j *Job) OwnHosts() *hosts.List {
	list := &hosts.List{Source: "the run"}
	for _, name := range j.Hosts {
		list.Entries = append(list.Entries, hosts.Entry{Name: name, Slots: 1})
	}
	return list
}
