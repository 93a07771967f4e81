package agent

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"commlens/profiler/handoff"
	"commlens/profiler/internal/fabric"
)

const (
	keepEnded   = 5 * time.Minute // an ended rank stays in the reports
	keepProblem = 2 * time.Minute
	maxProblems = 10
)

// watcher holds the newest save of each of this node's ranks.
type watcher struct {
	root string

	lock      sync.Mutex // of what follows
	followed  map[rankKey]*followed
	heldBytes int
	problems  map[string]problem // by user, so that one cannot hide another's
}

// rankKey identifies a process. The kernel gives its user and id, so no other user's
// save can take its place.
type rankKey struct {
	uid         uint32
	pid         int
	startUnixNs int64
}

// followed is a rank of this node.
type followed struct {
	fabric.Rank
	key     rankKey
	stale   time.Time // when its next save is overdue; zero once it has ended
	process *stat     // as first seen; nil if it has never been
	active  time.Time // when it was last known to run
}

type problem struct {
	cause error
	when  time.Time
}

type rankList struct {
	ranks    []followed
	problems []string
}

func newWatcher(root string) *watcher {
	return &watcher{root: root, followed: map[rankKey]*followed{}, problems: map[string]problem{}}
}

func newFollowed(from *sender, pid int, h handoff.Header, content []byte) *followed {
	f := &followed{key: rankKey{from.uid, pid, h.StartUnixNs}, Rank: fabric.Rank{
		Run: handoff.Clip(h.Run), Job: handoff.Clip(h.Job), User: from.name(), Program: handoff.Clip(h.Program),
		Rank: h.Rank, WorldSize: h.WorldSize, PID: pid, Running: !h.Ended, File: content,
		Saved: time.Unix(0, h.StartUnixNs).Add(time.Duration(h.SavedNs)).UTC(),
	}}
	// Root can act for anyone. "0" is the library's word for root without a name.
	if from.uid == 0 && h.User != "0" {
		f.User = handoff.Clip(h.User)
	}
	if !h.Ended {
		f.stale = f.Saved.Add(2*time.Duration(h.SnapshotNs) + 5*time.Second)
	}
	return f
}

// take keeps a save, unless a later one of its rank has overtaken it.
func (w *watcher) take(f *followed, now time.Time) {
	w.lock.Lock()
	defer w.lock.Unlock()
	if old := w.followed[f.key]; old != nil {
		if old.Saved.After(f.Saved) {
			return
		}
		f.process = old.process
	}
	f.active = now
	w.observe(f, now)
	w.follow(f, now)
}

func (w *watcher) look(now time.Time) (list rankList) {
	w.lock.Lock()
	defer w.lock.Unlock()
	for key, f := range w.followed {
		w.observe(f, now)
		if !f.Running && now.Sub(f.active) > keepEnded {
			w.drop(key)
		} else {
			list.ranks = append(list.ranks, *f)
		}
	}
	slices.SortFunc(list.ranks, func(a, b followed) int {
		return cmp.Or(strings.Compare(a.Run, b.Run), cmp.Compare(a.Rank.Rank, b.Rank.Rank))
	})
	maps.DeleteFunc(w.problems, func(_ string, p problem) bool { return now.Sub(p.when) > keepProblem })
	for _, user := range slices.Sorted(maps.Keys(w.problems)) {
		list.problems = append(list.problems,
			fmt.Sprintf("part of what %s runs is left out: %v", user, w.problems[user].cause))
	}
	return list
}

func (w *watcher) refuse(user string, cause error) {
	w.lock.Lock()
	defer w.lock.Unlock()
	w.noteProblem(user, cause, time.Now())
}

func (w *watcher) noteProblem(user string, cause error, now time.Time) {
	if _, known := w.problems[user]; known || len(w.problems) < maxProblems {
		w.problems[user] = problem{cause, now}
	}
}

// observe looks at a rank's process. One that cannot be seen, as under hidepid, runs
// for as long as it saves on time.
func (w *watcher) observe(f *followed, now time.Time) {
	const startSlack = 2 * time.Second // the time of boot is in whole seconds
	p, alive := readProcess(w.root, f.PID)
	if f.process == nil && alive && p.started(w.root).Before(time.Unix(0, f.key.startUnixNs).Add(startSlack)) {
		f.process = &p
	}
	f.CPUS, f.ResidentBytes = nil, nil
	switch {
	case f.process == nil:
		f.Running = now.Before(f.stale)
	case alive && p.startTicks == f.process.startTicks:
		f.Running, f.active = !f.stale.IsZero(), now
		f.CPUS, f.ResidentBytes = new(p.cpuS), new(p.residentBytes)
	default:
		f.Running = false
	}
}
