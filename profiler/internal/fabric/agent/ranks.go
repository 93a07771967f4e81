package agent

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"commlens/profiler/format"
	"commlens/profiler/internal/fabric"
	"commlens/profiler/internal/topology"
	"commlens/profiler/internal/units"
)

const (
	keepEnded        = 5 * time.Minute // an ended rank stays in the reports
	maxFileBytes     = 8 << 20
	maxProblems      = 10
	maxUserTextBytes = 256
)

// watcher follows the profiles of this node's ranks. One goroutine at a time uses it.
type watcher struct {
	Options
	processes      processTable
	discovered     map[string]time.Time // folders of runs, with the time that a process last led there
	listed         []string             // the runs under Dirs
	nextListing    time.Time
	departed       map[*process]time.Time // those that ended before their profile was found
	runs           map[string]*runFolder
	followed       map[string]*followed // by path
	heldBytes      int
	searched       time.Time
	recentProblems map[string]time.Time
	users          map[uint32]string
}

// followed is a rank of this node.
type followed struct {
	fabric.Rank
	file    fs.FileInfo
	start   time.Time
	stale   time.Time // when its next profile is overdue; zero once it has ended
	process *process  // nil if it has never been seen
	active  time.Time // when it was last known to run
}

type rankList struct {
	ranks    []fabric.Rank
	problems []string
}

func newWatcher(options Options) (*watcher, error) {
	options.Dirs = slices.Clone(options.Dirs)
	for i, pattern := range options.Dirs {
		_, err := filepath.Match(pattern, "")
		if err == nil {
			options.Dirs[i], err = filepath.Abs(pattern)
		}
		if err != nil {
			return nil, fmt.Errorf("--dir %s: %w", pattern, err)
		}
	}
	return &watcher{
		Options: options, processes: processTable{filepath.Join(options.Root, "proc"), map[int]*process{}},
		discovered: map[string]time.Time{}, departed: map[*process]time.Time{},
		followed: map[string]*followed{}, recentProblems: map[string]time.Time{}, users: map[uint32]string{},
	}, nil
}

func (w *watcher) look(now time.Time) (list rankList) {
	for path, f := range w.followed {
		// The process comes first, so that one that has ended has its last profile.
		w.observe(f, now)
		newer := *f
		if err := w.reread(path, &newer); err != nil && !errors.Is(err, fs.ErrNotExist) {
			w.noteProblem(path, err, now)
		} else if newer.file != f.file && w.follow(path, &newer, now) {
			f = &newer
		}
		f.Running = f.Running && !f.stale.IsZero()
		if !f.Running && now.Sub(f.active) > keepEnded {
			w.drop(path)
		}
	}
	if now.Sub(w.searched) >= searchEvery {
		w.searched = now
		w.search(now)
	}
	for _, f := range w.followed {
		list.ranks = append(list.ranks, f.Rank)
	}
	slices.SortFunc(list.ranks, func(a, b fabric.Rank) int {
		return cmp.Or(strings.Compare(a.Run, b.Run), a.Rank-b.Rank)
	})
	maps.DeleteFunc(w.recentProblems, func(_ string, when time.Time) bool { return now.Sub(when) > 2*recheckEvery })
	list.problems = slices.Sorted(maps.Keys(w.recentProblems))
	if count := len(slices.DeleteFunc(w.lacking(), func(p *process) bool { return p.elsewhere })); count > 0 {
		list.problems = append(list.problems,
			fmt.Sprintf("no profile is found yet for %s here: a rank first saves after COMMLENS_SNAPSHOT, "+
				"and another user's must be readable and under a --dir", units.Plural(count, "profiled rank")))
	}
	return list
}

// consider follows a profile if it is of this node, and recent.
func (w *watcher) consider(path string, run *runFolder, rank int, now time.Time) {
	f := &followed{}
	err := w.reread(path, f)
	switch {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, format.ErrEmpty):
		if now.Sub(run.changed) > recheckEvery { // it is not about to save
			run.pass(rank, now.Add(recheckEvery/10))
		}
	case errors.Is(err, errElsewhere):
		run.pass(rank, time.Time{})
	case err != nil:
		w.noteProblem(path, err, now)
		run.pass(rank, now.Add(recheckEvery))
	default:
		w.observe(f, now)
		if !f.Running && now.Sub(f.active) > keepEnded {
			run.pass(rank, now.Add(keepEnded))
		} else if !w.follow(path, f, now) {
			run.pass(rank, now.Add(recheckEvery))
		}
	}
}

func (w *watcher) noteProblem(what string, err error, now time.Time) {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	complaint := fmt.Sprintf("%s is left out: %v", what, err)
	if _, known := w.recentProblems[complaint]; known || len(w.recentProblems) < maxProblems {
		w.recentProblems[complaint] = now
	}
}

var errElsewhere = errors.New("it is of another host")

// reread loads a profile if it has changed. Any user can have put anything there.
func (w *watcher) reread(path string, f *followed) error {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	switch {
	case err != nil:
		return err
	case !info.Mode().IsRegular() || info.Size() > maxFileBytes:
		return fmt.Errorf("it is not a plain file of at most %s", units.Bytes(maxFileBytes))
	case f.file != nil && os.SameFile(info, f.file) &&
		info.ModTime().Equal(f.file.ModTime()) && info.Size() == f.file.Size():
		return nil
	}
	content := make([]byte, info.Size())
	if _, err := io.ReadFull(file, content); err != nil {
		return err
	}
	p, err := format.Decode(content)
	switch {
	case err != nil:
		return err
	case !strings.EqualFold(topology.ShortName(p.Process.Host), topology.ShortName(w.Host)):
		return errElsewhere
	}
	folder := filepath.Dir(path)
	if worldSizeOf(folder) == 0 { // a large run's subfolder
		folder = filepath.Dir(folder)
	}
	f.file, f.File, f.start = info, content, time.Unix(0, p.Times.StartUnixNs)
	f.Run = filepath.Base(folder)
	f.Job = clip(p.Process.JobID)
	f.User = clip(w.user(info, p))
	f.Program = clip(p.Process.Program)
	f.Rank.Rank, f.WorldSize, f.PID = p.Rank, p.WorldSize, p.Process.PID
	f.Saved, f.stale = f.start.Add(time.Duration(p.Times.SavedNs)).UTC(), time.Time{}
	if p.End.Kind == format.EndSnapshot {
		f.stale = f.Saved.Add(2*time.Duration(p.Times.SnapshotNs) + 5*time.Second)
	}
	if f.Saved.After(f.active) && time.Until(f.Saved) < clockSlack {
		f.active = f.Saved
	}
	return nil
}

func clip(text string) string {
	return strings.ToValidUTF8(text[:min(len(text), maxUserTextBytes)], "")
}

// user believes the file's owner before the environment of the job, unless that
// is root, who can act for anyone.
func (w *watcher) user(info fs.FileInfo, p *format.Profile) string {
	owner := ownerOf(info)
	if owner == 0 && p.Process.User != "0" { // the library's word for root without a name
		return p.Process.User
	}
	if w.users[owner] == "" {
		w.users[owner] = strconv.FormatUint(uint64(owner), 10)
		if account, err := user.LookupId(w.users[owner]); err == nil {
			w.users[owner] = account.Username
		}
	}
	return w.users[owner]
}

// observe looks at a rank's process. One that cannot be seen, as in a container,
// runs for as long as it saves on time.
func (w *watcher) observe(f *followed, now time.Time) {
	const startSlack = 2 * time.Second // the time of boot is in whole seconds
	p := w.processes.update(f.PID)
	if f.process == nil && p != nil && p.profiled && p.started.Before(f.start.Add(startSlack)) {
		f.process = p
	}
	f.CPUS, f.ResidentBytes = nil, nil
	switch f.process {
	case nil:
		f.Running = now.Before(f.stale)
	case p:
		f.Running = !f.stale.IsZero()
		f.active = now
		f.CPUS = new(p.cpuS)
		f.ResidentBytes = new(p.residentBytes)
	default:
		f.Running = false
	}
}
