package export

import (
	"encoding/hex"
	"fmt"
	"maps"
	"strings"
	"testing"

	. "commlens/tests/internal/harness"
)

// perfettoContents is what the trace processor found in a file that it has no
// complaint about.
type perfettoContents struct {
	calls, regions, stuck map[string]uint64
	arrows                Matrix
	threads, heapPeaks    []string // "RANK NUMBER"
}

func (e *exportable) readPerfetto(t *testing.T, flags ...string) perfettoContents {
	t.Helper()
	path, _ := e.export(t, "perfetto", flags...)
	const unfinished = "extract_arg(arg_set_id, 'debug.unfinished')"
	count := func(where string) string {
		return "select sum(ifnull(extract_arg(arg_set_id, 'debug.polls'), 1)) || ' ' || hex(name) from slice where " + where + " group by name"
	}
	const ranked = `(select s.*, pid - 1000000 as r from slice s join thread_track k on s.track_id = k.id join thread using (utid) join process using (upid))`
	rows := QueryPerfetto(t, path,
		`select name || ' ' || value from stats where severity != 'info' and value > 0
		 union all select 'never ends: ' || name from slice where dur < 0
		 union all select 'points backwards' from flow join slice a on a.id = slice_out join slice b on b.id = slice_in where b.ts < a.ts`,
		count("category not in ('region', 'message', 'note', 'phase') and "+unfinished+" is null"), count("category = 'region'"), count(unfinished),
		`select a.r || ' ' || b.r || ' ' || count(*) || ' ' || sum(extract_arg(a.arg_set_id, 'debug.bytes'))
		 from flow join `+ranked+` a on a.id = slice_out join `+ranked+` b on b.id = slice_in group by a.r, b.r`,
		`select (pid - 1000000) || ' ' || count(*) from thread_track join thread using (utid) join process using (upid) group by pid order by pid`,
		`select (pid - 1000000) || ' ' || cast(max(value) as int) from counter join process_counter_track k on track_id = k.id join process using (upid)
		 where k.name = 'symmetric heap' group by pid order by pid`)
	CheckEqual(t, "Perfetto's complaints", rows[0], nil)
	byName := func(rows []string) map[string]uint64 {
		counts := map[string]uint64{}
		for _, row := range rows {
			number, name, _ := strings.Cut(row, " ")
			text, err := hex.DecodeString(name)
			Check(t, err)
			counts[string(text)] = ParseCount(t, number)
		}
		return counts
	}
	c := perfettoContents{byName(rows[1]), byName(rows[2]), byName(rows[3]), Matrix{}, rows[5], rows[6]}
	for _, row := range rows[4] {
		var from, to int
		var messages, bytes uint64
		_, err := fmt.Sscan(row, &from, &to, &messages, &bytes)
		Check(t, err)
		c.arrows.Add(from, to, messages, bytes)
	}
	if len(c.calls)+len(c.stuck) == 0 {
		t.Error("Perfetto found no call")
	}
	return c
}

func (e *exportable) checkPerfetto(t *testing.T) {
	got := e.readPerfetto(t)
	var threads, heapPeaks []string
	for _, p := range e.profiles {
		threads = append(threads, fmt.Sprint(p.Rank, len(p.Threads)))
		if p.Symmetric.Allocations > 0 {
			heapPeaks = append(heapPeaks, fmt.Sprint(p.Rank, p.Symmetric.PeakBytes))
		}
	}
	CheckEqual(t, "calls", got.calls, e.calls)
	CheckEqual(t, "regions", got.regions, e.regions)
	CheckEqual(t, "unfinished calls", got.stuck, e.stuck)
	arrows := maps.Clone(e.arrived)
	for pair, sent := range e.messages {
		if sent.Messages == arrows[pair].Messages {
			arrows[pair] = sent // MPICH tells only the sender the size of an MPI_Isendrecv
		}
	}
	CheckEqual(t, "arrows", got.arrows, arrows)
	CheckEqual(t, "threads", got.threads, threads)
	CheckEqual(t, "heap peaks", got.heapPeaks, heapPeaks)
}
