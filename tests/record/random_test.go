package record

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"commlens/tests/internal/generator"
	. "commlens/tests/internal/harness"
	"commlens/tests/testbed"
)

func TestRandomPrograms(t *testing.T) {
	for seed := range *Seeds {
		t.Run(fmt.Sprint("seed_", seed), func(t *testing.T) {
			dir, ranks := *KeepSources, 2+int(seed%4)
			if dir == "" {
				dir = t.TempDir()
			}
			source := filepath.Join(dir, fmt.Sprintf("seed_%d.c", seed))
			Check(t, os.WriteFile(source, []byte(generator.Program(seed, ranks, 300)), 0o644))
			ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
				RunExpecting(t, mpi, ranks, source)
			})
		})
	}
}
