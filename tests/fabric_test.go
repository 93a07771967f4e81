package tests

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"commlens/tests/testbed"
)

// simulated is a fabric on ibsim, with what InfiniBand's own tools say of it.
type simulated struct {
	*testbed.Fabric
	t    *testing.T
	lids map[string]string // by a switch's or a host's name
}

// startFabric simulates a topology under the real OpenSM.
func startFabric(t *testing.T, topology string) *simulated {
	t.Helper()
	f, err := testbed.StartFabric(t.TempDir(), topology, 10*time.Minute)
	if errors.Is(err, testbed.ErrNoSimulator) {
		missing(t, "%v", err)
	}
	check(t, err)
	t.Cleanup(f.Close)
	s := &simulated{f, t, map[string]string{}}
	for _, match := range regexp.MustCompile(`(?m)^\[.*# "([^" ]+)[^"]*" lid (\d+)`).FindAllStringSubmatch(s.run("ibnetdiscover"), -1) {
		s.lids[match[1]] = match[2]
	}
	return s
}

func (s *simulated) run(command ...string) string {
	s.t.Helper()
	out, err := s.Run(command...)
	check(s.t, err)
	return out
}

func (s *simulated) console(commands ...string) string {
	s.t.Helper()
	said, err := s.Console(commands...)
	check(s.t, err)
	return said
}

// save runs a command and returns a file that holds its output.
func (s *simulated) save(command ...string) string {
	s.t.Helper()
	path := filepath.Join(s.t.TempDir(), "saved")
	check(s.t, os.WriteFile(path, []byte(s.run(command...)), 0o666))
	return path
}

// perfquery returns a port's counters by perfquery's names. The 64-bit ones win.
func (s *simulated) perfquery(node string, port int) map[string]uint64 {
	s.t.Helper()
	text := s.run("perfquery", s.lids[node], strconv.Itoa(port)) + s.run("perfquery", "-x", s.lids[node], strconv.Itoa(port))
	counters := map[string]uint64{}
	for _, match := range regexp.MustCompile(`(?m)^(\w+):\.+(\d+)$`).FindAllStringSubmatch(text, -1) {
		counters[match[1]], _ = strconv.ParseUint(match[2], 10, 64)
	}
	return counters
}

type routeHop struct {
	Node string
	Port int
}

// ibtracert returns the route between two hosts, or nil while there is none.
func (s *simulated) ibtracert(from, to string) (hops []routeHop) {
	text, err := s.Run("ibtracert", s.lids[from], s.lids[to])
	if err != nil {
		return nil
	}
	for _, match := range regexp.MustCompile(`(?m)^\[(\d+)\] -> .*"(.*)"$`).FindAllStringSubmatch(text, -1) {
		port, _ := strconv.Atoi(match[1])
		hops, from = append(hops, routeHop{from, port}), match[2]
	}
	return hops
}

func (s *simulated) route(from, to string, flags ...string) []routeHop {
	s.t.Helper()
	var result struct{ Hops []routeHop }
	check(s.t, json.Unmarshal([]byte(s.run(append([]string{testbed.Tool(), "fabric", "route", from, to, "--json"}, flags...)...)), &result))
	return result.Hops
}

// sweptLinks holds each link's keys, by a name such as "leaf0[3]".
type sweptLinks map[string]map[string]any

func (s *simulated) snapshot(flags ...string) (links sweptLinks, problems string) {
	s.t.Helper()
	var result struct {
		Links    []map[string]any
		Problems []string
	}
	decoder := json.NewDecoder(strings.NewReader(s.run(append([]string{testbed.Tool(), "fabric", "snapshot", "--json"}, flags...)...)))
	decoder.UseNumber()
	check(s.t, decoder.Decode(&result))
	links = sweptLinks{}
	for _, link := range result.Links {
		links[fmt.Sprintf("%v[%v]", link["from"], link["from_port"])] = link
	}
	return links, strings.Join(result.Problems, "\n")
}

func (l sweptLinks) count(t *testing.T, link, key string) uint64 {
	t.Helper()
	value, err := strconv.ParseUint(fmt.Sprint(l[link][key]), 10, 64)
	if err != nil {
		t.Fatalf("%s has %s = %v", link, key, l[link][key])
	}
	return value
}

func TestFabricCountersEqualPerfquerys(t *testing.T) {
	s := startFabric(t, testbed.FatTree(2, 2, 2))
	counters := []struct {
		key, name string
		value     uint64
	}{
		{"xmit_bytes", "PortXmitData", 5 << 40}, {"rcv_bytes", "PortRcvData", 7 << 33}, {"xmit_packets", "PortXmitPkts", 9 << 32},
		{"rcv_packets", "PortRcvPkts", 3 << 34}, {"xmit_wait", "PortXmitWait", 3_000_000_000}, {"symbol_errors", "SymbolErrorCounter", 40000},
		{"link_recoveries", "LinkErrorRecoveryCounter", 200}, {"link_downed", "LinkDownedCounter", 130}, {"rcv_errors", "PortRcvErrors", 300},
		{"rcv_remote_errors", "PortRcvRemotePhysicalErrors", 400}, {"rcv_relay_errors", "PortRcvSwitchRelayErrors", 500},
		{"xmit_discards", "PortXmitDiscards", 600}, {"integrity_errors", "LocalLinkIntegrityErrors", 9}, {"buffer_overruns", "ExcessiveBufferOverrunErrors", 3},
	}
	ports := []struct {
		name, description string
		port              int
	}{{"n3", "n3 mlx5_0", 1}, {"leaf1", "leaf1", 2}, {"leaf0", "leaf0", 4}, {"spine0", "spine0", 2}}
	for i, p := range ports {
		for j, c := range counters {
			attribute := map[bool]string{true: "PortCountersExtended.", false: "PortCounters."}[j < 4]
			s.console(testbed.SetCounter(p.description, p.port, attribute+c.name, c.value+uint64(i)))
		}
	}
	var before []map[string]uint64
	for _, p := range ports {
		before = append(before, s.perfquery(p.name, p.port))
	}
	links, problems := s.snapshot()
	if len(links) != 2*(4+4) || problems != "" {
		t.Errorf("%d links, with the problems %q", len(links), problems)
	}
	for i, p := range ports {
		name, after := fmt.Sprintf("%s[%d]", p.name, p.port), s.perfquery(p.name, p.port)
		for j, c := range counters {
			// The questions themselves are traffic, so that lies between two readings.
			least, most := before[i][c.name], after[c.name]
			if least < c.value || j >= 4 && (least != c.value+uint64(i) || most != least) {
				t.Errorf("%s: %s was set to %d, and perfquery read %d and then %d", name, c.name, c.value+uint64(i), least, most)
			}
			if j < 2 {
				least, most = 4*least, 4*most
			}
			if got := links.count(t, name, c.key); got < least || got > most {
				t.Errorf("%s: %s is %d, and perfquery has %d to %d", name, c.key, got, least, most)
			}
		}
		if got := links.count(t, name, "speed_bytes_per_s"); got != 100e9/8 {
			t.Errorf("%s: 4xEDR has the speed %d", name, got)
		}
	}
}

func TestFabricRoutesEqualIbtracerts(t *testing.T) {
	s := startFabric(t, testbed.FatTree(3, 2, 2))
	compare := func() {
		t.Helper()
		cables, tables, snapshot := s.save("ibnetdiscover"), s.save("dump_fts"), s.save(testbed.Tool(), "fabric", "snapshot", "--json")
		for i, pair := range [][2]string{{"n0", "n1"}, {"n0", "n4"}, {"n1", "n5"}, {"n4", "n0"}, {"n3", "n1"}, {"n5", "n2"}} {
			want := s.ibtracert(pair[0], pair[1])
			saved := [][]string{{"--topology", cables, "--tables", tables}, {"--topology", snapshot}, {"--topology", s.TopologyFile, "--tables", tables}}
			for _, flags := range [][]string{nil, saved[i%3]} {
				if got := s.route(pair[0], strings.ToUpper(pair[1])+".example.org", flags...); len(want) == 0 || !slices.Equal(got, want) {
					t.Errorf("%v %v: the route is %v, and ibtracert's %v", pair, flags, got, want)
				}
			}
		}
	}
	compare()

	uplink := s.ibtracert("n0", "n4")[1]
	s.console(fmt.Sprintf("Unlink %q[%d]", uplink.Node, uplink.Port))
	// OpenSM is done when every route is whole again.
	for deadline, whole := time.Now().Add(time.Minute), false; !whole; time.Sleep(50 * time.Millisecond) {
		tables := s.run("dump_fts")
		whole = s.ibtracert("n0", "n4") != nil && s.ibtracert("n4", "n0") != nil && s.ibtracert("n3", "n1") != nil &&
			s.ibtracert("n1", "n5") != nil && tables == s.run("dump_fts")
		if time.Now().After(deadline) {
			t.Fatal("OpenSM did not route around the pulled link")
		}
	}
	compare()
	if links, _ := s.snapshot(); len(links) != 2*(6+6-1) || links[fmt.Sprintf("%s[%d]", uplink.Node, uplink.Port)] != nil {
		t.Errorf("%d links after %v was pulled", len(links), uplink)
	}
	s.run("sh", "-c", `"$0" fabric snapshot --json | true`, testbed.Tool())
	// The tool has run more often than the simulator has slots.
	if clients := s.console("Attached"); strings.Count(clients, "pid") != 1 {
		t.Errorf("not only OpenSM is attached:\n%s", clients)
	}
}

func TestFabricFaultsAreGaps(t *testing.T) {
	s := startFabric(t, testbed.FatTree(5, 1, 1))
	s.StopManager()
	const wideCounters, basicCounters = 0x1d, 0x12
	s.console(
		fmt.Sprintf(`Error "n1 mlx5_0" 100 %d`, wideCounters), testbed.SetCounter("n1 mlx5_0", 1, "PortCounters.PortXmitData", 1<<32-1),
		testbed.SetCounter("n1 mlx5_0", 1, "PortCounters.PortRcvData", 1<<30),
		fmt.Sprintf(`Error "n2 mlx5_0" 100 %d`, basicCounters),
		testbed.SetCounter("leaf0", 2, "PortCounters.PortXmitWait", 1<<32-1), testbed.SetCounter("leaf0", 2, "PortCounters.SymbolErrorCounter", 1<<16-1),
		`Error "leaf3" 100`, `Unlink "spine0"[5]`,
	)
	links, problems := s.snapshot("--interval", "10ms")
	for _, c := range []struct{ link, key, want string }{
		{"n1[1]", "narrow", "true"}, {"n1[1]", "stuck", "[xmit_bytes]"}, {"n1[1]", "xmit_bytes", fmt.Sprint(4 * (1<<32 - 1))},
		{"n2[1]", "xmit_wait", "<nil>"}, {"n2[1]", "symbol_errors", "<nil>"}, {"n2[1]", "narrow", "false"},
		{"leaf0[2]", "stuck", "[xmit_wait symbol_errors]"}, {"leaf1[1]", "stuck", "[]"}, {"leaf1[1]", "xmit_wait", "0"},
	} {
		if got := fmt.Sprint(links[c.link][c.key]); got != c.want || links[c.link] == nil {
			t.Errorf("%s has %s = %s, want %s", c.link, c.key, got, c.want)
		}
	}
	if got := links.count(t, "n1[1]", "rcv_bytes"); got < 4<<30 || got > 4<<30+1<<20 {
		t.Errorf("2^30 words in a 32-bit counter are %d bytes", got)
	}
	for link, stuck := range map[string]string{"n1[1]": "xmit_bytes", "leaf0[2]": "xmit_wait"} {
		if delta, _ := links[link]["delta"].(map[string]any); delta[stuck] != nil || delta["rcv_bytes"] == nil {
			t.Errorf("%s, whose %s is stuck, has the delta %v", link, stuck, delta)
		}
	}
	if len(links) != 2*6 || !strings.Contains(problems, `port 4 of "spine0" is up`) || !strings.Contains(problems, `"n2 mlx5_0" did not give`) {
		t.Errorf("%d links, with the problems\n%s", len(links), problems)
	}
	if _, err := s.Run(testbed.Tool(), "fabric", "route", "n0", "n3"); err == nil || !strings.Contains(err.Error(), `no host "n3"`) {
		t.Errorf("the route to a host behind a dead switch: %v", err)
	}
}
