package report

import (
	"strings"
	"testing"

	"commlens/profiler/internal/analysis/summary"
	"commlens/profiler/internal/runtest"
	"commlens/profiler/symbol"
)

func TestOneHintNamesTheStrippedModulesOfSites(t *testing.T) {
	s := &summary.Summary{Stripped: []string{"/bin/app", "/lib/libc.so.6"}}
	for _, module := range []string{"/bin/app", "/lib/libdescribed.so", "/bin/app"} {
		place := symbol.Place{Call: "MPI_Send", Site: &symbol.Site{Location: symbol.Location{Module: module}}}
		s.Sites = append(s.Sites, summary.Site{Place: place})
	}
	hint := func() string {
		p := &summaryPage{page: page{Style: Style{Width: 100}}, Summary: s, view: View{Rows: AllRows}}
		p.debugSymbols()
		return p.text.String()
	}
	runtest.Contains(t, hint(), "No debug symbols in app:", "-g")
	runtest.Equal(t, "lines", strings.Count(hint(), "\n"), 1)
	s.Stripped = nil
	runtest.Equal(t, "hint", hint(), "")
}
