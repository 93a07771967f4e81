package tests

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"commlens/tests/generator"
	"commlens/tests/testbed"
)

var (
	seeds       = flag.Uint64("seeds", 4, "how many random programs TestRandomPrograms runs")
	keepSources = flag.String("keep-sources", "", "a `folder` in which TestRandomPrograms leaves its programs")
)

func TestRandomPrograms(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed_", seed), func(t *testing.T) {
			dir, ranks := *keepSources, 2+int(seed%4)
			if dir == "" {
				dir = t.TempDir()
			}
			source := filepath.Join(dir, fmt.Sprintf("seed_%d.c", seed))
			check(t, os.WriteFile(source, []byte(generator.Program(seed, ranks, 300)), 0o644))
			forEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
				runExpecting(t, mpi, ranks, source, "-I"+filepath.Join(testbed.Root(), "tests", "programs"))
			})
		})
	}
}
