package agent

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"commlens/profiler/format"
	"commlens/profiler/handoff"
	"commlens/profiler/internal/runtest"
)

func TestTheLivesOfRanks(t *testing.T) {
	root, now := t.TempDir(), time.Now()
	w, start := newWatcher(root), now.Add(-10*time.Second)
	write(t, root, map[string]string{"proc/stat": fmt.Sprint("btime ", now.Unix()-100)})
	startProcess := func(pid, secondsAfterBoot int) {
		write(t, root, map[string]string{fmt.Sprint("proc/", pid, "/stat"): fmt.Sprintf(
			"%d (a) b) S 1 1 1 0 -1 0 0 0 0 0 150 50 0 0 20 0 2 0 %d 0 3 0", pid, 100*secondsAfterBoot)})
	}
	save := func(rank int, age time.Duration, ended bool) {
		w.take(newFollowed(newSender(7), 1000+rank, handoff.Header{
			Rank: rank, StartUnixNs: start.UnixNano(), SavedNs: uint64(age), SnapshotNs: uint64(time.Minute), Ended: ended,
		}, []byte{1}), now)
	}
	expect := func(wait time.Duration, want string) {
		t.Helper()
		now = now.Add(wait)
		var ranks []string
		for _, f := range w.look(now).ranks {
			ranks = append(ranks, fmt.Sprint(f.Rank.Rank, map[bool]string{true: " runs", false: " ended"}[f.Running]))
		}
		runtest.Equal(t, "the ranks", strings.Join(ranks, ", "), want)
	}
	for rank := range 4 {
		if rank < 3 {
			startProcess(1000+rank, 50)
		}
		save(rank, time.Second, false)
	}
	expect(time.Second, "0 runs, 1 runs, 2 runs, 3 runs")
	first := w.look(now).ranks[0]
	runtest.Equal(t, "rank 0", []any{*first.CPUS, *first.ResidentBytes}, []any{2.0, uint64(3 * os.Getpagesize())})

	save(0, 9*time.Second, true)
	save(0, 8*time.Second, false) // overtaken on its way
	startProcess(1001, 101)       // it was killed, and its id is used again
	expect(time.Second, "0 ended, 1 ended, 2 runs, 3 runs")
	runtest.Check(t, os.RemoveAll(root+"/proc/1000"))
	// Rank 3 has no process to be seen, and has now missed two snapshots.
	expect(3*time.Minute, "0 ended, 1 ended, 2 runs, 3 ended")
	expect(3*time.Minute, "2 runs")
	runtest.Equal(t, "bytes held", w.heldBytes, 1)
}

func TestASaveCannotReplaceAnotherUsers(t *testing.T) {
	const ada, bob = 70001, 70002 // without accounts
	w := newWatcher(t.TempDir())
	for _, uid := range []uint32{ada, bob} {
		w.take(newFollowed(newSender(uid), 5, handoff.Header{Run: "same", User: "70001"}, []byte{byte(uid - ada)}), time.Now())
	}
	got := map[string][]byte{}
	for _, f := range w.look(time.Now()).ranks {
		got[f.User] = f.File
	}
	runtest.Equal(t, "the saves", got, map[string][]byte{"70001": {0}, "70002": {1}})
}

func startListener(t *testing.T) (*net.UnixListener, string) {
	path := filepath.Join(t.TempDir(), "s")
	listener, err := listenForNode(path)
	runtest.Check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener, path
}

func await(t *testing.T, w *watcher, done func(rankList) bool) rankList {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		list := w.look(time.Now())
		if done(list) {
			return list
		} else if time.Now().After(deadline) {
			t.Fatalf("got %d ranks and the problems %q", len(list.ranks), list.problems)
		}
	}
}

func TestLargeSaves(t *testing.T) {
	listener, path := startListener(t)
	w := newWatcher("/")
	go w.accept(listener)
	send := func(bulk int) *format.Profile {
		noise := make([]byte, bulk)
		_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // never fails
		for i := range noise {
			noise[i] &= 0x7f // so that it compresses to 7/8
		}
		p := runtest.NewRank(0, 1).Profile
		p.Process.Libraries = []string{string(noise)}
		runtest.Check(t, handoff.SendTo(path, "run", p))
		return p
	}
	sent := send(handoff.MaxProfileBytes / 2)
	send(handoff.MaxProfileBytes * 5 / 4)
	list := await(t, w, func(l rankList) bool { return len(l.ranks) == 1 && len(l.problems) == 1 })
	got, err := format.Decode(list.ranks[0].File)
	runtest.Check(t, err)
	runtest.Equal(t, "whole, and this process's",
		[]any{got.Process.Libraries[0] == sent.Process.Libraries[0], list.ranks[0].PID}, []any{true, os.Getpid()})
	runtest.Contains(t, list.problems[0], "at most 8")
}

func TestOnlyAMemoryFileIsRead(t *testing.T) {
	silent, writer, err := os.Pipe()
	runtest.Check(t, err)
	defer silent.Close()
	defer writer.Close()
	_, err = readMemoryFile(int(silent.Fd()))
	runtest.Equal(t, "a pipe is refused", err != nil, true)
}

func TestNoRankWaitsForAStoppedAgent(t *testing.T) {
	listener, path := startListener(t)
	p := runtest.NewRank(0, 1).Profile
	for range backlog + 1 { // Linux queues one more than it is asked to
		p.Times.StartUnixNs++
		runtest.Check(t, handoff.SendTo(path, "run", p))
	}
	runtest.Equal(t, "one save too many", handoff.SendTo(path, "run", p), error(unix.EAGAIN))
	w := newWatcher("/")
	go w.accept(listener)
	await(t, w, func(l rankList) bool { return len(l.ranks) == backlog+1 })
}

func TestOnlyADeadAgentsSocketIsReplaced(t *testing.T) {
	first, path := startListener(t)
	_, err := listenForNode(path)
	runtest.Contains(t, fmt.Sprint(err), "in use")
	first.SetUnlinkOnClose(false)
	runtest.Check(t, first.Close())
	second, err := listenForNode(path)
	runtest.Check(t, err)
	runtest.Check(t, second.Close())
}
