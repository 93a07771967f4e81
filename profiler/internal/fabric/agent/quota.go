package agent

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"commlens/profiler/internal/fabric"
	"commlens/profiler/internal/units"
)

const maxHeldBytes = fabric.MaxReportBytes / 2 // JSON adds a third

var errOverQuota = fmt.Errorf("a report holds at most %d ranks and %s of profiles, and no user has more of that",
	fabric.MaxReportRanks, units.Bytes(maxHeldBytes))

// follow puts a profile into the reports, in place of an older one. If that exceeds
// the quota, it evicts profiles of users who hold more than this one's user. It
// reports false if that is not enough.
func (w *watcher) follow(path string, f *followed, now time.Time) bool {
	bytes, ranks := w.heldBytes+len(f.File), len(w.followed)+1
	if old := w.followed[path]; old != nil {
		bytes, ranks = bytes-len(old.File), ranks-1
	}
	var evicted []string
	fits := true
	if bytes > maxHeldBytes {
		evicted, fits = w.chooseEvictions(path, f, bytes-maxHeldBytes, func(f *followed) int { return len(f.File) })
	} else if ranks > fabric.MaxReportRanks {
		evicted, fits = w.chooseEvictions(path, f, 1, func(*followed) int { return 1 })
	}
	leftOut := func(f *followed) { w.noteProblem("part of what "+f.User+" runs", errOverQuota, now) }
	if !fits {
		leftOut(f)
		return false
	}
	for _, other := range evicted {
		leftOut(w.followed[other])
		w.drop(other)
	}
	if old := w.followed[path]; old != nil {
		w.heldBytes -= len(old.File)
	}
	w.followed[path], w.heldBytes = f, w.heldBytes+len(f.File)
	return true
}

func (w *watcher) drop(path string) {
	w.heldBytes -= len(w.followed[path].File)
	delete(w.followed, path)
}

// chooseEvictions chooses profiles to evict until the needed amount is free. Each is
// of the user who then holds the most: first those that have ended, largest first.
func (w *watcher) chooseEvictions(
	path string, added *followed, needed int, size func(*followed) int,
) (evicted []string, enough bool) {
	usage, paths := map[string]int{added.User: size(added)}, map[string][]string{}
	for other, f := range w.followed {
		if other != path {
			usage[f.User], paths[f.User] = usage[f.User]+size(f), append(paths[f.User], other)
		}
	}
	for _, list := range paths {
		slices.SortFunc(list, func(a, b string) int {
			x, y := w.followed[a], w.followed[b]
			if x.Running != y.Running {
				if x.Running {
					return 1
				}
				return -1
			}
			return cmp.Or(len(y.File)-len(x.File), strings.Compare(b, a))
		})
	}
	for needed > 0 {
		heaviest := added.User
		for user, used := range usage {
			if used > usage[heaviest] {
				heaviest = user
			}
		}
		if heaviest == added.User {
			return nil, false
		}
		next := paths[heaviest][0]
		freed := size(w.followed[next])
		evicted = append(evicted, next)
		paths[heaviest] = paths[heaviest][1:]
		usage[heaviest] -= freed
		needed -= freed
	}
	return evicted, true
}
