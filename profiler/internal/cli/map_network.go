package cli

import (
	"cmp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"commlens/profiler/internal/fabric"
	"commlens/profiler/internal/mapping"
	"commlens/profiler/internal/placement"
	"commlens/profiler/internal/topology"
)

// mapNetworkFlags say where `map` finds the network and its load.
type mapNetworkFlags struct {
	topology          string
	tables, snapshots []string
	server            string
	tokenFile, caFile string
	maxAge            string
}

func (f *mapNetworkFlags) addFlags(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.topology, "topology", "", "the `network`: torus:4x4x8, mesh:16x16, or a file of ibnetdiscover, Slurm or a snapshot")
	flags.StringArrayVar(&f.tables, "tables", nil, "a `file` of dump_fts's routes, to go with one of ibnetdiscover")
	flags.StringArrayVar(&f.snapshots, "snapshot", nil, "take the load from this `file`; give two for the rates between them")
	flags.StringVar(&f.maxAge, "max-age", "5m", "flag a load that is older than this `time`")
}

func (f *mapNetworkFlags) hasLoad() bool    { return len(f.snapshots) > 0 || f.server != "" }
func (f *mapNetworkFlags) hasNetwork() bool { return f.topology != "" || f.hasLoad() }

func (f *mapNetworkFlags) networkName() string {
	if name := cmp.Or(f.topology, f.server); name != "" {
		return name
	}
	return f.snapshots[len(f.snapshots)-1]
}

func (f *mapNetworkFlags) check(*cobra.Command) error {
	if len(f.tables) > 0 && f.topology == "" {
		return usageError("--tables goes with --topology")
	}
	_, err := timeFlag("max-age", f.maxAge)
	return err
}

// readNetwork returns nil for what is not given.
func (f *mapNetworkFlags) readNetwork(_ *cobra.Command, objective mapping.Objective) (network *topology.Network, load *placement.Load, err error) {
	if f.topology != "" {
		if network, err = topology.Load(f.topology, f.tables...); err != nil {
			return nil, nil, err
		}
	}
	switch {
	case len(f.snapshots) > 0:
		load, err = readSnapshots(f.snapshots)
	case objective != mapping.Hops:
		load, _ = readSnapshots([]string{f.topology}) // it need not be one
	}
	if err != nil {
		return nil, nil, err
	} else if load == nil && objective == mapping.Stalls {
		return nil, nil, usageError("--objective stalls needs the links' counters: give --snapshot or --server")
	} else if load != nil {
		load.MostAge, _ = parseTime(f.maxAge)
		network = cmp.Or(network, load.Network)
	}
	return network, load, nil
}

func readSnapshots(paths []string) (*placement.Load, error) {
	snapshots := make([]*fabric.Snapshot, len(paths))
	for i, path := range paths {
		var err error
		if snapshots[i], err = fabric.LoadSnapshot(path); err != nil {
			return nil, err
		}
	}
	load, err := placement.LoadOfSnapshots(strings.Join(paths, " and "), snapshots)
	if err == nil {
		load.Age = time.Since(load.End)
	}
	return load, err
}
