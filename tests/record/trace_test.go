package record

import (
	"errors"
	"io"
	"maps"
	"os"
	"strings"
	"testing"

	"commlens/profiler/format"
	. "commlens/tests/internal/harness"
	"commlens/tests/testbed"
)

// tracedTotals adds a trace up as a profile does: calls by site, and traffic by
// peer.
type tracedTotals struct {
	calls   map[int]uint64
	peers   map[int]format.Peer
	records int
	end     string
}

func addUpTrace(t *testing.T, path string) tracedTotals {
	r, err := format.OpenTrace(path)
	Check(t, err)
	sum := tracedTotals{calls: map[int]uint64{}, peers: map[int]format.Peer{}}
	posted := map[uint64]format.Part{}
	move := func(kind format.PartKind, rank int, bytes uint64) {
		peer := sum.peers[rank]
		traffic := map[format.PartKind]*format.Traffic{
			format.PartSend: &peer.Sent, format.PartReceive: &peer.Received, format.PartPut: &peer.Put, format.PartGet: &peer.Got,
		}[kind]
		if traffic != nil && rank != format.NoRank {
			*traffic = format.Traffic{Messages: traffic.Messages + 1, Bytes: traffic.Bytes + bytes}
			peer.Rank = rank
			sum.peers[rank] = peer
		}
	}
	for record, err := r.Next(); !errors.Is(err, io.EOF); record, err = r.Next() {
		sum.records++
		if record.Site != format.None {
			sum.calls[record.Site] += max(record.Polls, 1)
		}
		for _, p := range record.Parts {
			switch begun := posted[p.Request]; {
			case p.Request != 0 && p.Kind <= format.PartReceive:
				posted[p.Request] = p
			case p.Kind == format.PartComplete && !p.Cancelled && begun.Kind == format.PartReceive:
				move(format.PartReceive, p.Peer, p.Bytes)
			case (p.Kind == format.PartComplete || p.Kind == format.PartAbandon) && !p.Cancelled && begun.Kind == format.PartSend && begun.Request != 0:
				move(format.PartSend, begun.Peer, begun.Bytes)
			case p.Kind == format.PartFetch:
				move(format.PartPut, p.Peer, p.Bytes)
				move(format.PartGet, p.Peer, p.Obtained)
			default:
				move(p.Kind, p.Peer, p.Bytes)
			}
		}
	}
	sum.end, err = r.End()
	Check(t, err)
	return sum
}

// checkTraces holds each trace against its profile, which other tests hold
// against arithmetic. It returns the bytes of trace per call.
func checkTraces(t *testing.T, r *Result) float64 {
	var size, count float64
	for _, p := range r.Profiles(t) {
		path := TracePath(r.RunDir(t), p)
		got := addUpTrace(t, path)
		calls, peers := map[int]uint64{}, map[int]format.Peer{}
		for i, site := range p.Sites {
			if count += float64(site.Count); site.Count > 0 {
				calls[i] = site.Count
			}
		}
		for _, peer := range p.Peers {
			peers[peer.Rank] = peer
		}
		if !maps.Equal(got.calls, calls) || !maps.Equal(got.peers, peers) || got.end != format.TraceComplete {
			t.Errorf("rank %d: the trace has %+v, the profile %v and %+v", p.Rank, got, calls, peers)
		}
		info, err := os.Stat(path)
		Check(t, err)
		size += float64(info.Size())
	}
	return size / count
}

func TestATraceAddsUpToItsProfile(t *testing.T) {
	t.Parallel()
	for name, ranks := range map[string]int{"point_to_point": 4, "requests": 4, "one_sided": 4, "callbacks": 2, "threads": 2} {
		t.Run(name, func(t *testing.T) {
			ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
				program := Compile(t, mpi, "../programs/"+name+".c", "-pthread")
				checkTraces(t, RunTraced(t, mpi, ranks, program))
			})
		})
	}
}

func TestEmptyPollsShareARecord(t *testing.T) {
	WithOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		r := RunTraced(t, mpi, 1, Compile(t, mpi, "../programs/traced.c"), "poll")
		checkTraces(t, r)
		if records := addUpTrace(t, TracePath(r.RunDir(t), r.Profiles(t)[0])).records; records > 1000 {
			t.Errorf("100,000 polls took %d records", records)
		}
	})
}

func TestATraceStopsAtItsLimit(t *testing.T) {
	t.Parallel()
	WithOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		r := Run(t, mpi, Job{Ranks: 2, Command: []string{Compile(t, mpi, "../programs/traced.c"), "send"}, Env: []string{Tracing, "COMMLENS_TRACE_LIMIT=20kB"}})
		for _, p := range r.Profiles(t) {
			path := TracePath(r.RunDir(t), p)
			if got, size := addUpTrace(t, path), len(ReadText(t, path)); got.end != format.TraceLimit || size > 20_000 || size < 15_000 {
				t.Errorf("rank %d: %d bytes, ending %s", p.Rank, size, got.end)
			}
		}
		if got := r.Report(t).Call("MPI_Send"); got.Count != 2*100_000 {
			t.Errorf("the profile has %+v", got)
		}
		if strings.Count(r.Stderr, "COMMLENS_TRACE_LIMIT") != 1 {
			t.Errorf("want one word of the limit, got %q", r.Stderr)
		}
	})
}

func TestATraceOutlivesSIGKILL(t *testing.T) {
	t.Parallel()
	WithOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		r := Launch(t, mpi, Job{Ranks: 1, Command: []string{Compile(t, mpi, "../programs/traced.c"), "kill"}, Env: []string{Tracing}})
		got := addUpTrace(t, TracePath(r.RunDir(t), &format.Profile{WorldSize: 1}))
		// Of its 100,000 calls, at most a ring and a block were still in memory.
		if got.end != format.TraceCut || got.records < 70_000 {
			t.Errorf("got %d records, ending %s", got.records, got.end)
		}
	})
}

func TestLAMMPSTraceIsSmall(t *testing.T) {
	WithLibrary(t, testbed.OpenMPI, func(t *testing.T, mpi *testbed.MPI) {
		NeedDebian(t, mpi)
		input := NeedFile(t, "/usr/share/lammps/examples/melt/in.melt")
		r := RunTraced(t, mpi, 4, NeedCommand(t, "lmp"), "-in", input, "-log", "none")
		perCall := checkTraces(t, r)
		t.Logf("%.2f bytes per call", perCall)
		if perCall > 6 {
			t.Errorf("the trace takes %.2f bytes per call, want at most 6", perCall)
		}
	})
}
