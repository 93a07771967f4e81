package harness

import (
	"path/filepath"
	"strings"
	"testing"
)

// The programs that the tests of several subjects run.
const (
	HeapSource  = "../programs/memory_heap.c"
	HaloSource  = "../../examples/halo.c"
	HaloRowSize = 512 * 8
)

// CheckSite checks the one site on the line that holds text, which begins with
// the call's C name in any case. A function's name may carry a qualifier.
func CheckSite(t *testing.T, report *ReportJSON, source, text, function string, count uint64) {
	t.Helper()
	line := LineOf(t, source, text)
	call, _, _ := strings.Cut(text, "(")
	var same, found []ReportSite
	for _, site := range report.Sites {
		if strings.EqualFold(site.Call, call) {
			same = append(same, site)
			if site.Line == line && filepath.Base(site.File) == filepath.Base(source) {
				found = append(found, site)
			}
		}
	}
	if len(found) != 1 || found[0].Count != count || !strings.Contains(found[0].Function, function) {
		t.Errorf("got the sites %+v, want one of %d calls in %s (%s:%d)", same, count, function, source, line)
	}
}
