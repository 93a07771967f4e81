package main

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
)

// row is one line of the table of calls.
type row struct {
	title    string
	source   string   // in programs/
	name     string   // the arguments of that program: its case first
	function string   // a library that does not define it has no figure
	settings []string // for commlens
	target   target
}

// target is the most that commlens may add: a multiple of the floor, or of what
// it adds in another row.
type target struct {
	times float64
	of    string
}

const (
	sendTitle      = "Repeated: Send to MPI_PROC_NULL"
	exchangeTitle  = "Repeated: Irecv, Isend, Waitall"
	allreduceTitle = "Repeated: Allreduce"
)

var (
	traced  = []string{"COMMLENS_TRACE=1"}
	tracked = []string{"COMMLENS_MEMORY=runtime"}
)

var rows = []row{
	{"Varied: Send to MPI_PROC_NULL", "varied_calls.c", "send", "MPI_Send", nil, target{1.5, floor}},
	{"Varied: Send, Recv", "varied_calls.c", "send_receive", "MPI_Send", nil, target{1.5, floor}},
	{"Varied: Irecv, Isend, Waitall", "varied_calls.c", "exchange", "MPI_Isend", nil, target{2, floor}},
	{"Varied: the same from any source", "varied_calls.c", "wildcard", "MPI_Isend", nil, target{2, floor}},
	{"Varied: Allreduce", "varied_calls.c", "allreduce", "MPI_Allreduce", nil, target{2, floor}},
	{"Varied: OpenSHMEM put", "shmem_calls.c", "put", "shmem_long_put", nil, target{2, floor}},
	{"Varied: Iprobe, empty", "varied_calls.c", "iprobe", "MPI_Iprobe", nil, target{1.25, floor}},
	{"Varied, Fortran: Send", "fortran_calls.f90", "send", "MPI_Send", nil, target{2.5, floor}},
	{"Varied, Fortran: Irecv, Isend, Waitall", "fortran_calls.f90", "exchange", "MPI_Isend", nil, target{2.5, floor}},
	{"Varied, 2 threads: Irecv, Isend, Waitall", "varied_calls.c", "threads", "MPI_Isend", nil, target{2.5, floor}},
	{"Varied, cold caches: Irecv, Isend, Waitall", "varied_calls.c", "cold", "MPI_Isend", nil, target{}},
	{"Varied, traced: Irecv, Isend, Waitall", "varied_calls.c", "exchange", "MPI_Isend", traced, target{5, floor}},
	{"Varied, traced: Allreduce", "varied_calls.c", "allreduce", "MPI_Allreduce", traced, target{5, floor}},
	{"Varied, traced: OpenSHMEM put", "shmem_calls.c", "put", "shmem_long_put", traced, target{5, floor}},
	{"Varied, traced: Iprobe, empty", "varied_calls.c", "iprobe", "MPI_Iprobe", traced, target{}},
	{"Random sites: Send to MPI_PROC_NULL", "varied_calls.c", "send random", "MPI_Send", nil, target{}},
	{"Random sites: Irecv, Isend, Waitall", "varied_calls.c", "exchange random", "MPI_Isend", nil, target{}},
	{"Random sites: OpenSHMEM put", "shmem_calls.c", "put random", "shmem_long_put", nil, target{}},
	{sendTitle, "mpi_calls.c", "send", "MPI_Send", nil, target{}},
	{exchangeTitle, "mpi_calls.c", "exchange", "MPI_Isend", nil, target{}},
	{allreduceTitle, "mpi_calls.c", "allreduce", "MPI_Allreduce", nil, target{}},
	{"10,000 pending: Irecv, Isend, Waitall", "mpi_calls.c", "pending", "MPI_Isend", nil, target{2, exchangeTitle}},
	{"1,000 communicators: Allreduce", "mpi_calls.c", "communicators", "MPI_Allreduce", nil, target{2, allreduceTitle}},
	{"5,000 sites: Send", "mpi_calls.c", "sites", "MPI_Send", nil, target{2, sendTitle}},
	{"Derived type: Irecv, Isend, Waitall", "mpi_calls.c", "derived", "MPI_Isend", nil, target{}},
	{"Persistent: Startall, Waitall", "mpi_calls.c", "persistent", "MPI_Startall", nil, target{}},
	{"Memory: malloc, Send, free", "mpi_calls.c", "malloc", "MPI_Send", nil, target{}},
	{"Memory=runtime: malloc, Send, free", "mpi_calls.c", "malloc", "MPI_Send", tracked, target{}},
	{"Memory=runtime: Irecv, Isend, Waitall", "mpi_calls.c", "exchange", "MPI_Isend", tracked, target{}},
	{"Memory: new type, Send, free it", "mpi_calls.c", "type", "MPI_Send", nil, target{}},
	{"Memory=runtime: new type, Send, free it", "mpi_calls.c", "type", "MPI_Send", tracked, target{}},
}

func (r row) isSHMEM() bool   { return strings.HasPrefix(r.function, "shmem_") }
func (r row) isFortran() bool { return strings.HasSuffix(r.source, ".f90") }

type cell struct{ row, profiler string }

// calls prints the time that each profiler adds to a call.
func (b *bench) calls(chosen []row) error {
	// Rounds are outermost, so that a noisy spell cannot take all of one row.
	added := map[cell][]float64{}
	for round := range b.rounds {
		fmt.Fprintf(os.Stderr, "round %d of %d\n", round+1, b.rounds)
		for _, r := range chosen {
			times, err := b.measure(r)
			if err != nil {
				return fmt.Errorf("%s: %w", r.title, err)
			}
			for name, ns := range times {
				if name != unprofiled {
					ns -= times[unprofiled]
				}
				added[cell{r.title, name}] = append(added[cell{r.title, name}], ns)
			}
		}
	}
	typical := map[cell]float64{}
	for key, values := range added {
		typical[key] = quantile(values, 0.5)
	}
	fmt.Printf("\nNanoseconds added to each call, and as a multiple of the floor.\n%s %d, pinned to CPU %d, median of %d launches of %v.\n\n",
		b.mpi.Name, b.mpi.Major, b.cpu, b.rounds, b.duration)
	return printCalls(os.Stdout, chosen, b.profilers, typical)
}

// quantile interpolates between the values, which it leaves in their order.
func quantile(values []float64, share float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	at := share * float64(len(sorted)-1)
	below := int(at)
	return sorted[below] + (at-float64(below))*(sorted[min(below+1, len(sorted)-1)]-sorted[below])
}

func printCalls(out io.Writer, rows []row, profilers []profiler, added map[cell]float64) error {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprint(table, "\tthe call itself")
	for _, p := range profilers[1:] {
		fmt.Fprint(table, "\t", p.name)
	}
	fmt.Fprint(table, "\ttarget of commlens")
	for _, r := range rows {
		least := added[cell{r.title, floor}]
		fmt.Fprintf(table, "\n%s\t%.1f\t%.1f", r.title, added[cell{r.title, unprofiled}], least)
		for _, p := range profilers[2:] {
			switch ns, measured := added[cell{r.title, p.name}]; {
			case !measured:
				fmt.Fprint(table, "\t-")
			case least <= 0:
				fmt.Fprintf(table, "\t%.1f (too noisy)", ns)
			default:
				fmt.Fprintf(table, "\t%.1f (%.2fx)", ns, ns/least)
			}
		}
		fmt.Fprint(table, "\t", r.verdict(added))
	}
	fmt.Fprintln(table)
	return table.Flush()
}

func (r row) verdict(added map[cell]float64) string {
	ns, base, text := added[cell{r.title, commlens}], added[cell{r.title, floor}], fmt.Sprintf("%gx", r.target.times)
	if r.target.of != floor {
		base = added[cell{r.target.of, commlens}]
		text = fmt.Sprintf("%s the plain case, is %.2fx", text, ns/base)
	}
	switch {
	case base <= 0:
		return "-"
	case ns > r.target.times*base:
		return text + ": MISSED"
	}
	return text + ": met"
}
