// Package synthetic makes up runs and fabrics that are too large to have for real,
// for the tests and the benchmark of the pages.
package synthetic

import (
	"fmt"
	"os"
	"path/filepath"

	"commlens/profiler/format"
)

const second = 1_000_000_000

// Run writes a run of 10 s into dir. Each rank sends 1 KiB to the next and
// communicates for 4 s, after change has had its say. The first ranks, as many as
// traced, get a trace too.
func Run(dir string, size, traced int, change func(*format.Profile)) error {
	const perNode = 64
	for rank := range size {
		p := &format.Profile{
			Rank: rank, WorldSize: size, End: format.End{Kind: format.EndFinalize},
			Process: format.Process{
				Host: fmt.Sprint("node", rank/perNode), Program: "app", HostCPUs: perNode, PeakResident: 1 << 30,
				CPUs: []format.Range{{First: rank % perNode, Stride: 1, Count: 1}},
			},
			Times:     format.Times{SavedNs: 10 * second, WallNs: 10 * second, CommNs: 4 * second},
			Functions: []format.Function{{Name: "MPI_Send", Class: format.ClassPointToPoint}},
			Modules:   []format.Module{{Path: "/nowhere/app"}}, Regions: []format.Region{{}},
			Sites: []format.Site{{Stack: []format.Frame{{Address: 1}}, Count: 1, TimeNs: 4 * second, BytesSent: 1024}},
			Peers: []format.Peer{{Rank: (rank + 1) % size, Sent: format.Traffic{Messages: 1, Bytes: 1024}}},
		}
		change(p)
		if err := write(dir, p, format.ProfileSuffix, format.Encode); err != nil {
			return err
		}
		if rank < traced {
			if err := write(dir, p, format.TraceSuffix, traceOf); err != nil {
				return err
			}
		}
	}
	return nil
}

// SlowRank computes for 9 s in a LargeRun, where the others do for 6 s.
const SlowRank = 5001

// LargeRun writes a Run in which each rank has 10 peers.
// The size is a power of two, from 4,096.
func LargeRun(dir string, size, traced int) error {
	return Run(dir, size, traced, func(p *format.Profile) {
		for _, distance := range []int{-1, 64, -64, 256, -256, 512, -512, 1024, -1024} {
			p.Peers = append(p.Peers, format.Peer{Rank: (p.Rank + distance + size) % size, Sent: format.Traffic{Messages: 1, Bytes: 1024}})
		}
		if p.Rank == SlowRank {
			p.Times.CommNs /= 4
		}
	})
}

func write(dir string, p *format.Profile, suffix string, encode func(*format.Profile) ([]byte, error)) error {
	encoded, err := encode(p)
	if err != nil {
		return err
	}
	path := filepath.Join(dir, format.RankPath(p.Rank, p.WorldSize, suffix))
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return os.WriteFile(path, encoded, 0o666)
}

// traceOf returns a trace that has the rank's one call in the middle.
func traceOf(p *format.Profile) ([]byte, error) {
	w := format.NewTraceWriter(format.TraceHeader{Rank: p.Rank, WorldSize: p.WorldSize, Host: p.Process.Host})
	w.Define(p)
	computing, end := p.Times.WallNs-p.Times.CommNs, p.Times.WallNs
	w.Add(&format.Record{Site: format.None, Parts: []format.Part{{Kind: format.PartInit}}})
	w.Add(&format.Record{EnterNs: computing / 2, ExitNs: end - computing/2})
	w.Add(&format.Record{Site: format.None, EnterNs: end, ExitNs: end, Parts: []format.Part{{Kind: format.PartFinalize}}})
	return w.Block(format.TraceComplete)
}
