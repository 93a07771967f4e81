package tests

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"commlens/profiler/format"
	"commlens/tests/testbed"
)

// pageOf writes the page of a run, and returns its path.
func pageOf(t *testing.T, name, run string, flags ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name+".html")
	if stdout := outputOf(t, slices.Concat([]string{testbed.Tool(), "report", run, "--html", path}, flags)...); stdout != "" {
		t.Errorf("got %q on stdout, want nothing", stdout)
	}
	return path
}

func TestPageOfHalo(t *testing.T) {
	withOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		b := newTab(t)
		r := runTraced(t, mpi, 4, compile(t, mpi, haloSource), "30")
		dir := r.runDir(t)
		b.open(pageOf(t, "halo", dir))

		// 4 ranks send 2 rows of 4 KiB in each of 30 steps.
		b.shows("header", "halo: 4 ranks on 1 host", "960 KiB in 240 messages")
		b.shows("#efficiency", "Serialisation", "Transfer", fmt.Sprintf("%.1f%%", 100*r.report(t).Efficiency.Parallel))
		b.shows("#waits", "A balanced load saves", "MPI_Waitall", "Root causes")
		b.shows("#critical-path", "halo.c:")
		b.shows("#phases", "Phase 1", "halo.c:")
		b.shows("#matrix", "ring of 4")
		b.shows("#nest", "Loop × 3", "Loop × 10", "MPI_Waitall", "4 KiB", "halo.c:")
		b.shows("#memory", "COMMLENS_MEMORY=runtime")
		checkTables(b)
		checkPlots(b)

		const background = "return getComputedStyle(document.body).backgroundColor"
		light := b.js(background)
		if b.press("#theme", kb.Enter); b.js(background) == light {
			t.Errorf("the background is %s in both themes", light)
		}
		b.exercise()
		b.do(chromedp.EmulateViewport(400, 800))
		if over := b.js("await painted(); return document.documentElement.scrollWidth > innerWidth"); over != "false" {
			t.Error("the page is wider than a narrow window")
		}

		narrowed := pageOf(t, "narrowed", dir, "--ranks", "1-2", "--no-source")
		if strings.Contains(readText(t, narrowed), "MPI_DOUBLE") {
			t.Error("the page has source lines despite --no-source")
		}
		b.open(narrowed)
		b.shows("#waits", "not narrowed by --ranks")
		b.exercise()

		b.open(pageOf(t, "untraced", dir, "--no-trace"))
		b.shows("#timeline", "--no-trace")
		for rank := range 4 {
			check(t, os.WriteFile(filepath.Join(dir, format.RankPath(rank, 4, format.TraceSuffix)), []byte("this is no trace at all"), 0o666))
		}
		b.open(pageOf(t, "damaged", dir))
		b.shows("#timeline", "The trace could not be analysed")
		b.shows("#calls", "MPI_Isend")
	})
}

func checkTables(b *tab) {
	b.t.Helper()
	const byCount = "$$('#calls th button').find((e) => e.innerText == 'Count').click()"
	b.js(byCount)
	b.shows("#calls tbody tr:first-child", " 240 ")
	b.js(byCount)
	b.shows("#calls tbody tr:first-child", "MPI_Allreduce", " 12 ")

	b.js("$('#sites input[type=checkbox]').click()")
	line := lineOf(b.t, haloSource, "MPI_Waitall")
	b.press("#sites input[type=search]", fmt.Sprintf("waitall :%d", line))
	b.shows("#sites", "1 of 1 matching sites")
	b.press("#sites tbody button", kb.Enter)
	b.shows("#sites mark", fmt.Sprint(line), "MPI_Waitall(4, requests, statuses);")
}

func checkPlots(b *tab) {
	b.t.Helper()
	b.press("#matrix canvas", kb.ArrowRight)
	b.shows("#matrix .tip", "Rank 0 → Rank 1", "Messages: 30", "Bytes: 120 KiB")
	b.press("#matrix canvas", kb.ArrowRight)
	b.shows("#matrix .tip", "Rank 0 → Rank 2", "No traffic")
	b.press("#matrix select", kb.ArrowDown)
	b.press("#matrix canvas", kb.ArrowRight)
	b.shows("#matrix .tip", "Messages: 240", "Bytes: 960 KiB")

	inView := func() float64 {
		var from, to float64
		_, err := fmt.Sscanf(b.js("return $('#timeline code').innerText"), "commlens export RUN --format perfetto --from %f --to %f", &from, &to)
		check(b.t, err)
		return to - from
	}
	whole := inView()
	checkView := func(how string, want float64) {
		if got := inView() / whole; got < 0.98*want || got > 1.02*want {
			b.t.Errorf("after %s the timeline shows %.3f of the run, want %.3f", how, got, want)
		}
	}
	b.press("#timeline canvas", "++")
	checkView("++", 0.25)
	b.press("#timeline canvas", "0")
	checkView("0", 1)
	// The axes take 84 pixels on the left, and 16 on the right.
	var x, y, width float64
	_, err := fmt.Sscanf(b.js("const r = $('#timeline canvas').getBoundingClientRect(); return [r.x + 200, r.y + 30, r.width - 100]"), "%f,%f,%f", &x, &y, &width)
	check(b.t, err)
	for i, kind := range []input.DispatchMouseEventType{"mousePressed", "mouseMoved", "mouseReleased"} {
		b.do(chromedp.MouseEvent(kind, x+float64(min(i, 1))*width/2, y, chromedp.ButtonLeft, chromedp.ClickCount(1)))
	}
	checkView("a drag over half of it", 0.5)
}

func TestPageOfOpenSHMEM(t *testing.T) {
	forEachSHMEM(t, func(t *testing.T, shmem *testbed.MPI) {
		const source = "../examples/histogram.c"
		b := newTab(t)
		r := run(t, shmem, job{Ranks: 2, Command: []string{compile(t, shmem, source)}, Env: []string{"COMMLENS_MEMORY=runtime"}})
		b.open(pageOf(t, "histogram", r.runDir(t)))
		b.shows("#memory", "Peak 512 B", fmt.Sprint("histogram.c:", lineOf(t, source, "shmem_calloc")), "Live at finalize", "shmem_init")
		for _, section := range []string{"#timeline", "#waits", "#critical-path", "#phases", "#nest"} {
			b.shows(section, "COMMLENS_TRACE=1")
		}
		b.exercise()
		b.open(pageOf(t, "region", r.runDir(t), "--region", "count"))
		b.shows("#matrix", "without --region")
		b.exercise()
	})
}

func TestPageOfLAMMPS(t *testing.T) {
	withLibrary(t, testbed.OpenMPI, func(t *testing.T, mpi *testbed.MPI) {
		needDebian(t, mpi)
		b := newTab(t)
		command := []string{needCommand(t, "lmp"), "-in", needFile(t, "/usr/share/lammps/examples/melt/in.melt"), "-log", "none"}
		r := runTraced(t, mpi, 2, command...)
		b.open(pageOf(t, "lammps", r.runDir(t)))
		b.press("#sites input[type=search]", "forward_comm")
		b.shows("#sites", "MPI_Send LAMMPS_NS::CommBrick::forward_comm", "Compile with -g")
		b.shows("#phases", "Phase 2")
		b.shows("#nest", "Loop × 19") // it reneighbours in every 20th step
		b.exercise()
	})
}
