package cli

import (
	"net/url"
	"testing"

	"commlens/profiler/internal/topology"
)

// FuzzServeFlags covers sizes, speeds and the agents' addresses. Nothing is contacted.
func FuzzServeFlags(f *testing.F) {
	for _, text := range []string{"10GiB", "2.5 kb", "n[1-3]:9000", "https://all", "[::1]:80"} {
		f.Add(text)
	}
	network, err := topology.NewGrid([]int{2}, false)
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if size := parseQuantity(text, map[string]float64{"": 1, "b": 1}); size < 0 || size >= 1<<62 {
			t.Errorf("the size is %v", size)
		}
		agents, err := (&serveFlags{agents: []string{text}}).agentURLs()
		if err != nil {
			return
		}
		addresses := agents(network)
		for _, address := range addresses[:min(len(addresses), 100)] {
			if parsed, err := url.Parse(address); err != nil || parsed.Hostname() == "" || parsed.Port() == "" {
				t.Errorf("an agent is at %q: %v", address, err)
			}
		}
	})
}
