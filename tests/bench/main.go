// Bench measures the time that profilers add to each call, side by side, on one
// core. docs/testing.md gives the method.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"commlens/tests/testbed"
)

// row is one line of the table.
type row struct {
	title    string
	source   string   // in programs/
	name     string   // of the case in that program
	function string   // a library that does not define it has no figure
	settings []string // for commlens
}

var traced = []string{"COMMLENS_TRACE=1"}

var tracked = []string{"COMMLENS_MEMORY=runtime"}

var rows = []row{
	{"Send to MPI_PROC_NULL", "mpi_calls.c", "send", "MPI_Send", nil},
	{"Irecv, Isend, Waitall to self", "mpi_calls.c", "exchange", "MPI_Isend", nil},
	{"Iprobe, empty", "mpi_calls.c", "iprobe", "MPI_Iprobe", nil},
	{"Allreduce", "mpi_calls.c", "allreduce", "MPI_Allreduce", nil},
	{"OpenSHMEM put", "shmem_calls.c", "put", "shmem_long_put", nil},
	{"Memory: put to 8 arrays in turn", "shmem_calls.c", "put_around", "shmem_long_put", nil},
	{"Memory: malloc, Send, free", "mpi_calls.c", "malloc", "MPI_Send", nil},
	{"Memory=runtime: malloc, Send, free", "mpi_calls.c", "malloc", "MPI_Send", tracked},
	{"Memory=runtime: Irecv, Isend, Waitall", "mpi_calls.c", "exchange", "MPI_Isend", tracked},
	{"Memory: new type, Send, free it", "mpi_calls.c", "type", "MPI_Send", nil},
	{"Memory=runtime: new type, Send, free it", "mpi_calls.c", "type", "MPI_Send", tracked},
	{"Traced: Send to MPI_PROC_NULL", "mpi_calls.c", "send", "MPI_Send", traced},
	{"Traced: Irecv, Isend, Waitall", "mpi_calls.c", "exchange", "MPI_Isend", traced},
	{"Traced: Iprobe, empty", "mpi_calls.c", "iprobe", "MPI_Iprobe", traced},
	{"Traced: Allreduce", "mpi_calls.c", "allreduce", "MPI_Allreduce", traced},
}

func (r row) isSHMEM() bool { return strings.HasPrefix(r.function, "shmem_") }

// section is a table of its own. Its file adds it to sections, and -rows picks it by its title.
type section struct {
	title string
	print func(*bench) error
}

var sections []section

type options struct {
	mpiName   string
	rounds    int
	duration  time.Duration
	cpu       int
	only      string
	libraries []string
}

func main() {
	var o options
	flag.StringVar(&o.mpiName, "mpi", "", "openmpi or mpich (default the first that is installed)")
	flag.IntVar(&o.rounds, "rounds", 8, "launches of each cell; the best counts")
	flag.DurationVar(&o.duration, "time", 200*time.Millisecond, "timed in each launch")
	flag.IntVar(&o.cpu, "cpu", -1, "the CPU to pin to (default the last)")
	flag.StringVar(&o.only, "rows", "", "a `regexp` that picks rows by title")
	flag.Func("library", "another profiler to preload, as `[NAME=]PATH`; may be repeated", func(value string) error {
		o.libraries = append(o.libraries, value)
		return nil
	})
	flag.Parse()
	if flag.NArg() > 0 || o.rounds < 1 || o.duration <= 0 {
		flag.Usage()
		os.Exit(2)
	}
	if err := benchmark(o); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func benchmark(o options) error {
	only, err := regexp.Compile("(?i)" + o.only)
	if err != nil {
		return err
	}
	b, err := newBench(o)
	if err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	chosen := slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return !only.MatchString(r.title) || b.mpiFor(r) == nil })
	printed := false
	for _, s := range sections {
		if only.MatchString(s.title) {
			printed = true
			err = errors.Join(err, s.print(b))
		}
	}
	if err != nil || len(chosen) == 0 && printed {
		return err
	}
	if len(chosen) == 0 {
		return errors.New("no row matches -rows and can run on this MPI")
	}

	// Rounds are outermost, so that a noisy spell cannot take all of one cell.
	best := map[cell]float64{}
	for round := range o.rounds {
		fmt.Fprintf(os.Stderr, "round %d of %d\n", round+1, o.rounds)
		for _, r := range chosen {
			for _, p := range b.profilers {
				if !p.records(r) {
					continue
				}
				ns, err := b.measure(r, p)
				if err != nil {
					return fmt.Errorf("%s under %s: %w", r.title, p.name, err)
				}
				if key := (cell{r.title, p.name}); round == 0 || ns < best[key] {
					best[key] = ns
				}
			}
		}
	}
	fmt.Printf("\nNanoseconds added to each call, and as a multiple of the floor.\n%s %d, pinned to CPU %d, best of %d launches of %v.\n\n",
		b.mpi.Name, b.mpi.Major, b.cpu, o.rounds, o.duration)
	return printTable(os.Stdout, chosen, b.profilers, best)
}

type cell struct{ row, profiler string }

func printTable(out io.Writer, rows []row, profilers []profiler, best map[cell]float64) error {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprint(table, "\tthe call itself")
	for _, p := range profilers[1:] {
		fmt.Fprint(table, "\t", p.name)
	}
	for _, r := range rows {
		base := best[cell{r.title, unprofiled}]
		least := best[cell{r.title, floor}] - base
		fmt.Fprintf(table, "\n%s\t%.1f\t%.1f", r.title, base, least)
		for _, p := range profilers[2:] {
			switch ns, measured := best[cell{r.title, p.name}]; {
			case !measured:
				fmt.Fprint(table, "\t-")
			case least <= 0:
				fmt.Fprintf(table, "\t%.1f (too noisy)", ns-base)
			default:
				fmt.Fprintf(table, "\t%.1f (%.2fx)", ns-base, (ns-base)/least)
			}
		}
	}
	fmt.Fprintln(table)
	return table.Flush()
}

func programPath(name string) string {
	return filepath.Join(testbed.Root(), "tests", "bench", "programs", name)
}
