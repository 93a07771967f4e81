package tests

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"commlens/tests/testbed"
)

// visit loads an address of a server afresh, and waits for a view with this title.
func (b *tab) visit(server, fragment, title string) {
	b.t.Helper()
	b.lock.Lock()
	b.address, b.api = server+"/", server+"/api/v1/"
	b.lock.Unlock()
	b.js("location.hash = ''")
	b.do(chromedp.Navigate(server + "/" + fragment))
	b.arrives(title)
}

// until waits for an expression to hold.
func (b *tab) until(layout string, arguments ...any) {
	b.t.Helper()
	for deadline := time.Now().Add(time.Minute); b.js("return Boolean("+layout+")", arguments...) != "true"; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("gave up waiting for %s at %s", fmt.Sprintf(layout, arguments...), b.js("return location.hash + '\\n' + document.body.innerText"))
		}
	}
}

// arrives waits until a view with this title is drawn for the present address.
func (b *tab) arrives(title string) {
	b.t.Helper()
	b.until("(await painted(), $('h1')?.textContent.includes(%q) && $('.frame').ariaBusy == 'false')", title)
	b.js("await painted()")
}

// follow opens the first link with some text, within what a selector finds.
func (b *tab) follow(selector, text, title string) {
	b.t.Helper()
	b.until("$$(%q).find((a) => a.textContent.includes(%q) && !a.click())", selector+" a", text)
	b.arrives(title)
}

// inspect keeps a picture of a view, and tries its controls.
func (b *tab) inspect(name string) {
	b.t.Helper()
	b.photograph("fabric-" + name)
	b.exercise()
}

func mirroredSite(t *testing.T) *testbed.Site {
	t.Helper()
	dir, err := os.MkdirTemp(scratch, "")
	check(t, err)
	site, err := testbed.StartSite(dir, 2, 2, 10*time.Minute)
	if err == nil {
		t.Cleanup(func() { check(t, site.Close()) })
		err = site.Mirror()
	}
	if errors.Is(err, testbed.ErrNoNamespaces) || errors.Is(err, testbed.ErrNoSimulator) {
		missing(t, "%v", err)
	}
	check(t, err)
	return site
}

// Two jobs send from leaf0 to leaf1, 64 steps each.
func TestFabricPagesOfTwoJobs(t *testing.T) {
	withLibrary(t, testbed.OpenMPI, func(t *testing.T, mpi *testbed.MPI) {
		b, site := newTab(t), mirroredSite(t)
		_, server, err := site.Serve("--interval", "500ms", "--agent-interval", "500ms", "--alert", "errors>0", "--alert", "link_down")
		check(t, err)
		b.visit(server, "#/jobs", "Jobs")
		b.shows("#jobs", "No profiled job ran")

		start := time.Now().Unix()
		for _, j := range []struct{ id, pattern, bytes, from, to string }{{"71", "ring", "65536", "n0", "n2"}, {"72", "mixed", "131072", "n1", "n3"}} {
			settings := append(site.Profiled(time.Second), "PBS_JOBID="+j.id)
			_, err := site.StartJob(mpi, []string{j.from, j.to}, settings, compile(t, mpi, "programs/steady_traffic.c"), j.pattern, j.bytes, "64", site.Runs)
			check(t, err)
		}
		// The list fills by itself, and keeps what is being typed.
		b.until("$$('#jobs tbody tr').length == 2")
		b.press("#jobs input", "71")
		b.until("$('#jobs tbody').innerText.includes('ended')")
		b.shows("#jobs", "1 of 1 matching jobs", "8.00 MiB") // and a few bytes of collectives
		b.do(chromedp.KeyEvent(kb.Backspace))
		b.until("$('#jobs tbody').innerText.match(/ended/g).length == 2")
		b.inspect("jobs")

		b.follow("#jobs", "71", "Job steady_traffic 71")
		b.shows("#traffic", "Point-to-point 8 MiB", "One-sided 0 B")
		b.shows("#links", "leaf0[3] → spine0[1]")
		b.shows("#calls", "MPI_Isend")
		b.follow("#ranks", "Rank 1", "Rank 1 of")
		b.shows("#peers", "Rank 0 n0")
		b.inspect("rank")
		b.follow("#peers", "route", "Route from n2 to n0")
		b.shows("#hosts", "1 n2[1] → leaf1[1]", "2 leaf1[3] → spine0[2]", "3 spine0[1] → leaf0[3]", "4 leaf0[1] → n0[1]", "narrowest")
		b.shows(".toolbar", "Past")
		b.inspect("route")

		b.visit(server, fmt.Sprintf("#/links?from=%d", start), "Links")
		b.inspect("links")
		b.follow("#links", "leaf0[3] → spine0[1]", "leaf0[3] → spine0[1]")
		b.shows("#users", "steady_traffic 71", "steady_traffic 72", "Unexplained", "Collective (estimate)", "≈")
		b.shows("#sources", "Rank 0 n0 steady_traffic 71", "Rank 0 n1 steady_traffic 72")
		b.inspect("link")
		b.follow("#users", "72", "Job steady_traffic 72")
		b.shows("#traffic", "(estimate)")
		b.shows("#calls", "MPI_Allreduce")
		b.inspect("job")
		b.follow("#nodes", "n3", "Host n3")
		b.shows("#jobs", "steady_traffic 72")
		b.inspect("node")
		b.follow("nav", "Nodes", "Nodes")
		b.shows("#nodes", "4 of 4 hosts")
		b.inspect("nodes")

		checkFaults(b, site, server)
		checkIntervals(b, server, start)
	})
}

func checkFaults(b *tab, site *testbed.Site, server string) {
	b.t.Helper()
	b.visit(server, "#/?last=3600", "Fabric")
	b.inspect("map")
	b.press("#map select", kb.ArrowDown+kb.ArrowDown)
	b.until("location.hash.includes('by=errors')")
	_, err := site.Fabric.Console(testbed.SetCounter("leaf1", 1, "PortCounters.SymbolErrorCounter", 7), `Unlink "leaf0"[2]`)
	check(b.t, err)
	b.until("$('#map .legend').innerText.includes('Down: 1 cable') && /leaf1\\[1\\] → n2\\[1\\].*\\s7$/s.test($('#top tbody tr')?.innerText)")
	b.follow("nav", "Alerts", "Alerts")
	b.until("$('#alerts').innerText.includes('link down')")
	b.shows("#alerts", "leaf1[1] → n2[1] up to 7 errors")
	b.shows("#rules", "A link is down")
	b.inspect("alerts")
}

func checkIntervals(b *tab, server string, start int64) {
	b.t.Helper()
	b.visit(server, "#/", "Fabric")
	b.until("$('#interval').textContent != %q", b.js("return $('#interval').textContent"))
	b.press("#live", kb.Enter)
	b.until("$('.state').textContent == 'Past' && /from=\\d+&to=\\d+/.test(location.hash)")

	// The map of the past has the cable that has been pulled since.
	b.visit(server, fmt.Sprintf("#/?from=%d&to=%d", start, start+2), "Fabric")
	if strings.Contains(b.js("return $('#map').innerText"), "Down") {
		b.t.Error("a cable shows as down before it was pulled")
	}
	b.press(".joined [aria-label=Later]", kb.Enter)
	b.until("location.hash == '#/?from=%d&to=%d'", start+2, start+4)
	b.arrives("Fabric")
	b.press("#over-time canvas", kb.Enter)
	b.until("new URLSearchParams(location.hash.slice(3)).get('from') <= %d", start)

	b.press("#interval", kb.Enter)
	b.js(`[$("[name=from]").value, $("[name=to]").value] = ["2020-02-03T04:05:06", "2020-02-03T05:00"]; $("[name=to]").form.requestSubmit()`)
	b.until("$('#interval').textContent.includes('3 Feb 2020')")
	b.shows("#map", "Nothing of this was measured")
	b.inspect("before-history")
}

// serveTopology starts an agent for one host, and a server for a network in a file.
func serveTopology(t *testing.T, text, host string, flags ...string) (*testbed.Process, string) {
	t.Helper()
	dir := t.TempDir()
	service := func(arguments ...string) (*testbed.Process, string) {
		p, err := testbed.Start(dir, nil, 10*time.Minute, append([]string{testbed.Tool(), "fabric"}, arguments...)...)
		check(t, err)
		t.Cleanup(p.Kill)
		url, err := testbed.ServiceURL(p)
		check(t, err)
		return p, url
	}
	check(t, os.WriteFile(filepath.Join(dir, "network"), []byte(text), 0o666))
	_, agent := service("agent", "--listen", "127.0.0.1:0", "--host", host, "--dir", dir)
	return service(append([]string{"serve", "--listen", "127.0.0.1:0", "--history", "fabric.db", "--topology", "network", "--agents", agent, "--interval", "500ms"}, flags...)...)
}

func TestFabricPagesKeepNamesAsText(t *testing.T) {
	const host, leaf, token = "<b>/a?b#c%41&d", "</script><img src=x onerror=console.error(1)> {{data}}", "0123456789abcdef0123456789abcdef"
	tokenFile := filepath.Join(t.TempDir(), "token")
	check(t, os.WriteFile(tokenFile, []byte(token), 0o600))
	text := strings.NewReplacer("n0 ", host+" ", "leaf0", leaf).Replace(testbed.FatTree(2, 1, 1))
	process, server := serveTopology(t, text, host, "--token-file", tokenFile)
	b := newTab(t)

	// A browser logs each refusal itself.
	b.expect("401", "404", "ERR_CONNECTION_REFUSED", "ERR_CONNECTION_RESET", "ERR_EMPTY_RESPONSE")
	b.visit(server, "#/nodes", "needs its token")
	b.press("#sign-in input", "wrong"+kb.Enter)
	b.until("$('#sign-in').innerText.includes('did not accept')")
	b.press("#sign-in input", token+kb.Enter)
	b.arrives("Nodes")
	b.follow("#nodes", host, "Host "+host)
	b.follow("#links td:nth-child(2)", leaf, "Switch "+leaf)
	b.inspect("switch")
	// No agent measures a link between switches.
	b.follow("#links", leaf+"[2] → spine0[1]", leaf+"[2] → spine0[1]")
	b.shows("header", "Utilisation no data", "Traffic no data")
	b.shows("#over-time", "Not measured")
	b.inspect("gap")
	b.follow("header", "On the map", "Fabric")
	b.shows("#map", "Not measured", "Unmark "+leaf)
	if got := b.js("return [$$('img, main b').length, $$('script').length]"); got != "0,2" {
		t.Errorf("got %s elements from names and scripts, want only the page's own 2 scripts", got)
	}
	b.do(chromedp.EmulateViewport(400, 800))
	if over := b.js("await painted(); return document.documentElement.scrollWidth > innerWidth"); over != "false" {
		t.Error("the page is wider than a narrow window")
	}

	b.visit(server, "#/links/999", "Not found")
	b.visit(server, "#/nothing/%", "Not found")
	b.visit(server, "#/route?source=n1&target=n9", "Route")
	b.shows("#hosts", "n9")
	b.js("sessionStorage.clear(); location.hash = '#token=%s'", token)
	b.arrives("Fabric")
	b.until("location.hash == '#/'")
	check(t, process.Signal(syscall.SIGTERM))
	b.until("$('.frame.stale') && $('.trouble').innerText.includes('The figures below are from')")
}

// The hosts have the ids 0 and 1, the leaves 2 and 3, and the spine 4.
func TestFabricPagesTellSwitchesOfOneNameApart(t *testing.T) {
	_, server := serveTopology(t, `Hca 1 "n0"
[1] "S-0000000000000001"[1]
Hca 1 "n1"
[1] "S-0000000000000002"[1]
Switch 2 "S-0000000000000001" # "Quantum"
Switch 2 "S-0000000000000002" # "Quantum"
Switch 2 "S-0000000000000003" # "Quantum"
[1] "S-0000000000000001"[2]
[2] "S-0000000000000002"[2]
`, "n0")
	b := newTab(t)
	b.visit(server, "#/route?source=n0&target=n1", "Route from n0 to n1")
	b.follow("#hosts", "Quantum #4[2] → Quantum #3[2]", "Quantum #4[2] → Quantum #3[2]")
	b.follow("header", "Quantum #3", "Switch Quantum #3")
	b.shows("header", "GUID 0x0000000000000002")
	b.follow("#links td:nth-child(2)", "Quantum #4", "Switch Quantum #4")
	b.js(`dispatchEvent(new KeyboardEvent("keydown", { key: "/" }))`)
	b.do(chromedp.KeyEvent("#3" + kb.Enter))
	b.arrives("Switch Quantum #3")
}

// 16 pods have 16 leaves of 16 hosts each. The benchmark has 20,000 hosts, with traffic.
func TestFabricMapOfManyHosts(t *testing.T) {
	conf := "SwitchName=core Switches=pod[0-15]\n"
	for leaf := range 256 {
		if conf += fmt.Sprintf("SwitchName=leaf%d Nodes=n[%d-%d]\n", leaf, 16*leaf, 16*leaf+15); leaf%16 == 0 {
			conf += fmt.Sprintf("SwitchName=pod%d Switches=leaf[%d-%d]\n", leaf/16, leaf, leaf+15)
		}
	}
	_, server := serveTopology(t, conf, "n0")
	b := newTab(t)
	b.visit(server, "#/", "Fabric")
	b.shows("header", "Hosts 4,096 on 273 switches")
	b.inspect("large")
	if got := b.js("return $$('*').length < 2000"); got != "true" {
		t.Error("the page has 2,000 elements or more")
	}

	b.js(`dispatchEvent(new KeyboardEvent("keydown", { key: "/" }))`)
	b.do(chromedp.KeyEvent("N3001" + kb.Enter))
	b.arrives("Host n3001")
	b.follow("header", "On the map", "Fabric")
	// The cursor starts in the middle of the view, at the top, and 3001 / 16 is 187.
	b.press("#map canvas", strings.Repeat(kb.ArrowDown, 40))
	b.shows("#map .tip", "n3001[1] → leaf187")
	b.press("#map canvas", "+"+kb.Enter)
	b.arrives("Host n3001")
	b.js("history.back()")
	b.arrives("Fabric")
	b.until("/view=[\\d.]+_[\\d.]+/.test(location.hash) && !$$('#map .zoom button').at(-1).disabled")
}
