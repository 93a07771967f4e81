// Package run finds a run's profiles and streams them, validated and in rank
// order, to an analysis.
package run

import (
	"errors"
	"fmt"
	"iter"
	"runtime"
	"slices"
	"time"

	"commlens/profiler/format"
)

// Run is the folder of one job's profiles.
type Run struct {
	Dir       string
	WorldSize int
	Start     time.Time // of one of its first ranks
	LaunchID  string
	files     []rankFile
}

// Coverage says which ranks an analysis has not seen.
type Coverage struct {
	Dir       string `json:"run"`
	WorldSize int    `json:"world_size"`
	// Missing lists the selected ranks without a readable profile.
	Missing  []int     `json:"missing_ranks"`
	BadFiles []BadFile `json:"bad_files"`
}

// BadFile is a profile that was left out.
type BadFile struct {
	Rank   int    `json:"rank"`
	Path   string `json:"path"`
	Reason string `json:"reason"`
	// Unsaved is set for a rank that started and has not saved yet, or never did.
	Unsaved bool `json:"unsaved"`
}

// identity is what all profiles of a run have in common.
type identity struct {
	worldSize int
	launchID  string
}

func identityOf(p *format.Profile) identity { return identity{p.WorldSize, p.Process.LaunchID} }

// Open opens the run whose folder is dir. It fails if no profile is readable.
func Open(dir string) (*Run, error) {
	// The first few profiles vote, so that one stray file cannot disown the rest.
	const voters = 3
	files, err := listProfiles(dir)
	if err != nil {
		return nil, err
	}
	var best *format.Profile
	var bad []BadFile
	votes := map[identity]int{}
	for _, file := range files {
		p, err := format.ReadFile(file.path)
		if err != nil {
			bad = append(bad, file.bad(err))
			continue
		}
		id := identityOf(p)
		votes[id]++
		if best == nil || votes[id] > votes[identityOf(best)] {
			best = p
		}
		if votes[id] == voters {
			break
		}
	}
	if best == nil {
		return nil, nothingReadable(dir, bad)
	}
	return &Run{
		Dir: dir, WorldSize: best.WorldSize, Start: time.Unix(0, best.Times.StartUnixNs),
		LaunchID: best.Process.LaunchID, files: files,
	}, nil
}

// Each reads the selected ranks in parallel and calls visit for one at a time,
// in rank order. Only a few profiles are in memory at once. It fails only if it
// could visit none.
func (r *Run) Each(selection Selection, visit func(*format.Profile)) (Coverage, error) {
	coverage := Coverage{Dir: r.Dir, WorldSize: r.WorldSize, Missing: []int{}, BadFiles: []BadFile{}}
	files := slices.DeleteFunc(slices.Clone(r.files), func(f rankFile) bool { return !selection.Has(f.rank) })
	seen := make([]bool, r.WorldSize)
	for read := range readAhead(files) {
		p, err := read.profile, read.err
		switch {
		case err != nil:
		case p.WorldSize != r.WorldSize:
			err = fmt.Errorf("it is from a run of %d ranks, and this one has %d", p.WorldSize, r.WorldSize)
		case p.Process.LaunchID != r.LaunchID:
			err = errors.New("it is from another launch")
		case p.Rank != read.rank:
			err = fmt.Errorf("it holds rank %d", p.Rank)
		case seen[p.Rank]:
			err = fmt.Errorf("it is a second profile of rank %d", p.Rank)
		}
		if err != nil {
			coverage.BadFiles = append(coverage.BadFiles, read.bad(err))
			continue
		}
		seen[p.Rank] = true
		visit(p)
	}
	for rank, ok := range seen {
		if !ok && selection.Has(rank) {
			coverage.Missing = append(coverage.Missing, rank)
		}
	}
	switch {
	case slices.Contains(seen, true):
		return coverage, nil
	case len(files) == 0:
		return coverage, fmt.Errorf("%s has no profile of the selected ranks; its ranks are 0 to %d", r.Dir, r.WorldSize-1)
	}
	return coverage, nothingReadable(r.Dir, coverage.BadFiles)
}

type readResult struct {
	rankFile
	profile *format.Profile
	err     error
}

// readAhead yields the files in order while it reads the next few.
func readAhead(files []rankFile) iter.Seq[readResult] {
	return func(yield func(readResult) bool) {
		// More readers than CPUs hide the latency of a parallel file system.
		window := min(4*runtime.GOMAXPROCS(0), 32)
		var queue []chan readResult
		for len(files) > 0 || len(queue) > 0 {
			for len(files) > 0 && len(queue) < window {
				file, done := files[0], make(chan readResult, 1)
				files, queue = files[1:], append(queue, done)
				go func() {
					p, err := format.ReadFile(file.path)
					done <- readResult{file, p, err}
				}()
			}
			if !yield(<-queue[0]) {
				return
			}
			queue = queue[1:]
		}
	}
}

func (f rankFile) bad(err error) BadFile {
	if fileErr, ok := errors.AsType[*format.FileError](err); ok {
		err = fileErr.Cause
	}
	return BadFile{Rank: f.rank, Path: f.path, Reason: err.Error(), Unsaved: errors.Is(err, format.ErrEmpty)}
}

func nothingReadable(dir string, bad []BadFile) error {
	if len(bad) == 0 {
		return fmt.Errorf("%s holds no profile", dir)
	}
	if i := slices.IndexFunc(bad, func(f BadFile) bool { return !f.Unsaved }); i >= 0 {
		return fmt.Errorf("no profile in %s can be read; %s: %s", dir, bad[i].Path, bad[i].Reason)
	}
	return fmt.Errorf("the profiles in %s are empty: the ranks started, and have not saved yet or were killed before they could; "+
		"COMMLENS_SNAPSHOT sets how often they save", dir)
}
