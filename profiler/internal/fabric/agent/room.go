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

var errFull = fmt.Errorf("a report holds at most %d ranks and %s of profiles, and no user has more of that", fabric.MaxReportRanks, units.Bytes(maxHeldBytes))

// follow puts a profile into the reports, in place of an older one. If there is no
// room, the users who have more than its own would give way; it reports false if
// that is not enough.
func (w *watcher) follow(path string, f *followed, now time.Time) bool {
	bytes, ranks := w.heldBytes+len(f.File), len(w.followed)+1
	if old := w.followed[path]; old != nil {
		bytes, ranks = bytes-len(old.File), ranks-1
	}
	var leaving []string
	fits := true
	if bytes > maxHeldBytes {
		leaving, fits = w.givingWay(path, f, bytes-maxHeldBytes, func(f *followed) int { return len(f.File) })
	} else if ranks > fabric.MaxReportRanks {
		leaving, fits = w.givingWay(path, f, 1, func(*followed) int { return 1 })
	}
	leftOut := func(f *followed) { w.complain("part of what "+f.User+" runs", errFull, now) }
	if !fits {
		leftOut(f)
		return false
	}
	for _, other := range leaving {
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

// givingWay chooses profiles that free some room for a newcomer. Each is of the user
// who then has the most: first those that have ended, and of those the largest.
func (w *watcher) givingWay(path string, newcomer *followed, needed int, size func(*followed) int) (leaving []string, enough bool) {
	taken, paths := map[string]int{newcomer.User: size(newcomer)}, map[string][]string{}
	for other, f := range w.followed {
		if other != path {
			taken[f.User], paths[f.User] = taken[f.User]+size(f), append(paths[f.User], other)
		}
	}
	for _, list := range paths {
		slices.SortFunc(list, func(a, b string) int {
			x, y := w.followed[a], w.followed[b]
			if x.Running != y.Running {
				return map[bool]int{false: -1, true: 1}[x.Running]
			}
			return cmp.Or(len(y.File)-len(x.File), strings.Compare(b, a))
		})
	}
	for needed > 0 {
		most := newcomer.User
		for user, room := range taken {
			if room > taken[most] {
				most = user
			}
		}
		if most == newcomer.User {
			return nil, false
		}
		next := paths[most][0]
		freed := size(w.followed[next])
		leaving, paths[most], taken[most], needed = append(leaving, next), paths[most][1:], taken[most]-freed, needed-freed
	}
	return leaving, true
}
