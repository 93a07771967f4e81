package placements

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"commlens/tests/testbed"
)

// Commlens runs `commlens map`, with its files in a folder, and scores the placement that it prints.
func (c *Case) Commlens(tool, dir string) (Outcome, error) {
	matrix, hosts, index := []byte("from,to,bytes\n"), []byte{}, map[string]int{}
	for _, e := range c.Edges {
		matrix = fmt.Appendf(matrix, "%d,%d,%d\n", e.A, e.B, e.Bytes)
	}
	for i, host := range c.Hosts {
		hosts, index[fmt.Sprint("n", host.Node)] = fmt.Appendf(hosts, "n%d slots=%d\n", host.Node, host.Slots), i
	}
	matrixPath, hostsPath, network := filepath.Join(dir, "matrix.csv"), filepath.Join(dir, "hosts"), "torus:"+times(c.Dims)
	err := errors.Join(os.WriteFile(matrixPath, matrix, 0o666), os.WriteFile(hostsPath, hosts, 0o666))
	if err == nil && !c.IsTorus {
		network = filepath.Join(dir, "topology.conf")
		err = os.WriteFile(network, c.slurmTopology(), 0o666)
	}
	if err != nil {
		return Outcome{}, err
	}
	ended, cost, err := testbed.Measure(nil, tool, "map", "--matrix", matrixPath, "--topology", network, "--hosts", hostsPath, "--json")
	outcome := Outcome{Cost: cost}
	if err != nil {
		return outcome, err
	}
	var printed struct{ Placement []string }
	if err := json.Unmarshal([]byte(ended.Stdout), &printed); err != nil {
		return outcome, err
	}
	var placement []int
	for _, name := range printed.Placement {
		host, ok := index[name]
		if !ok {
			return outcome, fmt.Errorf("%s: host %q is not allocated", c.Name, name)
		}
		placement = append(placement, host)
	}
	outcome.HopBytes, err = c.HopBytes(placement)
	return outcome, err
}

func (m *Machine) slurmTopology() (text []byte) {
	width, below := product(m.Dims), "Nodes=n"
	for level, children := range m.Dims {
		width /= children
		for i := range width {
			text = fmt.Appendf(text, "SwitchName=s%d_%d %s[%d-%d]\n", level, i, below, i*children, (i+1)*children-1)
		}
		below = fmt.Sprintf("Switches=s%d_", level)
	}
	return text
}
