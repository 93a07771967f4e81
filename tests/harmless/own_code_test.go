package harmless

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"commlens/profiler/symbol"
	. "commlens/tests/internal/harness"
	"commlens/tests/testbed"
)

func TestSamplesInTheProfilerAreIdleWhereverItLies(t *testing.T) {
	WithOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		computing(t, mpi, "") // skips without perf events
		const source = "programs/own_code.c"
		verify := func(t *testing.T, command ...string) {
			p := Run(t, mpi, Job{Ranks: 1, Command: command, Unprofiled: true, Env: []string{"COMMLENS_SAMPLE=1000"}}).Profiles(t)[0]
			if p.Sampling.Threads[0].Idle == 0 {
				t.Errorf("no sample is idle: %+v", p.Sampling.Threads[0])
			}
			checkSampled(t, p, "compute", 0.2)
			resolver := symbol.NewResolver(symbol.Options{})
			for _, s := range p.Sampling.Samples {
				name := functionsOf(resolver, p, s.Stack)[0]
				if strings.HasPrefix(name, "cl_") || strings.Contains(name, "wrap_") {
					t.Errorf("%d samples in %s count as computation", s.Count, name)
				}
			}
		}
		t.Run("renamed", func(t *testing.T) {
			library, err := os.ReadFile(testbed.Library())
			Check(t, err)
			renamed := WriteScript(t, filepath.Join(t.TempDir(), "libsite-profiler.so"), string(library))
			verify(t, "env", "LD_PRELOAD="+renamed, Compile(t, mpi, "-O2", source))
		})
		forEachLinkage(t, mpi, func(t *testing.T, flags []string) {
			verify(t, Compile(t, mpi, append([]string{"-O2", source}, flags...)...))
		})
	})
}
