package cli

import (
	"strings"
	"testing"

	"commlens/profiler/format"
	"commlens/profiler/internal/analysis/trace/tracetest"
	"commlens/profiler/internal/runtest"
)

func TestExportOptions(t *testing.T) {
	w := tracetest.NewWorld(2)
	w[1].Call("MPI_Put", 10, 1000*tracetest.Ms, 2000*tracetest.Ms, format.Part{Kind: format.PartPut, Bytes: 8})
	w.Finalize(2000 * tracetest.Ms)
	dir := w.Save(t).Dir
	t.Chdir(t.TempDir())
	for _, c := range []struct {
		flags  string
		status int
		says   string
	}{
		{"--format CSV -o -", 0, "rank,call,class,region"},
		{"--format csv --table events --from 1.25 --to 1500ms -o -", 0, ",1.250000000,1.500000000,0.250000000,"},
		{"--format csv --table ranks --to 1 -o -", 1, "covers the whole run"},
		{"--format perfetto --ranks 5 -o x", 1, "its ranks are 0 to 1"},
		{"--format perfetto -o no/such/x", 1, "cannot write no/such/x: no such file"},
		{"-o x", 2, "expected one of perfetto, otf2, pprof, csv, simgrid"},
		{"--format pprof", 2, "-o PATH is missing"},
		{"--format otf2 -o -", 2, "writes a folder"},
		{"--format csv --table none -o x", 2, "expected one of ranks"},
		{"--format pprof --table sites -o x", 2, "goes with --format csv"},
		{"--format simgrid --flops nan -o x", 2, "a positive number"},
		{"--format perfetto --from soon -o x", 2, `--from is "soon"`},
		{"--format perfetto --from -1 -o x", 2, `--from is "-1"`},
		{"--format perfetto --to inf -o x", 2, `--to is "inf"`},
		{"--format perfetto --from 2 --to 1 -o x", 2, "expected a time after 2"},
	} {
		var said strings.Builder
		status := Main(append([]string{"export", dir}, strings.Fields(c.flags)...), &said, &said)
		runtest.Equal(t, c.flags, status, c.status)
		runtest.Contains(t, said.String(), c.says)
	}
}
