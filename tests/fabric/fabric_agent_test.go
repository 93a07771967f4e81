package fabric

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"commlens/profiler/format"
	. "commlens/tests/internal/harness"
	"commlens/tests/testbed"
)

type agentRank struct {
	Run, Job, User string
	Rank           int
	Running        bool
	ResidentBytes  *uint64 `json:"resident_bytes"`
	Profile        []byte
}

// startNodeAgent starts `fabric agent`, and returns a function that asks it for a job's ranks.
func startNodeAgent(t *testing.T, command ...string) (*RunningJob, func(job string) []agentRank) {
	t.Helper()
	process, err := testbed.Start("/", nil, 5*time.Minute, append(command, "--listen", "127.0.0.1:0")...)
	Check(t, err)
	t.Cleanup(process.Kill)
	agent, url := &RunningJob{Process: process}, ""
	agent.Await(t, "the agent's address", func() bool {
		url = strings.TrimSpace(regexp.MustCompile(`http://\S+\n`).FindString(agent.Stderr()))
		return url != ""
	})
	return agent, func(job string) (ranks []agentRank) {
		response, err := http.Get(url + "/api/v1/report")
		Check(t, err)
		defer response.Body.Close()
		var report struct{ Ranks []agentRank }
		Check(t, json.NewDecoder(response.Body).Decode(&report))
		for _, rank := range report.Ranks {
			if rank.Job == job {
				ranks = append(ranks, rank)
			}
		}
		return ranks
	}
}

// watchHungJob starts three ranks that wait for each other, and follows them to their death.
func watchHungJob(t *testing.T, mpi *testbed.MPI, dir string, ranksOf func(string) []agentRank) {
	t.Helper()
	id := fmt.Sprint(time.Now().UnixNano(), ".server")
	hung := Start(t, mpi, Job{Ranks: 3, Dir: dir, Command: []string{Compile(t, mpi, "../programs/deadlocks.c"), "ring"},
		Env: []string{"COMMLENS_SNAPSHOT=100ms", "LSB_JOBID=" + id, "USER=ada"}})
	var ranks []agentRank
	are := func(running bool) func() bool {
		return func() bool {
			ranks = ranksOf(id)
			return len(ranks) == 3 && ranks[0].Running == running && ranks[1].Running == running && ranks[2].Running == running
		}
	}
	hung.Await(t, "three running ranks", are(true))
	for i, rank := range ranks {
		profile, err := format.Decode(rank.Profile)
		Check(t, err)
		if _, err := os.Stat(filepath.Join(hung.Dir, rank.Run)); err != nil || profile.Rank != i || rank.ResidentBytes == nil || os.Getuid() == 0 && rank.User != "ada" {
			t.Errorf("rank %d is %d of %s, by %s, with the memory %v", i, profile.Rank, rank.Run, rank.User, rank.ResidentBytes)
		}
	}
	hung.Kill()
	for deadline := time.Now().Add(time.Minute); !are(false)(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the killed ranks are not reported as ended")
		}
	}
}

func TestTheAgentFindsItsOwnUsersRanks(t *testing.T) {
	agent, ranksOf := startNodeAgent(t, testbed.Tool(), "fabric", "agent")
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) { watchHungJob(t, mpi, "", ranksOf) })
	Check(t, agent.Signal(syscall.SIGTERM))
	if outcome := agent.Finish(t); outcome.Status != 0 {
		t.Errorf("the agent ended with %+v", outcome)
	}
}

func TestAnUnprivilegedAgentFindsRanksUnderItsFolder(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("only root can start a program as another user")
	}
	WithOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		dir, err := os.MkdirTemp("", "commlens-agent-")
		Check(t, err)
		t.Cleanup(func() { _ = os.RemoveAll(dir) })
		Check(t, os.Chmod(dir, 0o755))
		OutputOf(t, "install", testbed.Tool(), dir)
		_, ranksOf := startNodeAgent(t, NeedCommand(t, "setpriv"), "--reuid=65534", "--regid=65534", "--clear-groups", dir+"/commlens", "fabric", "agent", "--dir", dir)
		watchHungJob(t, mpi, dir, ranksOf)
	})
}

func TestSystemdAcceptsTheUnits(t *testing.T) {
	analyze, err := exec.LookPath("systemd-analyze")
	if err != nil {
		t.Skip("this machine has no systemd")
	}
	for _, name := range []string{"commlens-agent.service", "commlens-server.service"} {
		unit, err := os.ReadFile(filepath.Join(testbed.Root(), "profiler/cmd/commlens/packaging", name))
		Check(t, err)
		command := regexp.MustCompile(`ExecStart=commlens (fabric \w+)`).FindStringSubmatch(string(unit))[1]
		if help := OutputOf(t, append(append([]string{testbed.Tool()}, strings.Fields(command)...), "--help")...); !strings.Contains(help, "commlens "+command) {
			t.Errorf("%s runs %q, which is no command", name, command)
		}
		path := filepath.Join(t.TempDir(), name)
		Check(t, os.WriteFile(path, []byte(strings.Replace(string(unit), "ExecStart=commlens", "ExecStart="+testbed.Tool(), 1)), 0o644))
		if outcome := RunCommand(t, analyze, "verify", "--man=no", path); outcome.Status != 0 || strings.Contains(outcome.Stderr, name) {
			t.Errorf("%s: %+v", name, outcome)
		}
	}
}
