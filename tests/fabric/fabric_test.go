package fabric

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	. "commlens/tests/internal/harness"
	"commlens/tests/testbed"
)

func TestFabricCountersEqualPerfquerys(t *testing.T) {
	s := StartFabric(t, testbed.FatTree(2, 2, 2))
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
			s.Tell(testbed.SetCounter(p.description, p.port, attribute+c.name, c.value+uint64(i)))
		}
	}
	var before []map[string]uint64
	for _, p := range ports {
		before = append(before, s.Perfquery(p.name, p.port))
	}
	links, problems := s.Snapshot()
	if len(links) != 2*(4+4) || problems != "" {
		t.Errorf("%d links, with the problems %q", len(links), problems)
	}
	for i, p := range ports {
		name, after := fmt.Sprintf("%s[%d]", p.name, p.port), s.Perfquery(p.name, p.port)
		for j, c := range counters {
			// The questions themselves are traffic, so that lies between two readings.
			least, most := before[i][c.name], after[c.name]
			if least < c.value || j >= 4 && (least != c.value+uint64(i) || most != least) {
				t.Errorf("%s: %s was set to %d, and perfquery read %d and then %d", name, c.name, c.value+uint64(i), least, most)
			}
			if j < 2 {
				least, most = 4*least, 4*most
			}
			if got := links.Count(t, name, c.key); got < least || got > most {
				t.Errorf("%s: %s is %d, and perfquery has %d to %d", name, c.key, got, least, most)
			}
		}
		if got := links.Count(t, name, "speed_bytes_per_s"); got != 100e9/8 {
			t.Errorf("%s: 4xEDR has the speed %d", name, got)
		}
	}
}

func TestFabricRoutesEqualIbtracerts(t *testing.T) {
	s := StartFabric(t, testbed.FatTree(3, 2, 2))
	compare := func() {
		t.Helper()
		cables, tables, snapshot := s.Save("ibnetdiscover"), s.Save("dump_fts"), s.Save(testbed.Tool(), "fabric", "snapshot", "--json")
		for i, pair := range [][2]string{{"n0", "n1"}, {"n0", "n4"}, {"n1", "n5"}, {"n4", "n0"}, {"n3", "n1"}, {"n5", "n2"}} {
			want := s.Ibtracert(pair[0], pair[1])
			saved := [][]string{{"--topology", cables, "--tables", tables}, {"--topology", snapshot}, {"--topology", s.TopologyFile, "--tables", tables}}
			for _, flags := range [][]string{nil, saved[i%3]} {
				if got := s.Route(pair[0], strings.ToUpper(pair[1])+".example.org", flags...); len(want) == 0 || !slices.Equal(got, want) {
					t.Errorf("%v %v: the route is %v, and ibtracert's %v", pair, flags, got, want)
				}
			}
		}
	}
	compare()

	uplink := s.Ibtracert("n0", "n4")[1]
	s.Tell(fmt.Sprintf("Unlink %q[%d]", uplink.Node, uplink.Port))
	// OpenSM is done when every route is whole again.
	for deadline, whole := time.Now().Add(time.Minute), false; !whole; time.Sleep(50 * time.Millisecond) {
		tables := s.Output("dump_fts")
		whole = s.Ibtracert("n0", "n4") != nil && s.Ibtracert("n4", "n0") != nil && s.Ibtracert("n3", "n1") != nil &&
			s.Ibtracert("n1", "n5") != nil && tables == s.Output("dump_fts")
		if time.Now().After(deadline) {
			t.Fatal("OpenSM did not route around the pulled link")
		}
	}
	compare()
	if links, _ := s.Snapshot(); len(links) != 2*(6+6-1) || links[fmt.Sprintf("%s[%d]", uplink.Node, uplink.Port)] != nil {
		t.Errorf("%d links after %v was pulled", len(links), uplink)
	}
	s.Output("sh", "-c", `"$0" fabric snapshot --json | true`, testbed.Tool())
	// The tool has run more often than the simulator has slots.
	if clients := s.Tell("Attached"); strings.Count(clients, "pid") != 1 {
		t.Errorf("not only OpenSM is attached:\n%s", clients)
	}
}

func TestFabricFaultsAreGaps(t *testing.T) {
	s := StartFabric(t, testbed.FatTree(5, 1, 1))
	s.StopManager()
	const wideCounters, basicCounters = 0x1d, 0x12
	s.Tell(
		fmt.Sprintf(`Error "n1 mlx5_0" 100 %d`, wideCounters), testbed.SetCounter("n1 mlx5_0", 1, "PortCounters.PortXmitData", 1<<32-1),
		testbed.SetCounter("n1 mlx5_0", 1, "PortCounters.PortRcvData", 1<<30),
		fmt.Sprintf(`Error "n2 mlx5_0" 100 %d`, basicCounters),
		testbed.SetCounter("leaf0", 2, "PortCounters.PortXmitWait", 1<<32-1), testbed.SetCounter("leaf0", 2, "PortCounters.SymbolErrorCounter", 1<<16-1),
		`Error "leaf3" 100`, `Unlink "spine0"[5]`,
	)
	links, problems := s.Snapshot("--interval", "10ms")
	for _, c := range []struct{ link, key, want string }{
		{"n1[1]", "narrow", "true"}, {"n1[1]", "stuck", "[xmit_bytes]"}, {"n1[1]", "xmit_bytes", fmt.Sprint(4 * (1<<32 - 1))},
		{"n2[1]", "xmit_wait", "<nil>"}, {"n2[1]", "symbol_errors", "<nil>"}, {"n2[1]", "narrow", "false"},
		{"leaf0[2]", "stuck", "[xmit_wait symbol_errors]"}, {"leaf1[1]", "stuck", "[]"}, {"leaf1[1]", "xmit_wait", "0"},
	} {
		if got := fmt.Sprint(links[c.link][c.key]); got != c.want || links[c.link] == nil {
			t.Errorf("%s has %s = %s, want %s", c.link, c.key, got, c.want)
		}
	}
	if got := links.Count(t, "n1[1]", "rcv_bytes"); got < 4<<30 || got > 4<<30+1<<20 {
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
