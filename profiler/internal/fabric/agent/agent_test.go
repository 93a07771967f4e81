package agent

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"commlens/profiler/format"
	"commlens/profiler/internal/fabric"
	"commlens/profiler/internal/runtest"
)

func write(t testing.TB, root string, files map[string]string) {
	for name, content := range files {
		runtest.Check(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o777))
		runtest.Check(t, os.WriteFile(filepath.Join(root, name), []byte(content+"\n"), 0o666))
	}
}

func TestPortsCPUAndMemory(t *testing.T) {
	root := t.TempDir()
	write(t, root+"/sys/class", map[string]string{
		"infiniband/mlx5_0/ports/1/state": "4: ACTIVE", "infiniband/mlx5_0/ports/1/rate": "56 Gb/sec (4X FDR)",
		"infiniband/mlx5_0/ports/1/counters/port_xmit_data":          "5000000000",
		"infiniband/mlx5_0/ports/1/counters/port_rcv_data":           "4294967295",
		"infiniband/mlx5_0/ports/1/counters/port_xmit_wait":          "N/A (no PMA)",
		"infiniband/mlx5_0/ports/1/counters/link_downed":             "255",
		"infiniband/mlx5_0/ports/1/counters/symbol_error/unreadable": "",
		"infiniband/mlx5_0/ports/2/state":                            "1: DOWN",
		"infiniband/mlx5_0/ports/2/rate":                             "10 Gb/sec (4X)",
		"infiniband/mlx5_0/ports/2/counters/port_xmit_data":          "1",
		"infiniband/mlx5_0/ports/2/counters_ext/port_xmit_data_64":   "2",
		"infiniband/mlx5_1/ports/1/state":                            "4: ACTIVE",
		"infiniband/mlx5_1/ports/1/link_layer":                       "Ethernet",
		"infiniband/mlx5_1/ports/1/rate":                             "40 Gb/sec (4X QDR)",
		"infiniband/broken/ports":                                    "",
		"net/eth0/type":                                              "1", "net/eth0/carrier": "1",
		"net/eth0/speed": "25000", "net/eth0/statistics/tx_bytes": "4294967295",
		"net/eth1/type": "1", "net/eth1/speed": "-1", "net/lo/type": "772", "net/ib0/type": "32", "net/bonding_masters": "",
	})
	write(t, root+"/proc", map[string]string{
		"stat":    "cpu  100 20 30 1000 50 1 2 3 77 0\ncpu0 1\ncpu1 1\nctxt 5",
		"meminfo": "MemTotal:   8 kB\nMemFree: 1 kB\nMemAvailable:  3 kB",
	})
	a, err := New(Options{Root: root})
	runtest.Check(t, err)
	report := a.Report(t.Context())
	var got []string
	for _, p := range report.Ports {
		got = append(got, fmt.Sprintf("%s %s/%d %v %.1f %v %d %v", p.Kind, p.Device, p.Port, p.Up, p.Speed*8/1e9,
			p.Counters.Known.Names(), p.Counters.Values[fabric.XmitBytes], p.Counters.Stuck.Names()))
	}
	runtest.Equal(t, "ports", got, []string{
		"infiniband mlx5_0/1 true 54.5 [xmit_bytes rcv_bytes link_downed] 20000000000 [rcv_bytes link_downed]",
		"infiniband mlx5_0/2 false 0.0 [xmit_bytes] 8 []",
		"roce mlx5_1/1 true 40.0 [] 0 []",
		"ethernet eth0/1 true 25.0 [xmit_bytes] 4294967295 []",
		"ethernet eth1/1 false 0.0 [] 0 []",
	})
	runtest.Equal(t, "CPU", *report.CPU, fabric.CPU{Count: 2, BusyS: 1.56, TotalS: 12.06})
	runtest.Equal(t, "memory", *report.Memory, fabric.Memory{TotalBytes: 8192, AvailableBytes: 3072})
}

func TestOnlyTheLowestEthernetDevicesAreNotVirtual(t *testing.T) {
	root := t.TempDir()
	virtual := func() map[string]bool {
		found := map[string]bool{}
		for _, port := range readPorts(root) {
			found[port.Device] = port.Virtual
		}
		return found
	}
	write(t, root+"/sys/class/net", map[string]string{"veth0/type": "1", "br0/type": "1", "br0/lower_veth0": ""})
	runtest.Equal(t, "in a container", virtual(), map[string]bool{"veth0": false, "br0": true})
	write(t, root+"/sys/class/net", map[string]string{
		"eno1/type": "1", "eno1/carrier": "1", "eno1/device": "", "bond0/type": "1", "bond0/lower_eno1": "",
	})
	runtest.Equal(t, "with hardware", virtual(), map[string]bool{"eno1": false, "bond0": true, "veth0": true, "br0": true})
}

// machine is a made-up node0, whose clock the test moves.
type machine struct {
	*watcher
	t         *testing.T
	root, dir string
	now       time.Time
}

func newMachine(t *testing.T, watched bool) *machine {
	m := &machine{t: t, root: t.TempDir(), dir: t.TempDir(), now: time.Now()}
	write(t, m.root, map[string]string{"proc/stat": fmt.Sprint("btime ", m.now.Unix()-100)})
	options := Options{Host: "NODE0.example.org", Root: m.root}
	if watched {
		options.Dirs = []string{m.dir, filepath.Dir(m.dir) + "/*"}
	}
	var err error
	m.watcher, err = newWatcher(options)
	runtest.Check(t, err)
	return m
}

func (m *machine) startProcess(pid, secondsAfterBoot int, environment ...string) {
	write(m.t, fmt.Sprint(m.root, "/proc/", pid), map[string]string{
		"stat":        fmt.Sprintf("%d (a) b) S 1 1 1 0 -1 0 0 0 0 0 150 50 0 0 20 0 2 0 %d 0 3 0", pid, 100*secondsAfterBoot),
		"task/9/comm": "commlens", "environ": strings.Join(environment, "\x00") + "\x00",
	})
}

func (m *machine) save(rank, size int, host, end string) string {
	p := runtest.NewRank(rank, size)
	p.Process.Host, p.Process.JobID, p.End.Kind = host, "77", end
	p.Times.StartUnixNs = m.now.Add(-10 * time.Second).UnixNano()
	path := filepath.Join(m.dir, fmt.Sprintf("commlens-%dp-abc", size), format.RankPath(rank, size, format.ProfileSuffix))
	runtest.Check(m.t, os.MkdirAll(filepath.Dir(path), 0o777))
	runtest.Check(m.t, format.WriteFile(path, p.Profile))
	return path
}

// after returns the ranks, each with whether it runs, and the problems.
func (m *machine) after(wait time.Duration) (string, string) {
	m.now = m.now.Add(wait)
	list := m.look(m.now)
	var ranks []string
	for _, r := range list.ranks {
		ranks = append(ranks, fmt.Sprint(r.Rank, map[bool]string{true: " runs", false: " ended"}[r.Running]))
	}
	return strings.Join(ranks, ", "), strings.Join(list.problems, "\n")
}

func (m *machine) expect(wait time.Duration, want string) {
	m.t.Helper()
	got, _ := m.after(wait)
	runtest.Equal(m.t, "the ranks", got, want)
}

func TestTheLivesOfRanks(t *testing.T) {
	m := newMachine(t, true)
	for rank := range 3 {
		m.startProcess(1000+rank, 50)
	}
	_, problems := m.after(0)
	runtest.Contains(t, problems, "for 3 profiled ranks")
	for rank, host := range []string{"node0", "node0", "node0", "node0", "node1"} {
		m.save(rank, 5, host, format.EndSnapshot)
	}
	m.expect(time.Second, "0 runs, 1 runs, 2 runs, 3 runs")
	first := m.look(m.now).ranks[0]
	runtest.Equal(t, "rank 0", []any{first.Run, first.Job, *first.CPUS, *first.ResidentBytes},
		[]any{"commlens-5p-abc", "77", 2.0, uint64(3 * os.Getpagesize())})

	m.save(0, 5, "node0", format.EndFinalize)
	runtest.Check(t, os.RemoveAll(m.root+"/proc/1000"))
	m.startProcess(1001, 101) // it was killed, and its id is used again
	m.expect(time.Second, "0 ended, 1 ended, 2 runs, 3 runs")
	// Rank 3 has no process to be seen, and has now missed two snapshots.
	m.expect(3*time.Minute, "0 ended, 1 ended, 2 runs, 3 ended")
	m.expect(3*time.Minute, "2 runs")
	runtest.Equal(t, "bytes held", m.heldBytes, len(m.look(m.now).ranks[0].File))
}

func TestALargeRunIsNotReadWhole(t *testing.T) {
	m := newMachine(t, false)
	m.save(5, 9000, "node1", format.EndSnapshot)
	m.save(8000, 9000, "node0", format.EndSnapshot)
	m.startProcess(9000, 50, "SLURM_PROCID=5", "PMI_RANK=8000", "PWD="+filepath.Dir(m.dir), "COMMLENS_DIR="+filepath.Base(m.dir))
	m.expect(0, "8000 runs")
	m.expect(time.Second, "8000 runs")
	for _, run := range m.runs {
		runtest.Equal(t, "other ranks read", len(run.passed), 0)
	}
}

func TestAnotherUsersRankIsFoundAmongUnsavedOnes(t *testing.T) {
	m := newMachine(t, true)
	m.save(2*readsInSearch+1, 1000, "node0", format.EndSnapshot)
	m.startProcess(1000+2*readsInSearch+1, 50)
	for _, want := range []string{"", "", "513 runs"} {
		m.expect(time.Second, want)
	}
}

func TestALargeJobThatSavesOnlyAtItsEndIsFound(t *testing.T) {
	m := newMachine(t, true)
	m.startProcess(1070, 50)
	m.expect(0, "")
	m.save(70, 100, "node0", format.EndFinalize)
	runtest.Check(t, os.RemoveAll(m.root+"/proc/1070"))
	m.expect(5*time.Second, "70 ended")
	m.expect(time.Second, "70 ended")
	runtest.Equal(t, "still sought", len(m.departed), 0)
}

func TestManyFoldersAreListedSeldom(t *testing.T) {
	m, scratch := newMachine(t, false), t.TempDir()
	for user := range 199 {
		runtest.Check(t, os.Mkdir(fmt.Sprint(scratch, "/", user), 0o777))
	}
	m.Dirs, m.dir = []string{scratch + "/*/profiles"}, scratch+"/ada/profiles"
	runtest.Check(t, os.Mkdir(filepath.Dir(m.dir), 0o777))
	m.expect(0, "")
	m.save(0, 1, "node0", format.EndSnapshot)
	m.expect(199*delayPerFolder, "")
	m.expect(time.Second, "0 runs")
}

func TestBadFilesSpoilNothing(t *testing.T) {
	m := newMachine(t, true)
	good := m.save(0, 6, "node0", format.EndFinalize)
	path := func(rank int) string { return strings.Replace(good, "rank-0", fmt.Sprint("rank-", rank), 1) }
	runtest.Check(t, syscall.Mkfifo(path(1), 0o666))
	runtest.Check(t, os.Symlink(good, path(2)))
	for rank, size := range map[int]int64{3: 100, 4: maxFileBytes + 1, 5: 0} {
		runtest.Check(t, os.WriteFile(path(rank), nil, 0o666))
		runtest.Check(t, os.Truncate(path(rank), size))
	}
	ranks, problems := m.after(0)
	runtest.Equal(t, "the ranks", ranks, "0 ended")
	runtest.Equal(t, problems, strings.Count(problems, "is left out"), 4)
}

func TestAHungFileSystemHoldsUpNoReport(t *testing.T) {
	a, err := New(Options{Root: t.TempDir()})
	runtest.Check(t, err)
	release := make(chan rankList)
	a.ranks.read = func() rankList { return <-release }
	for range 3 {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		runtest.Contains(t, strings.Join(a.Report(ctx).Problems, "\n"), "file system of the profiles is slow")
		cancel()
	}
	release <- rankList{}
	select {
	case release <- rankList{}:
		t.Error("a second reading was under way")
	default:
	}
}

func FuzzKernelFiles(f *testing.F) {
	f.Add("1 (a) S 1 1 1 0 -1 0 0 0 0 0 150 50 0 0 20 0 2 0 5 0 3 0\ncpu 1 2 3 4 5\nMemTotal: 1 kB\nMemAvailable: 1 kB")
	f.Add("100 Gb/sec (4X EDR)")
	root := f.TempDir()
	f.Fuzz(func(t *testing.T, content string) {
		write(t, root, map[string]string{
			"proc/stat": content, "proc/meminfo": content, "rate": content, "state": "4: ACTIVE", "counters/link_downed": content,
		})
		parseStat(content)
		readMemory(root)
		if cpu := readCPU(root); cpu != nil && cpu.BusyS > cpu.TotalS || readInfiniBand(root).Speed < 0 {
			t.Errorf("got %+v and %+v", cpu, readInfiniBand(root))
		}
	})
}
