package placements

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"commlens/tests/testbed"
)

// Outcome is a mapper's result on a case.
type Outcome struct {
	HopBytes     int64
	testbed.Cost // of the whole process
}

// HasScotch reports whether Scotch's programs are installed.
func HasScotch() bool {
	_, err := exec.LookPath("scotch_gmap")
	return err == nil
}

// Scotch runs scotch_gmap -Cd on one thread, with its files in a folder. Where
// that overfills a host, the surplus ranks move to the nearest free slots.
func (c *Case) Scotch(dir string) (Outcome, error) {
	source, target, result := filepath.Join(dir, "source.grf"), filepath.Join(dir, "target.tgt"), filepath.Join(dir, "result.map")
	machine, hosts := c.scotchTarget()
	err := errors.Join(os.WriteFile(source, c.scotchGraph(), 0o666), os.WriteFile(target, []byte(machine), 0o666))
	if err != nil {
		return Outcome{}, err
	}
	_, cost, err := testbed.Measure([]string{"SCOTCH_PTHREAD_NUMBER=1"}, "scotch_gmap", "-Cd", source, target, result)
	outcome := Outcome{Cost: cost}
	if err != nil {
		return outcome, err
	}
	text, err := os.ReadFile(result)
	if err != nil {
		return outcome, err
	}
	placement := make([]int, c.Ranks)
	fields := strings.Fields(string(text))
	if len(fields) != 1+2*c.Ranks {
		return outcome, fmt.Errorf("%s: Scotch wrote %d numbers for %d ranks", c.Name, len(fields), c.Ranks)
	}
	for pair := range slices.Chunk(fields[1:], 2) {
		rank, badRank := strconv.Atoi(pair[0])
		terminal, badHost := strconv.Atoi(pair[1])
		if err := errors.Join(badRank, badHost); err != nil {
			return outcome, err
		}
		placement[rank] = hosts[terminal]
	}
	c.relieve(placement)
	outcome.HopBytes, err = c.HopBytes(placement)
	return outcome, err
}

// scotchGraph writes Scotch's source format, with weights on the edges.
func (t *Traffic) scotchGraph() []byte {
	rows := make([][]int, t.Ranks)
	for _, e := range t.Edges {
		rows[e.A], rows[e.B] = append(rows[e.A], e.Bytes, e.B), append(rows[e.B], e.Bytes, e.A)
	}
	text := fmt.Appendf(nil, "0\n%d %d\n0 010\n", t.Ranks, 2*len(t.Edges))
	for _, row := range rows {
		text = fmt.Appendf(text, "%d %s\n", len(row)/2, strings.Trim(fmt.Sprint(row), "[]"))
	}
	return text
}

// scotchTarget returns Scotch's own torus or tree, or a part of it, and the host
// of each terminal. Those know no uneven hosts, so such a tree gets a level of slots.
func (m *Machine) scotchTarget() (text string, hosts []int) {
	most := slices.MaxFunc(m.Hosts, func(a, b Host) int { return a.Slots - b.Slots }).Slots
	if m.IsTorus || !slices.ContainsFunc(m.Hosts, func(h Host) bool { return h.Slots != most }) {
		most = 0
	}
	var list []byte
	for i, host := range m.Hosts {
		for slot := range max(1, min(most, host.Slots)) {
			list, hosts = fmt.Appendln(list, host.Node*max(most, 1)+slot), append(hosts, i)
		}
	}
	text = fmt.Sprintf("torus%dD %s", len(m.Dims), strings.Trim(fmt.Sprint(m.Dims), "[]"))
	if !m.IsTorus {
		text = fmt.Sprint("tleaf ", len(m.Dims)+min(most, 1))
		for _, children := range slices.Backward(m.Dims) {
			text += fmt.Sprintf(" %d 20", children)
		}
		if most > 0 {
			text += fmt.Sprintf(" %d 1", most)
		}
	}
	if len(hosts) < product(m.Dims)*max(most, 1) {
		text = fmt.Sprintf("sub %d\n%s%s", len(hosts), list, text)
	}
	return text + "\n", hosts
}

// relieve moves the last ranks of each overfilled host to the nearest free slots.
func (c *Case) relieve(placement []int) {
	used := make([]int, len(c.Hosts))
	var surplus []int
	for rank, host := range placement {
		if used[host]++; used[host] > c.Hosts[host].Slots {
			surplus = append(surplus, rank)
		}
	}
	for _, rank := range surplus {
		from, nearest, least := c.Hosts[placement[rank]].Node, -1, 0
		for i, host := range c.Hosts {
			if used[i] >= host.Slots {
				continue
			}
			if hops := c.Hops(from, host.Node); nearest < 0 || hops < least {
				nearest, least = i, hops
			}
		}
		placement[rank] = nearest
		used[nearest]++
	}
}
