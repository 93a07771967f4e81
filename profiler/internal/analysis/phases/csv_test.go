package phases

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"commlens/profiler/internal/runtest"
)

func readAll(text string, options CSVOptions) (string, error) {
	source, err := FromCSV("f.csv", strings.NewReader(text), options)
	if err != nil {
		return "", err
	}
	var rows []string
	err = source.each(func(b *Burst, counts []float64) { rows = append(rows, fmt.Sprint(b.Rank, int64(b.Ns), counts)) })
	return strings.Join(rows, "; "), err
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "rank,duration_s,instructions,ipc\n0,0.0015,1200,1.125\n1,2.5,999000,2\n"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, ",", "\t"))
	runtest.Check(t, err)
	for name, text := range map[string]string{
		"clean":          clean,
		"BOM and CRLF":   "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16, tabs":   wide,
		"title, blanks":  "Duration, by rank\n\n" + strings.ReplaceAll(clean, "\n", "\n\n,,,\n"),
		"decimal commas": "sep=;\nRank;Duration (ms);INSTRUCTIONS;IPC\n0;1,5;1.200;1,125\n1;2.500,0;999.000;2\n",
		"thousands":      "rank,duration [µs],PAPI_TOT_INS,ipc\n0, \"1,500\",1 200,1.125\n1,\"2,500,000\",9.99E+05,2\n",
		"perf's units":   "rank,duration (msec),instructions,ipc\n0,1.5,1200,1.125\n1,2500,999000,2\n",
		"begin and end":  "note,Task,start_ms,end_ms,instr,ipc,\nx,0,1,2.5,1200,1.125,\n# half-way\ny,1,0,2500,999000,2\n",
	} {
		got, err := readAll(text, CSVOptions{})
		runtest.Equal(t, name, fmt.Sprint(got, err), "0 1500000 [1200 1.125]; 1 2500000000 [999000 2]<nil>")
	}
	for mark, want := range map[byte]string{',': "0 1500 []", '.': "0 1500000 []"} {
		got, err := readAll("rank;duration\n0;1,500\n", CSVOptions{Decimal: mark, Unit: Units["us"]})
		runtest.Equal(t, "with --decimal", fmt.Sprint(got, err), want+"<nil>")
	}
}

func TestBadFilesNameTheLineAndTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                                 "no line is a header",
		"1,2\n3,4\n":                       "no line is a header",
		"Title\nduration\n\n":              "no bursts follow the header on line 2",
		"rank;duration\n0;7\n0;1,500\n":    `line 3, column "duration": "1,500" could have a decimal mark or a thousands separator; say which with --decimal`,
		"rank;duration\n0;1,5\n\n0;2.5\n":  `line 4, column "duration": "2.5" has '.' as its decimal mark, but line 2 has ','`,
		"rank,duration\n0,1,5\n":           "line 2 has 3 cells, and the header on line 1 has 2; numbers with commas need quotes",
		"rank,duration,ipc\n0,1,1\n0,1\n":  "line 3 has 2 cells",
		"duration_s,Time (ms)\n1,1\n":      `line 1: the columns "duration_s" and "Time (ms)" both give the duration`,
		"rank,duration\nTotal,1\n":         `line 2, column "rank": "Total" is not a number`,
		"rank,duration\n0,\n":              `line 2, column "duration": "" is not a number`,
		"duration\n1.2.3\n":                "is not a number",
		"duration\ninf\n":                  "is not a number",
		"duration\n-1\n":                   "is negative",
		"rank,duration\n0.5,1\n":           "is not a whole number",
		"begin,end\n2,1\n":                 "line 2: the burst ends before it begins",
		"begin,duration\n1e18,1\n":         "line 2: a time is over 70 years",
		"duration,site\n1,a\n1,\"b\n2,c\n": "line 3: extraneous or missing \"",
	} {
		_, err := readAll(text, CSVOptions{})
		runtest.Contains(t, fmt.Sprint(err), "f.csv: ", want)
	}
}

func TestWrittenBurstsReadBackToTheSamePhases(t *testing.T) {
	first := analyse(t, lockstep(3, 90, func(rank, step int) (uint64, uint64) {
		return uint64(1+step%3*4)*ms + uint64(rank*step)*100, uint64(10 + step%3)
	}), Options{})
	var written, again strings.Builder
	runtest.Check(t, first.WriteCSV(&written))
	runtest.Check(t, analyseCSV(t, written.String(), Options{}).WriteCSV(&again))
	runtest.Equal(t, "rows", strings.Count(written.String(), "\n"), 1+3*91)
	runtest.Equal(t, "the file", again.String(), written.String())

	written.Reset()
	runtest.Check(t, analyseCSV(t, "duration_s,site\n1,=cmd()\n", Options{}).WriteCSV(&written))
	runtest.Contains(t, written.String(), ",'=cmd(),")
}
