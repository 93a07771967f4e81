package fabric

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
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
	Saved          time.Time
	ResidentBytes  *uint64 `json:"resident_bytes"`
	Profile        []byte
}

// rootWithoutRun returns a --root that keeps an agent out of this machine's /run.
func rootWithoutRun(t *testing.T) string {
	root := t.TempDir()
	for _, name := range []string{"/sys", "/proc"} {
		Check(t, os.Symlink(name, root+name))
	}
	return root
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
func watchHungJob(t *testing.T, mpi *testbed.MPI, ranksOf func(string) []agentRank) {
	t.Helper()
	id := fmt.Sprint(time.Now().UnixNano(), ".server")
	hung := Start(t, mpi, Job{Ranks: 3, Command: []string{Compile(t, mpi, "../programs/deadlocks.c"), "ring"},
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

func TestTheAgentGetsItsOwnUsersRanks(t *testing.T) {
	agent, ranksOf := startNodeAgent(t, testbed.Tool(), "fabric", "agent", "--root", rootWithoutRun(t), "--dir", "runs")
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) { watchHungJob(t, mpi, ranksOf) })
	Check(t, agent.Signal(syscall.SIGTERM))
	if outcome := agent.Finish(t); outcome.Status != 0 || !strings.Contains(outcome.Stderr, "--dir has no effect") {
		t.Errorf("the agent ended with %+v", outcome)
	}
}

// Two users run jobs on a node with a /run of its own. Each claims to be root.
func TestAgentsOfANodeWithSeveralUsers(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("only root can start a program as another user")
	}
	WithOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		const service, ada, bob = "70000", "70001", "70002"
		dir, err := os.MkdirTemp("", "commlens-agent-")
		Check(t, err)
		t.Cleanup(func() { _ = os.RemoveAll(dir) })
		Check(t, os.Chmod(dir, 0o777))
		program := Compile(t, mpi, "../programs/deadlocks.c")
		OutputOf(t, "install", testbed.Tool(), testbed.Library(), program, dir)
		node := StartCluster(t, 1, 1).Command()
		node = append(node[:3:3], "--mount", "--wd="+dir) // this machine's network, to ask the agents
		on := func(command ...string) []string { return slices.Concat(node, command) }
		as := func(uid string, command ...string) []string {
			return slices.Concat(on(NeedCommand(t, "setpriv"), "--reuid="+uid, "--regid="+uid, "--clear-groups"), command)
		}
		if RunCommand(t, as(ada, "test", "-x", mpi.CC)...).Status != 0 {
			t.Skipf("other users cannot reach %s", mpi.CC)
		}
		agentOf := func(uid string) (*RunningJob, func(string) []agentRank) {
			return startNodeAgent(t, as(uid, dir+"/commlens", "fabric", "agent")...)
		}
		owners := func(ranks []agentRank) map[string]int {
			counts := map[string]int{}
			for _, rank := range ranks {
				counts[rank.User]++
			}
			return counts
		}
		// As systemd's RuntimeDirectory does.
		OutputOf(t, on("sh", "-c", "chmod 755 /run && install -d -o "+service+" /run/commlens")...)
		agent, ranksOf := agentOf(service)
		_, adasRanksOf := agentOf(ada)
		var job *RunningJob
		for _, uid := range []string{ada, bob} {
			home := filepath.Join(dir, uid)
			OutputOf(t, "install", "-d", "-m", "700", "-o", uid, home)
			launch := mpi.Launch(3, []string{"LD_PRELOAD=" + dir + "/libcommlens.so", "COMMLENS_DIR=" + home,
				"COMMLENS_SNAPSHOT=100ms", "LSB_JOBID=7", "USER=root"}, filepath.Join(dir, filepath.Base(program)), "ring")
			job = Start(t, mpi, Job{Unprofiled: true, Limit: 3 * time.Minute,
				Command: as(uid, append([]string{"env", "HOME=" + home, "TMPDIR=" + home}, launch...)...)})
		}
		awaitOwners := func(what string, ranksOf func(string) []agentRank, want map[string]int) {
			t.Helper()
			job.Await(t, what, func() bool { return maps.Equal(owners(ranksOf("7")), want) })
		}
		both := map[string]int{ada: 3, bob: 3}
		awaitOwners("both users' ranks at the service", ranksOf, both)
		awaitOwners("one user's ranks at her own agent", adasRanksOf, map[string]int{ada: 3})

		port := regexp.MustCompile(`127.0.0.1:(\d+)`).FindStringSubmatch(agent.Stderr())[1]
		answer := OutputOf(t, as(bob, "bash", "-c", `exec 3<>/dev/tcp/127.0.0.1/$0
			printf 'GET /api/v1/report HTTP/1.0\r\nHost: localhost\r\n\r\n' >&3; cat <&3`, port)...)
		CheckEqual(t, "the ranks that a user without a token sees",
			[]int{strings.Count(answer, `"user":"`+ada), strings.Count(answer, `"user":"`+bob)}, []int{0, 3})

		agent.Kill()
		agent, ranksOf = agentOf(service)
		awaitOwners("the ranks after a restart", ranksOf, both)

		// Once anyone could have made the folder, it proves nothing. Its owner's ranks still come.
		agent.Kill()
		OutputOf(t, on("sh", "-c", "chmod 1777 /run && chown "+bob+" /run/commlens && rm /run/commlens/*")...)
		_, ranksOf = agentOf(bob)
		since := time.Now().Add(time.Second) // ten snapshots
		job.Await(t, "later saves of the other user", func() bool {
			return slices.ContainsFunc(adasRanksOf("7"), func(r agentRank) bool { return r.Saved.After(since) })
		})
		awaitOwners("only the folder's owner's ranks", ranksOf, map[string]int{bob: 3})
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
