package tests

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"commlens/profiler/format"
	"commlens/tests/testbed"
)

// syntheticRun writes a run of 10 s, in which each rank sends 1 KiB to the next
// and communicates for 4 s, after change has had its say.
func syntheticRun(t *testing.T, size int, change func(*format.Profile)) string {
	t.Helper()
	const second, perNode = 1_000_000_000, 64
	dir := t.TempDir()
	for rank := range size {
		p := &format.Profile{
			Rank: rank, WorldSize: size, End: format.End{Kind: format.EndFinalize},
			Process: format.Process{
				Host: fmt.Sprint("node", rank/perNode), Program: "app", HostCPUs: perNode, PeakResident: 1 << 30,
				CPUs: []format.Range{{First: rank % perNode, Stride: 1, Count: 1}},
			},
			Times:     format.Times{SavedNs: 10 * second, WallNs: 10 * second, CommNs: 4 * second},
			Functions: []format.Function{{Name: "MPI_Send", Class: format.ClassPointToPoint}},
			Modules:   []format.Module{{Path: "/nowhere/app"}}, Regions: []format.Region{{}},
			Sites: []format.Site{{Stack: []format.Frame{{Address: 1}}, Count: 1, TimeNs: 4 * second, BytesSent: 1024}},
			Peers: []format.Peer{{Rank: (rank + 1) % size, Sent: format.Traffic{Messages: 1, Bytes: 1024}}},
		}
		change(p)
		encoded, err := format.Encode(p)
		check(t, err)
		path := filepath.Join(dir, format.RankPath(rank, size, format.ProfileSuffix))
		check(t, os.MkdirAll(filepath.Dir(path), 0o777))
		check(t, os.WriteFile(path, encoded, 0o666))
	}
	return dir
}

func TestPageKeepsNamesAsText(t *testing.T) {
	const name = `</script><!--<img src=x.png onerror="console.error(1)">&amp;{{script}}`
	b := newTab(t)
	dir := syntheticRun(t, 3, func(p *format.Profile) {
		p.Process.Host, p.Process.Program, p.Process.User, p.Modules[0].Path = name, name, "\u202e\x1b"+name, name
		p.Process.Command, p.Process.Libraries, p.Process.Settings = []string{name}, []string{name}, map[string]string{name: name}
		p.Functions[0].Name = name
		p.Regions = append(p.Regions, format.Region{Name: name, Count: 1, TimeNs: 1})
		p.Files = []format.File{{Name: name, Opens: 1}}
		p.Communicators = []format.Communicator{{ID: 1, Name: name, Group: format.None, RemoteGroup: format.None, Collectives: []format.Collective{{Count: 1}}}}
		p.Gaps = []format.Gap{{Kind: "other", Message: name, Count: 1}}
		p.End.Kind = format.EndSnapshot
		p.Threads = []format.Thread{{InFlight: &format.Operation{Kind: format.OperationReceive, Peer: 2, Tag: 7, Communicator: format.None}}}
	})
	check(t, os.Remove(filepath.Join(dir, format.RankPath(1, 3, format.ProfileSuffix))))
	b.open(pageOf(t, "names", dir))
	for _, section := range []string{"h1", "#findings", "#ranks", "#calls", "#sites", "#regions", "#communicators", "#files"} {
		b.shows(section, name)
	}
	b.shows("#job", `\u202e\x1b`+name, name+"="+name)
	b.shows("#findings", "Partial", "from rank 2, tag 7")
	b.press("#ranks canvas", kb.ArrowRight)
	b.shows("#ranks .tip", "Rank 1 No data")
	b.exercise()
	if got := b.js("return [$$('img').length, $$('script').length]"); got != "0,2" {
		t.Errorf("got %s images and scripts, want only the page's own 2 scripts", got)
	}

	b.open(pageOf(t, "idle", syntheticRun(t, 1, func(p *format.Profile) { p.Sites, p.Peers, p.Times = nil, nil, format.Times{} })))
	b.shows("#findings", "Nothing stands out.")
	b.exercise()
}

// Enough for every plot and table to be at its limit. Most of a larger run's time
// goes to its files.
var pageRanks = flag.Int("page-ranks", 8192, "the `ranks` of the large page: a power of two, from 8192")

// writeTrace gives a synthetic rank a trace, which has its call in the middle.
func writeTrace(t *testing.T, dir string, p *format.Profile) {
	t.Helper()
	w := format.NewTraceWriter(format.TraceHeader{Rank: p.Rank, WorldSize: p.WorldSize, Host: p.Process.Host})
	w.Define(p)
	computing, end := p.Times.WallNs-p.Times.CommNs, p.Times.WallNs
	w.Add(&format.Record{Site: format.None, Parts: []format.Part{{Kind: format.PartInit}}})
	w.Add(&format.Record{EnterNs: computing / 2, ExitNs: end - computing/2})
	w.Add(&format.Record{Site: format.None, EnterNs: end, ExitNs: end, Parts: []format.Part{{Kind: format.PartFinalize}}})
	encoded, err := w.Block(format.TraceComplete)
	check(t, err)
	check(t, os.WriteFile(filepath.Join(dir, format.RankPath(p.Rank, p.WorldSize, format.TraceSuffix)), encoded, 0o666))
}

func TestPageOfManyRanks(t *testing.T) {
	const slow, tracedRanks = 5001, 512
	b, size := newTab(t), *pageRanks
	var traced []*format.Profile
	dir := syntheticRun(t, size, func(p *format.Profile) {
		for _, distance := range []int{-1, 64, -64, 256, -256, 512, -512, 1024, -1024} {
			p.Peers = append(p.Peers, format.Peer{Rank: (p.Rank + distance + size) % size, Sent: format.Traffic{Messages: 1, Bytes: 1024}})
		}
		if p.Rank == slow {
			p.Times.CommNs /= 4
		}
		if p.Rank < tracedRanks {
			traced = append(traced, p)
		}
	})
	for _, p := range traced {
		writeTrace(t, dir, p)
	}
	path := pageOf(t, "large", dir)
	bytes := len(readText(t, path))
	if bytes >= 10_000_000 {
		t.Errorf("the page has %d bytes, want under 10 MB", bytes)
	}
	b.open(path)
	t.Logf("%d ranks: %d bytes; %s", size, bytes, b.js(`
		const redraws = $$("canvas").map((canvas) => {
			const start = performance.now();
			for (const key of ["0", "Escape"]) canvas.dispatchEvent(new KeyboardEvent("keydown", { key }));
			return performance.now() - start;
		});
		return "loaded in " + performance.getEntriesByType("navigation")[0].duration.toFixed() + " ms; slowest redraw " + Math.max(...redraws).toFixed() + " ms"`))
	// What keeps it responsive is that nothing on it grows with the ranks.
	if got := b.js("return $$('*').length < 5000"); got != "true" {
		t.Error("the page has 5,000 elements or more")
	}
	b.shows("header", fmt.Sprintf("%d MiB in", 10*size/1024))
	b.shows("#ranks tbody tr:first-child", "5001 node78 9 9.00 s 1.00 s")
	// Each node's 64 ranks send to the next node's, and its last to the next rank.
	b.press("#matrix select", kb.ArrowDown)
	b.press("#matrix canvas", strings.Repeat("+", 9)+kb.ArrowRight)
	b.shows("#matrix .tip", "node0 → node1", "Messages: 65")
	b.press("#timeline canvas", "0")
	b.shows("#timeline .tip", "Ranks 0–1 at 5.00 s", "Send, receive: 100%")
	b.press("#timeline canvas", strings.Repeat(kb.ArrowRight, 16))
	b.shows("#timeline .tip", "at 7.50 s", "Computing: 100%")
	b.exercise()
}

func TestPageFlags(t *testing.T) {
	dir := syntheticRun(t, 1, func(*format.Profile) {})
	path := filepath.Join(t.TempDir(), "page.html")
	if got := reportOf(t, dir, "--html", path).WorldSize; got != 1 {
		t.Errorf("with --json too, got the world size %d, want 1", got)
	}
	if outputOf(t, testbed.Tool(), "report", dir, "--html", "-") != readText(t, path) {
		t.Error("the page on stdout differs from the file")
	}
	for _, c := range []struct {
		flags   []string
		status  int
		message string
	}{
		{[]string{"--html", ""}, 2, "--html is empty"},
		{[]string{"--html", dir}, 2, "is a folder"},
		{[]string{"--html", "--json"}, 2, "expected the name of a file"},
		{[]string{"--html", "-", "--json"}, 2, "both write to stdout"},
		{[]string{"--html", filepath.Join(dir, format.RankPath(0, 1, format.ProfileSuffix))}, 2, "a rank's own file"},
		{[]string{"--no-source"}, 2, "need --html"},
		{[]string{"--html", filepath.Join(dir, "absent", "page.html")}, 1, "no such file"},
	} {
		got := runCommand(t, append([]string{testbed.Tool(), "report", dir}, c.flags...)...)
		if got.Status != c.status || !strings.Contains(got.Stderr, c.message) || got.Stdout != "" {
			t.Errorf("%q: got status %d and %q, want %d and %q", c.flags, got.Status, got.Stdout+got.Stderr, c.status, c.message)
		}
	}
}
