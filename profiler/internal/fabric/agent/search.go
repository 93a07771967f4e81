package agent

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"commlens/profiler/format"
)

// Runs lie on a file system that all nodes share, and only a profile's content
// tells its host. So each search reads only so many files, and none twice.
const (
	searchEvery    = 500 * time.Millisecond
	readsInSearch  = 256 // while a process here lacks its profile
	readsInIdle    = 16  // for ranks that came and went between two reports
	smallRun       = 64  // ranks; no larger run is read unless a process here is of its owner
	maxRuns        = 1 << 16
	recheckEvery   = time.Minute           // at most: an old run's folder, and a file that could not be read
	delayPerFolder = 50 * time.Millisecond // between listings of the watched folders, up to recheckEvery
	clockSlack     = 10 * time.Minute
)

// runFolder is a run that may have ranks on this node.
type runFolder struct {
	size            int
	owner           uint32
	changed, looked time.Time
	searched        time.Time
	// passed holds the ranks that need no look until some time, and never for the zero time.
	passed map[int]time.Time
	next   int // the rank at which the last search ran out of reads
}

// search looks for profiles of this node that are not yet followed.
func (w *watcher) search(now time.Time) {
	lacking := w.scan(now)
	since := now.Add(-keepEnded)
	for _, p := range lacking {
		if start := p.started.Add(-clockSlack); start.Before(since) {
			since = start
		}
		for _, dir := range p.dirs {
			w.discovered[dir] = now
		}
	}
	budget := readsInIdle
	if len(lacking) > 0 {
		budget = readsInSearch
	}
	for _, path := range w.recentRuns(now, since) {
		run := w.runs[path]
		run.searched = now
		for _, rank := range run.candidates(lacking) {
			file := filepath.Join(path, format.RankPath(rank, run.size, format.ProfileSuffix))
			if until, ok := run.passed[rank]; w.followed[file] != nil || ok && (until.IsZero() || now.Before(until)) {
				continue
			}
			budget--
			if budget < 0 {
				run.next = rank
				return
			}
			w.consider(file, run, rank, now)
		}
	}
}

// scan returns the processes whose profiles are to be looked for. Some have just
// ended: a short job saves only as it does.
func (w *watcher) scan(now time.Time) []*process {
	before := w.lacking()
	w.processes.scan()
	for _, p := range before {
		if w.processes.byPID[p.pid] != p {
			w.departed[p] = now
		}
	}
	found := map[int]bool{}
	for _, f := range w.followed {
		found[f.PID] = true
	}
	maps.DeleteFunc(w.departed, func(p *process, when time.Time) bool {
		return found[p.pid] || now.Sub(when) > 2*recheckEvery
	})
	return slices.AppendSeq(w.lacking(), maps.Keys(w.departed))
}

// lacking returns the profiled processes whose profile has not been found.
func (w *watcher) lacking() (lacking []*process) {
	found := map[*process]bool{}
	for _, f := range w.followed {
		found[f.process] = true
	}
	for _, p := range w.processes.byPID {
		if p.profiled && !found[p] {
			lacking = append(lacking, p)
		}
	}
	return lacking
}

// recentRuns returns the folders that have changed since a time. It goes round-robin
// over their owners: first comes the one who has waited longest for a search, then the folder
// that has, and then the latest.
func (w *watcher) recentRuns(now, since time.Time) (recent []string) {
	var dirs []string
	for dir, needed := range w.discovered {
		dirs = append(dirs, dir)
		if now.Sub(needed) > keepEnded {
			delete(w.discovered, dir)
		}
	}
	present := make(map[string]*runFolder, len(w.runs))
	for _, path := range slices.Concat(w.watchedRuns(now), runsIn(dirs, maxRuns)) {
		if present[path] != nil {
			continue
		}
		run := w.runs[path]
		if run == nil {
			run = &runFolder{size: worldSizeOf(path)}
		}
		present[path] = run
		if !run.changed.Before(since) || now.Sub(run.looked) > run.recheckDelay(now) {
			if info, err := os.Lstat(path); err == nil && info.IsDir() {
				run.changed, run.owner = info.ModTime(), ownerOf(info)
			}
			run.looked = now
		}
		if !run.changed.Before(since) {
			recent = append(recent, path)
		} else {
			run.passed = nil
		}
	}
	w.runs = present
	served := map[uint32]time.Time{}
	for _, path := range recent {
		if run := present[path]; run.searched.After(served[run.owner]) {
			served[run.owner] = run.searched
		}
	}
	slices.SortFunc(recent, func(a, b string) int {
		x, y := present[a], present[b]
		return cmp.Or(served[x.owner].Compare(served[y.owner]),
			x.searched.Compare(y.searched), y.changed.Compare(x.changed))
	})
	return recent
}

// watchedRuns returns the runs under Dirs. Every node lists these folders, so the
// more there are, the less often it does.
func (w *watcher) watchedRuns(now time.Time) []string {
	if now.Before(w.nextListing) {
		return w.listed
	}
	var dirs []string
	folders := 0
	for _, pattern := range w.Dirs {
		matches, _ := filepath.Glob(pattern) // the pattern has been checked
		dirs, folders = append(append(dirs, pattern), matches...), folders+len(matches)
		for above := filepath.Dir(pattern); strings.ContainsAny(above, "*?["); above = filepath.Dir(above) {
			tried, _ := filepath.Glob(above)
			folders += len(tried)
		}
	}
	w.listed = runsIn(dirs, maxRuns)
	w.nextListing = now.Add(min(recheckEvery, time.Duration(folders)*delayPerFolder))
	return w.listed
}

// recheckDelay is the time between two looks at a run that has stopped changing.
func (r *runFolder) recheckDelay(now time.Time) time.Duration {
	return min(max(recheckEvery, now.Sub(r.changed)/10), time.Hour)
}

// runsIn returns each run once, by however many names its folder goes. If there are
// more than the limit, the fullest folders lose some.
func runsIn(dirs []string, limit int) []string {
	for i, dir := range dirs {
		if actual, err := filepath.EvalSymlinks(dir); err == nil {
			dirs[i] = actual
		}
	}
	slices.Sort(dirs)
	var layers [][]string // each folder's first run, each one's second, and so on
	for _, dir := range slices.Compact(dirs) {
		found := 0
		for _, name := range append(names(dir), ".") {
			if path := filepath.Join(dir, name); worldSizeOf(path) > 0 && found < limit {
				if found == len(layers) {
					layers = append(layers, nil)
				}
				layers[found], found = append(layers[found], path), found+1
			}
		}
	}
	runs := slices.Concat(layers...)
	runs = runs[:min(len(runs), limit)]
	slices.Sort(runs)
	return slices.Compact(runs)
}

// worldSizeOf reads the name of a run's folder, and returns 0 for any other.
func worldSizeOf(path string) (size int) {
	name, ok := strings.CutPrefix(filepath.Base(path), format.RunPrefix)
	if !ok {
		return 0
	}
	if _, err := fmt.Sscanf(name, "%dp-", &size); err != nil || size < 1 || size > format.MaxWorldSize {
		return 0
	}
	return size
}

// candidates returns the run's ranks that may be here, the likeliest first.
func (r *runFolder) candidates(lacking []*process) (ranks []int) {
	all := r.size <= smallRun
	for _, p := range lacking {
		if p.owner != r.owner && p.owner != 0 { // root's files may be another's on a network
			continue
		}
		if p.rank == format.NoRank {
			all = true
		} else if p.rank < r.size {
			ranks = append(ranks, p.rank)
		}
	}
	for i := 0; all && i < r.size; i++ {
		ranks = append(ranks, (r.next+i)%r.size)
	}
	return ranks
}

func (r *runFolder) pass(rank int, until time.Time) {
	if r.passed == nil {
		r.passed = map[int]time.Time{}
	}
	r.passed[rank] = until
}
