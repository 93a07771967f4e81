package placement

import (
	"slices"
	"strings"
	"testing"
	"time"

	. "commlens/tests/internal/harness"
	"commlens/tests/testbed"
)

func TestMapReadsAnInfiniBandFabric(t *testing.T) {
	s := StartFabric(t, testbed.FatTree(3, 2, 2))
	const busy = "n0"
	tool := []string{testbed.Tool(), "map", "--json", "--matrix", saveText(t, "0,2,1000\n1,3,1000\n0,1,1\n")}
	for _, network := range [][]string{{"live"}, {s.Save("ibnetdiscover"), "--tables", s.Save("dump_fts")}} {
		p := decodePlaced(t, s.Output(slices.Concat(tool, []string{"--topology"}, network)...))
		CheckEqual(t, "hop-bytes", [2]float64{p.Before.HopBytes, p.After.HopBytes}, [2]float64{4*2000 + 2, 2*2000 + 4})
	}

	// The first host's own link is busy and stalls, so it should be one of the two that stay idle.
	first := s.Save(testbed.Tool(), "fabric", "snapshot", "--json")
	s.Tell(testbed.SetCounter("leaf0", 1, "PortCountersExtended.PortXmitData", 2e9), testbed.SetCounter("leaf0", 1, "PortCounters.PortXmitWait", 1e6),
		testbed.SetCounter(busy+" mlx5_0", 1, "PortCountersExtended.PortXmitData", 2e9), testbed.SetCounter(busy+" mlx5_0", 1, "PortCounters.PortXmitWait", 1e6))
	second := s.Save(testbed.Tool(), "fabric", "snapshot", "--json")
	both := saveText(t, "0,2,1000\n2,0,1000\n1,3,1000\n3,1,1000\n")
	for _, objective := range []string{"bandwidth", "stalls"} {
		if p := place(t, "--matrix", both, "--snapshot", first, "--snapshot", second, "--objective", objective); slices.Contains(p.Placement, busy) {
			t.Errorf("%s: %v uses %s", objective, p.Placement, busy)
		}
	}
}

func TestMapAsksTheServer(t *testing.T) {
	s, dir := StartFabric(t, testbed.FatTree(3, 2, 2)), t.TempDir()
	token, matrix := saveText(t, "a-token-for-this-test-alone\n"), saveText(t, "0,2,1000\n2,0,1000\n1,3,1000\n3,1,1000\n")
	server, err := testbed.Start(dir, nil, 5*time.Minute, s.Command(testbed.Tool(), "fabric", "serve", "--listen", "127.0.0.1:0",
		"--history", "fabric.db", "--interval", "100ms", "--token-file", token)...)
	Check(t, err)
	t.Cleanup(server.Kill)
	url, err := testbed.ServiceURL(server)
	Check(t, err)
	ask := []string{testbed.Tool(), "map", "--json", "--matrix", matrix, "--server", url, "--objective", "stalls"}
	if refused := RunCommand(t, ask...); refused.Status != 1 || !strings.Contains(refused.Stderr, "Unauthorized") {
		t.Errorf("without the token: status %d, %s", refused.Status, refused.Stderr)
	}
	// Only the server can know that the link of n1 has begun to stall.
	var ticks uint64
	(&RunningJob{Process: server}).Await(t, "a placement without n1", func() bool {
		ticks += 1e6
		s.Tell(testbed.SetCounter("n1 mlx5_0", 1, "PortCounters.PortXmitWait", ticks))
		answer := RunCommand(t, append(ask, "--token-file", token)...)
		return answer.Status == 0 && !slices.Contains(decodePlaced(t, answer.Stdout).Placement, "n1")
	})
}
