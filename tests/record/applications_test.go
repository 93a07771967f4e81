package record

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"commlens/profiler/format"
	. "commlens/tests/internal/harness"
	"commlens/tests/testbed"
)

// checkBothEndsAgree checks that each rank received what the others sent to it.
func checkBothEndsAgree(t *testing.T, profiles []*format.Profile) {
	t.Helper()
	sent, received := Matrix{}, Matrix{}
	for rank, profile := range profiles {
		for _, peer := range profile.Peers {
			sent.Add(rank, peer.Rank, peer.Sent.Messages, peer.Sent.Bytes)
			received.Add(peer.Rank, rank, peer.Received.Messages, peer.Received.Bytes)
		}
	}
	if len(sent) == 0 || fmt.Sprint(sent) != fmt.Sprint(received) {
		t.Errorf("the two ends disagree, or saw nothing:\n    sent %v\nreceived %v", sent, received)
	}
}

// monitoredMatrix reads Open MPI's own count of the application's messages.
func monitoredMatrix(t *testing.T, dir string, ranks int) Matrix {
	t.Helper()
	counted := Matrix{}
	for rank := range ranks {
		for line := range strings.Lines(ReadText(t, filepath.Join(dir, fmt.Sprintf("monitored.%d.prof", rank)))) {
			if strings.HasPrefix(line, "E\t") {
				var from, to int
				var bytes, messages uint64
				_, err := fmt.Sscanf(line, "E %d %d %d bytes %d msgs", &from, &to, &bytes, &messages)
				Check(t, err)
				counted.Add(from, to, messages, bytes)
			}
		}
	}
	return counted
}

func TestLAMMPS(t *testing.T) {
	WithLibrary(t, testbed.OpenMPI, func(t *testing.T, mpi *testbed.MPI) {
		NeedDebian(t, mpi)
		input := NeedFile(t, "/usr/share/lammps/examples/melt/in.melt")
		j := Job{
			Ranks: 4, Command: []string{NeedCommand(t, "lmp"), "-in", input, "-log", "none"}, Unprofiled: true,
			Options: strings.Fields("--mca pml ob1,monitoring --mca pml_monitoring_enable 2" +
				" --mca pml_monitoring_enable_output 3 --mca pml_monitoring_filename monitored"),
		}
		plain := Run(t, mpi, j)
		j.Unprofiled = false
		r := Run(t, mpi, j)

		thermodynamics := regexp.MustCompile(`(?s)Step +Temp.*?Loop time`)
		if got, want := thermodynamics.FindString(r.Stdout), thermodynamics.FindString(plain.Stdout); got != want || want == "" {
			t.Errorf("got the physics\n%s\nwant\n%s", got, want)
		}
		// The count is of the unprofiled run, so it also shows any message
		// that the profiler adds to the profiled one.
		want := monitoredMatrix(t, plain.Dir, 4)
		if got := monitoredMatrix(t, r.Dir, 4); len(want) < 8 || fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("Open MPI counted\n%v with the profiler, and\n%v without", got, want)
		}
		report := r.Report(t)
		want.Check(t, report)
		checkBothEndsAgree(t, r.Profiles(t))
		// Debian strips the library, so this name is from its dynamic symbols.
		if sites := report.SitesOf("MPI_Send"); !slices.ContainsFunc(sites, func(site ReportSite) bool {
			return strings.Contains(site.Function, "LAMMPS_NS::CommBrick::forward_comm")
		}) {
			t.Errorf("no site of MPI_Send is in CommBrick::forward_comm: %+v", sites)
		}
	})
}

// withInput returns a new folder that holds a copy of an input file, in which
// each line that ends in a given label has its values replaced.
func withInput(t *testing.T, original, name string, values map[string]string) string {
	t.Helper()
	text := ReadText(t, NeedFile(t, original))
	for label, value := range values {
		line := regexp.MustCompile(`(?m)^[\d \t]+` + regexp.QuoteMeta(label) + `[ \t]*$`)
		if !line.MatchString(text) {
			t.Fatalf("%s has no line for %q", original, label)
		}
		text = line.ReplaceAllString(text, value+" "+label)
	}
	dir := t.TempDir()
	Check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	return dir
}

func TestHPCC(t *testing.T) {
	WithLibrary(t, testbed.OpenMPI, func(t *testing.T, mpi *testbed.MPI) {
		NeedDebian(t, mpi)
		dir := withInput(t, "/usr/share/doc/hpcc/examples/_hpccinf.txt", "hpccinf.txt", map[string]string{"Ns": "256", "Ps": "1"})
		r := Run(t, mpi, Job{Ranks: 2, Command: []string{NeedCommand(t, "hpcc")}, Dir: dir})
		output := ReadText(t, filepath.Join(dir, "hpccoutf.txt"))
		if !strings.Contains(output, "\nSuccess=1\n") || strings.Contains(output, "FAILED") {
			t.Errorf("HPCC did not pass its own checks:\n%s", Tail(output))
		}
		checkBothEndsAgree(t, r.Profiles(t))
	})
}

func TestScaLAPACK(t *testing.T) {
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		NeedDebian(t, mpi)
		program := NeedFile(t, "/usr/lib/*/scalapack/"+mpi.Family+"-tests/xdlu")
		// Spinning ranks are slow on few cores, so only the grids 1x2 and 2x1.
		dir := withInput(t, "/usr/share/scalapack/LU.dat", "LU.dat", map[string]string{
			"number of process grids (ordered pairs of P & Q)": "2", "values of P": "1 2", "values of Q": "2 1",
		})
		r := Run(t, mpi, Job{Ranks: 2, Command: []string{program}, Dir: dir})
		if !regexp.MustCompile(`[1-9]\d* tests completed and passed.*\n +0 tests completed and failed.*\n +0 tests skipped`).MatchString(r.Stdout) {
			t.Errorf("not every test passed:\n%s", Tail(r.Stdout))
		}
		checkBothEndsAgree(t, r.Profiles(t))
	})
}
