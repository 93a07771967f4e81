package testbed

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// Cluster is hosts that are namespaces of this machine: each has its own name,
// network and temporary folders. They hang on leaf bridges under a spine bridge,
// all inside one more namespace, which has no way out and ends with its keeper.
//
// Host i is named n<i>, and its eth0 is a port of the same name on its leaf. Leaf
// k has the uplink up<k>, whose other end on the spine is down<k>.
type Cluster struct {
	Hosts  []string
	dir    string
	keeper *Process
}

// ErrNoNamespaces is the cause when this machine cannot hold a cluster.
var ErrNoNamespaces = errors.New("network namespaces are not available")

// StartCluster builds a cluster, with its files in dir, whose path must be short.
func StartCluster(dir string, leaves, hostsPerLeaf int) (*Cluster, error) {
	unshare := []string{"unshare", "--net", "--mount", "--uts"}
	if os.Geteuid() != 0 {
		unshare = append(unshare, "--map-root-user")
	}
	probe := append(unshare[1:len(unshare):len(unshare)], "sh", "-c", "ip link add name a type veth peer name b && ip link add name c type bridge && command -v nsenter")
	if text, err := exec.Command(unshare[0], probe...).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%w: %w: %s", ErrNoNamespaces, err, text)
	}

	c := &Cluster{dir: dir}
	for i := range leaves * hostsPerLeaf {
		c.Hosts = append(c.Hosts, "n"+strconv.Itoa(i))
	}
	script := filepath.Join(Root(), "tests", "testbed", "cluster.sh")
	const lifetime = 2 * time.Hour // as in cluster.sh; a benchmark can need most of it
	var err error
	c.keeper, err = Start(dir, nil, lifetime, append(unshare, script, "keep", dir, strconv.Itoa(leaves), strconv.Itoa(hostsPerLeaf))...)
	if err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(time.Minute); !strings.Contains(c.keeper.Stdout(), "ready"); time.Sleep(10 * time.Millisecond) {
		if c.keeper.Ended() || time.Now().After(deadline) {
			c.Close()
			return nil, fmt.Errorf("building the cluster failed: %s", c.keeper.Stderr())
		}
	}
	return c, nil
}

// Close takes the cluster down.
func (c *Cluster) Close() { c.keeper.Kill() }

// Command returns the command line that runs a command beside the switches, on a
// login host that reaches all others. There, tc can limit and count any link.
func (c *Cluster) Command(command ...string) []string {
	enter := []string{"nsenter", "--target", strconv.Itoa(c.keeper.command.Process.Pid), "--net", "--mount", "--uts", "--root", "--wd=."}
	if os.Geteuid() != 0 {
		enter = append(enter, "--user", "--preserve-credentials")
	}
	return append(enter, command...)
}

// Launch returns the command line that starts Open MPI's ranks over TCP and shared
// memory, rank i on the host placement[i], with the NAME=value pairs set in each.
func (c *Cluster) Launch(m *MPI, placement, pairs []string, command ...string) ([]string, error) {
	hosts, err := os.CreateTemp(c.dir, "placement-")
	if err != nil {
		return nil, err
	}
	_, err = hosts.WriteString(strings.Join(placement, "\n") + "\n")
	if err := errors.Join(err, hosts.Close()); err != nil {
		return nil, err
	}
	agent := filepath.Join(c.dir, "agent")
	options := []string{"--hostfile", hosts.Name(), "--map-by", "seq", "--bind-to", "none", "--mca", "topo", "basic", "--mca", "btl_tcp_if_include", "eth0"}
	if m.Major >= 5 {
		options = append(options, "--prtemca", "plm_ssh_agent", agent, "--prtemca", "plm_ssh_no_tree_spawn", "1", "--mca", "btl", "self,sm,tcp")
	} else {
		options = append(options, "--mca", "plm_rsh_agent", agent, "--mca", "plm_rsh_no_tree_spawn", "1", "--mca", "btl", "self,vader,tcp",
			"--mca", "oob_tcp_if_include", "10.0.0.0/16")
	}
	return c.Command(m.Launch(len(placement), pairs, append(options, command...)...)...), nil
}
