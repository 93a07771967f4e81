package analysis

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "commlens/tests/internal/harness"
)

func TestTextFilesPastALimitAreRefused(t *testing.T) {
	dir := t.TempDir()
	path, pair := filepath.Join(dir, "input"), filepath.Join(dir, "pair.csv")
	Check(t, os.WriteFile(pair, []byte("0,1,5\n"), 0o666))
	var (
		bursts   = []string{"phases", "--from-csv", path}
		matrix   = []string{"map", "--topology", "torus:2", "--matrix", path}
		hosts    = []string{"map", "--matrix", pair, "--hosts", path}
		hwloc    = []string{"map", "--matrix", pair, "--hosts", "a,b", "--hwloc", path}
		snapshot = []string{"map", "--matrix", pair, "--snapshot", path}
		network  = []string{"fabric", "route", "a", "b", "--topology", path}
	)
	const market = "%%MatrixMarket matrix array integer general\n"
	padding := strings.Repeat(" ", 1<<17) // so that a sparse file begins as text
	titles := strings.Repeat("title\n", 200)
	var cores, tables strings.Builder
	for i := range 1<<14 + 1 {
		fmt.Fprintf(&cores, `<object type="Core"><object type="PU" os_index="%d"/></object>`, i)
		fmt.Fprintf(&tables, "Unicast lids [0x0-0x1] of switch Lid 1 guid 0x%016x (s):\n", i+1)
	}
	for _, c := range []struct {
		command      []string
		text, reason string
		size         int64 // if it is more than the text's
	}{
		{bursts, padding, "limit of 256 MiB", 256<<20 + 1},
		{bursts, titles + "duration\n1\n", "the first 200", 0},
		{matrix, titles + "from,to,bytes\n0,1,5\n", "the first 200", 0},
		{matrix, "0,1,9e18\n1,0,9e18\n", "limit is 8 EiB", 0},
		{matrix, padding, "limit of 1 GiB", 1<<30 + 1},
		{matrix, "0,1048576,1\n", "from 0 to 1048575", 0},
		{matrix, market + "1048577 1048577\n", "expected 1 to 1048576", 0},
		{matrix, market + "16384 16384\n" + strings.Repeat("1\n", 1<<25+2000), "limit of 33,554,432 entries", 0},
		{hosts, padding, "limit of 64 MiB", 64<<20 + 1},
		{hosts, "n[0-1048576]\n", "limit of 1048576 names", 0},
		{hosts, "a[1-1048576]\nb[1-1048576]\nc\n", "2097152", 0},
		{hosts, strings.Repeat("n", 255) + "[1-2]\n", "more than 255 bytes", 0},
		{hosts, "a slots=1048577\n", "1048576", 0},
		{hwloc, padding, "limit of 32 MiB", 32<<20 + 1},
		{hwloc, "<topology>" + strings.Repeat(`<object type="Group">`, 1<<16), "deeper than the limit of 64", 0},
		{hwloc, "<topology>" + cores.String(), "limit of 16384 cores", 0},
		{snapshot, "{" + padding, "limit of 1 GiB", 1<<30 + 1},
		{snapshot, `{"nodes":` + strings.Repeat("[", 1<<20), "depth", 0},
		{network, "{" + padding, "limit of 1 GiB", 1<<30 + 1},
		{network, padding, "longer than the limit of 4 MiB", 1 << 40},
		{network, tables.String(), "limit of 16384", 0},
	} {
		sparseFile(t, path, []byte(c.text), max(c.size, int64(len(c.text))))
		checkRefusal(t, c.reason, c.command...)
	}
	checkRefusal(t, "1,048,576 nodes", "map", "--matrix", pair, "--topology", "torus:1024x1024x2")
	checkRefusal(t, "1 to 20 dimensions", "map", "--matrix", pair, "--topology", "mesh:2"+strings.Repeat("x1", 20))
}
