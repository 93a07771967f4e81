package agent

import (
	"cmp"
	"fmt"
	"slices"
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
func (w *watcher) follow(f *followed, now time.Time) bool {
	bytes, ranks := w.heldBytes+len(f.File), len(w.followed)+1
	if old := w.followed[f.key]; old != nil {
		bytes, ranks = bytes-len(old.File), ranks-1
	}
	var evicted []rankKey
	fits := true
	if bytes > maxHeldBytes {
		evicted, fits = w.chooseEvictions(f, bytes-maxHeldBytes, func(f *followed) int { return len(f.File) })
	} else if ranks > fabric.MaxReportRanks {
		evicted, fits = w.chooseEvictions(f, 1, func(*followed) int { return 1 })
	}
	leftOut := func(f *followed) { w.noteProblem(f.User, errOverQuota, now) }
	if !fits {
		leftOut(f)
		return false
	}
	for _, other := range evicted {
		leftOut(w.followed[other])
		w.drop(other)
	}
	if old := w.followed[f.key]; old != nil {
		w.heldBytes -= len(old.File)
	}
	w.followed[f.key], w.heldBytes = f, w.heldBytes+len(f.File)
	return true
}

func (w *watcher) drop(key rankKey) {
	w.heldBytes -= len(w.followed[key].File)
	delete(w.followed, key)
}

// chooseEvictions chooses profiles to evict until the needed amount is free. Each is
// of the user who then holds the most: first those that have ended, largest first.
func (w *watcher) chooseEvictions(
	added *followed, needed int, size func(*followed) int,
) (evicted []rankKey, enough bool) {
	usage, keys := map[string]int{added.User: size(added)}, map[string][]rankKey{}
	for other, f := range w.followed {
		if other != added.key {
			usage[f.User], keys[f.User] = usage[f.User]+size(f), append(keys[f.User], other)
		}
	}
	for _, list := range keys {
		slices.SortFunc(list, func(a, b rankKey) int {
			x, y := w.followed[a], w.followed[b]
			if x.Running != y.Running {
				if x.Running {
					return 1
				}
				return -1
			}
			return cmp.Or(len(y.File)-len(x.File), y.PID-x.PID)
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
		next := keys[heaviest][0]
		freed := size(w.followed[next])
		evicted = append(evicted, next)
		keys[heaviest] = keys[heaviest][1:]
		usage[heaviest] -= freed
		needed -= freed
	}
	return evicted, true
}
