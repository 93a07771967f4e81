package record

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"commlens/profiler/format"
	. "commlens/tests/internal/harness"
	"commlens/tests/testbed"
)

func TestCommunicators(t *testing.T) {
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		profiles := Run(t, mpi, Job{Ranks: 4, Command: []string{Compile(t, mpi, "programs/communicators.c")}}).Profiles(t)
		holders := map[uint64][]int{} // of each id
		for rank, profile := range profiles {
			groups := map[string]bool{}
			for _, group := range profile.Groups {
				groups[fmt.Sprint(slices.Collect(format.Numbers(group.Members)))] = true
			}
			if len(groups) != len(profile.Groups) {
				t.Errorf("rank %d stores a group twice: %v", rank, profile.Groups)
			}
			var got []string
			for _, c := range profile.Communicators {
				if c.Site == format.None {
					continue
				}
				entry := fmt.Sprintf("%v freed %d", slices.Collect(format.Numbers(profile.Groups[c.Group].Members)), c.Freed)
				if c.Freed == 0 {
					entry += " " + c.Name
					holders[c.ID] = append(holders[c.ID], rank)
				}
				for _, call := range c.Collectives {
					if name := profile.Functions[call.Function].Name; !strings.HasPrefix(name, "MPI_Comm_") {
						entry += fmt.Sprintf(", %d %s of %d bytes", call.Count, name, call.BytesSent)
					}
				}
				got = append(got, entry)
			}
			half := fmt.Sprint([]int{2 + rank%2, rank % 2})
			want := []string{
				half + " freed 0 half, 3 MPI_Allreduce of 12 bytes",
				half + " freed 0 twin",
				half + " freed 5, 5 MPI_Barrier of 0 bytes",
				"[0 1 2 3] freed 15, 15 MPI_Barrier of 0 bytes",
				fmt.Sprintf("[%d] freed 20000, 20000 MPI_Barrier of 0 bytes", rank),
			}
			slices.Sort(got)
			if slices.Sort(want); !slices.Equal(got, want) {
				t.Errorf("rank %d:\n got %q\nwant %q", rank, got[:min(len(got), 10)], want)
			}
		}
		if got := slices.SortedFunc(maps.Values(holders), slices.Compare); fmt.Sprint(got) != "[[0 2] [0 2] [1 3] [1 3]]" {
			t.Errorf("got the ids %v, want one for each of 4 communicators, on both its members", holders)
		}
	})
}

func TestCallPaths(t *testing.T) {
	const source = "../programs/call_paths.c"
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		program := Compile(t, mpi, source, "-fomit-frame-pointer")
		for depth, want := range map[int][]uint64{1: {4}, 3: {1, 3}} {
			r := Run(t, mpi, Job{Ranks: 1, Command: []string{program}, Env: []string{fmt.Sprint("COMMLENS_DEPTH=", depth)}})
			profile := r.Profiles(t)[0]
			var got []uint64
			for _, site := range SitesIn(profile, "MPI_Barrier") {
				got = append(got, site.Count)
				foreign := slices.ContainsFunc(site.Stack, func(frame format.Frame) bool {
					return frame.Module == format.NoModule || profile.Modules[frame.Module].Path != program
				})
				if len(site.Stack) != depth || foreign {
					t.Errorf("got the stack %v in %v, want %d frames of the program", site.Stack, profile.Modules, depth)
				}
			}
			if slices.Sort(got); !slices.Equal(got, want) {
				t.Errorf("depth %d: got the counts %v, want %v", depth, got, want)
			}
			for _, site := range r.Report(t).SitesOf("MPI_Barrier") {
				if site.Function != "helper" || site.Line != LineOf(t, source, "MPI_Barrier") {
					t.Errorf("depth %d: got the site %+v, want the one in helper", depth, site)
				}
			}
		}
	})
}

func TestUnloadedPlugins(t *testing.T) {
	const host, plugin = "programs/unloading_host.c", "programs/unloaded_plugin.c"
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		first, second := Compile(t, mpi, plugin, "-shared", "-fPIC"), Compile(t, mpi, plugin, "-shared", "-fPIC", "-DSECOND")
		report := Run(t, mpi, Job{Ranks: 2, Command: []string{Compile(t, mpi, host), first, second, first}}).Report(t)
		CheckSite(t, report, plugin, "MPI_Barrier(MPI_COMM_WORLD", "plugin", 4)
		CheckSite(t, report, plugin, "MPI_Barrier(MPI_COMM_SELF", "plugin", 2)
		CheckSite(t, report, host, "MPI_Barrier(", "main", 2)
	})
}

// A busy machine only lengthens a wait, so times are bounded by the sleep from
// below and by the launch from above.
func TestTimes(t *testing.T) {
	const slept = uint64(290 * time.Millisecond)
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		program := Compile(t, mpi, "../programs/late_rank.c")
		began := time.Now()
		r := Run(t, mpi, Job{Ranks: 2, Command: []string{program}})
		elapsed := uint64(time.Since(began))
		profiles := r.Profiles(t)
		for rank, profile := range profiles {
			times, line := profile.Times, profile.Timeline
			if times.WallNs < slept || times.InitNs == 0 || times.InitNs+times.WallNs+times.FinalizeNs > elapsed ||
				times.StartUnixNs < began.UnixNano() || times.CostNs == 0 {
				t.Errorf("rank %d: got %+v in a launch of %d ns", rank, times, elapsed)
			}
			total := Sum(line.CommNs)
			if max(total, times.CommNs)-min(total, times.CommNs) > times.CommNs/100+1000 || slices.Max(line.CommNs) > line.BinNs+line.BinNs/100 {
				t.Errorf("rank %d: the timeline does not spread %d ns over its bins: %+v", rank, times.CommNs, line)
			}
			if got, want := [2]uint64{Sum(line.BytesSent), Sum(line.BytesReceived)}, [2][2]uint64{{1000, 0}, {0, 1000}}[rank]; got != want {
				t.Errorf("rank %d: the timeline sent and received %v, want %v", rank, got, want)
			}
		}
		waiting, late := profiles[0], profiles[1]
		if waiting.Times.CommNs < slept/2 || late.Times.WallNs-late.Times.CommNs < slept {
			t.Errorf("got %+v for the rank that waits, and %+v for the one that sleeps", waiting.Times, late.Times)
		}
		if bin := slices.Index(late.Timeline.BytesReceived, 1000); uint64(bin+1)*late.Timeline.BinNs < late.Times.BeginNs+slept {
			t.Errorf("the bytes arrive in bin %d of %d ns, before the sleep ends", bin, late.Timeline.BinNs)
		}
		report := r.Report(t)
		useful := func(rank int) float64 { return report.Ranks[rank].WallS - report.Ranks[rank].CommS }
		want := (useful(0) + useful(1)) / 2 / max(useful(0), useful(1))
		if got := report.Efficiency.LoadBalance; got < want-0.01 || got > want+0.01 {
			t.Errorf("got the load balance %v, want %v", got, want)
		}
	})
}

func TestProcessFacts(t *testing.T) {
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		command := []string{Compile(t, mpi, "../programs/call_paths.c"), "two words", ""}
		cpus, err := testbed.AllowedCPUs()
		Check(t, err)
		pinned := append([]string{NeedCommand(t, "taskset"), "-c", strconv.Itoa(cpus[0])}, command...)
		got := Run(t, mpi, Job{Ranks: 1, Command: pinned, Env: []string{"PBS_JOBID=4711.server"}}).Profiles(t)[0].Process
		host, err := os.Hostname()
		Check(t, err)
		library := map[string]string{testbed.OpenMPI: "Open MPI", testbed.MPICH: "MPI"}[mpi.Family]
		if got.Host != host || got.Program != "call_paths" || !slices.Equal(got.Command, command) || got.JobID != "4711.server" ||
			!slices.Equal(slices.Collect(format.Numbers(got.CPUs)), cpus[:1]) || !strings.Contains(strings.Join(got.Libraries, ""), library) {
			t.Errorf("got %+v, want %q on CPU %d of %s, in job 4711.server, with %s", got, command, cpus[0], host, library)
		}
	})
}

func TestNoEventIsLostOrKept(t *testing.T) {
	WithOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		var resident []uint64
		for _, rounds := range []uint64{300_000, 3_000_000} {
			r := Run(t, mpi, Job{Ranks: 1, Command: []string{Compile(t, mpi, "programs/flood.c"), fmt.Sprint(rounds)}})
			CheckCalls(t, r.Report(t), map[string]Totals{
				"MPI_Irecv": {rounds, 0, 4 * rounds}, "MPI_Send": {rounds, 4 * rounds, 0}, "MPI_Wait": {rounds},
			})
			resident = append(resident, r.Profiles(t)[0].Process.PeakResident)
		}
		if resident[0] == 0 || resident[1] > resident[0]+8<<20 {
			t.Errorf("ten times the calls took the peak resident memory from %d to %d bytes", resident[0], resident[1])
		}
	})
}
