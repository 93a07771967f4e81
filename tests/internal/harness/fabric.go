package harness

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"commlens/tests/testbed"
)

// Simulated is a fabric on ibsim, with what InfiniBand's own tools say of it.
type Simulated struct {
	*testbed.Fabric
	t    *testing.T
	lids map[string]string // by a switch's or a host's name
}

// StartFabric simulates a topology under the real OpenSM.
func StartFabric(t *testing.T, topology string) *Simulated {
	t.Helper()
	f, err := testbed.StartFabric(t.TempDir(), topology, 10*time.Minute)
	if errors.Is(err, testbed.ErrNoSimulator) {
		Missing(t, "%v", err)
	}
	Check(t, err)
	t.Cleanup(f.Close)
	s := &Simulated{f, t, map[string]string{}}
	for _, match := range regexp.MustCompile(`(?m)^\[.*# "([^" ]+)[^"]*" lid (\d+)`).FindAllStringSubmatch(s.Output("ibnetdiscover"), -1) {
		s.lids[match[1]] = match[2]
	}
	return s
}

func (s *Simulated) Output(command ...string) string {
	s.t.Helper()
	out, err := s.Run(command...)
	Check(s.t, err)
	return out
}

func (s *Simulated) Tell(commands ...string) string {
	s.t.Helper()
	said, err := s.Console(commands...)
	Check(s.t, err)
	return said
}

// Save runs a command and returns a file that holds its output.
func (s *Simulated) Save(command ...string) string {
	s.t.Helper()
	path := filepath.Join(s.t.TempDir(), "saved")
	Check(s.t, os.WriteFile(path, []byte(s.Output(command...)), 0o666))
	return path
}

// Perfquery returns a port's counters by perfquery's names. The 64-bit ones win.
func (s *Simulated) Perfquery(node string, port int) map[string]uint64 {
	s.t.Helper()
	text := s.Output("perfquery", s.lids[node], strconv.Itoa(port)) + s.Output("perfquery", "-x", s.lids[node], strconv.Itoa(port))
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

// Ibtracert returns the route between two hosts, or nil while there is none.
func (s *Simulated) Ibtracert(from, to string) (hops []routeHop) {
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

func (s *Simulated) Route(from, to string, flags ...string) []routeHop {
	s.t.Helper()
	var result struct{ Hops []routeHop }
	Check(s.t, json.Unmarshal([]byte(s.Output(append([]string{testbed.Tool(), "fabric", "route", from, to, "--json"}, flags...)...)), &result))
	return result.Hops
}

// sweptLinks holds each link's keys, by a name such as "leaf0[3]".
type sweptLinks map[string]map[string]any

func (s *Simulated) Snapshot(flags ...string) (links sweptLinks, problems string) {
	s.t.Helper()
	var result struct {
		Links    []map[string]any
		Problems []string
	}
	decoder := json.NewDecoder(strings.NewReader(s.Output(append([]string{testbed.Tool(), "fabric", "snapshot", "--json"}, flags...)...)))
	decoder.UseNumber()
	Check(s.t, decoder.Decode(&result))
	links = sweptLinks{}
	for _, link := range result.Links {
		links[fmt.Sprintf("%v[%v]", link["from"], link["from_port"])] = link
	}
	return links, strings.Join(result.Problems, "\n")
}

func (l sweptLinks) Count(t *testing.T, link, key string) uint64 {
	t.Helper()
	value, err := strconv.ParseUint(fmt.Sprint(l[link][key]), 10, 64)
	if err != nil {
		t.Fatalf("%s has %s = %v", link, key, l[link][key])
	}
	return value
}
