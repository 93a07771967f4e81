package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"commlens/tests/testbed"
)

const placementTitle = "Placement: profile, map and rerun"

func init() { sections = append(sections, section{placementTitle, (*bench).placement}) }

// placement times examples/spmv.c on a cluster of namespaces with slow uplinks.
// In the launcher's order, its largest faces all cross the spine.
func (b *bench) placement() error {
	const leaves, hostsPerLeaf, slots, maxRounds = 2, 2, 2, 3
	installed := testbed.Installed()
	at := slices.IndexFunc(installed, func(m *testbed.MPI) bool { return m.Name == testbed.OpenMPI })
	if at < 0 {
		fmt.Printf("\n%s: skipped, since it needs Open MPI.\n", placementTitle)
		return nil
	}
	mpi, program := installed[at], filepath.Join(b.dir, "spmv")
	if err := mpi.Compile(program, filepath.Join(testbed.Root(), "examples", "spmv.c"), "-g", "-O2", "-Wall", "-Wextra", "-Werror"); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(b.dir, "")
	if err != nil {
		return err
	}
	cluster, err := testbed.StartCluster(dir, leaves, hostsPerLeaf)
	if errors.Is(err, testbed.ErrNoNamespaces) {
		fmt.Printf("\n%s: skipped, since %v\n", placementTitle, err)
		return nil
	} else if err != nil {
		return err
	}
	defer cluster.Close()

	network := fmt.Sprintf("SwitchName=spine Switches=leaf[0-%d]\n", leaves-1)
	for leaf := range leaves {
		network += fmt.Sprintf("SwitchName=leaf%d Nodes=%s\n", leaf, strings.Join(cluster.Hosts[leaf*hostsPerLeaf:][:hostsPerLeaf], ","))
		for _, end := range []string{"up", "down"} {
			limit := strings.Fields("tc qdisc add dev " + end + strconv.Itoa(leaf) + " root tbf rate 100mbit burst 32k limit 1m")
			if _, err := succeed(dir, nil, cluster.Command(limit...)...); err != nil {
				return err
			}
		}
	}
	if err := os.WriteFile(filepath.Join(dir, "topology.conf"), []byte(network), 0o600); err != nil {
		return err
	}
	launch := func(placement, settings []string, more ...string) (float64, error) {
		command, err := cluster.Launch(mpi, placement, settings, append([]string{program, "200", "64", "32", "16"}, more...)...)
		if err != nil {
			return 0, err
		}
		outcome, err := succeed(dir, mpi.Environment(), command...)
		if err != nil {
			return 0, err
		}
		return productSeconds(outcome)
	}

	inOrder := slices.Sorted(slices.Values(slices.Repeat(cluster.Hosts, slots)))
	if _, err := launch(inOrder, []string{"LD_PRELOAD=" + testbed.Library(), "COMMLENS_DIR=" + filepath.Join(dir, "runs")}); err != nil {
		return err
	}
	mapper := []string{testbed.Tool(), "map", "--topology", filepath.Join(dir, "topology.conf")}
	mapped, err := succeed(dir, nil, append(slices.Clip(mapper), "runs", "--same-hosts", "--format", "hostlist")...)
	if err != nil {
		return err
	}
	ways := []struct {
		title           string
		placement, more []string
		seconds         float64
	}{
		{title: "In the launcher's order", placement: inOrder},
		{title: "Relaunched as mapped", placement: strings.Fields(mapped.Stdout)},
		{title: "Reordered as it starts", placement: inOrder, more: mapper},
	}
	rounds := min(b.rounds, maxRounds)
	for round := range rounds {
		for i := range ways {
			seconds, err := launch(ways[i].placement, nil, ways[i].more...)
			if err != nil {
				return fmt.Errorf("%s: %w", placementTitle, err)
			} else if round == 0 || seconds < ways[i].seconds {
				ways[i].seconds = seconds
			}
		}
	}
	fmt.Printf("\n%s. examples/spmv.c on %d ranks of %d hosts, uplinks of 100 Mbit/s, best of %d.\n\n", placementTitle, len(inOrder), len(cluster.Hosts), rounds)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "\tseconds\tfaster (target 1.5x)")
	for _, way := range ways {
		fmt.Fprintf(table, "%s\t%.2f\t%.2fx\n", way.title, way.seconds, ways[0].seconds/way.seconds)
	}
	return table.Flush()
}
