package agent

import (
	"testing"
	"time"

	"commlens/profiler/internal/fabric"
	"commlens/profiler/internal/runtest"
)

func TestEvictionOrder(t *testing.T) {
	m := newWatcher(t.TempDir())
	const ada, bob = 1, 2
	offer := func(uid uint32, rank int, running bool, bytes int) bool {
		return m.follow(&followed{key: rankKey{uid: uid, pid: rank},
			Rank: fabric.Rank{User: []string{ada: "ada", bob: "bob"}[uid], Running: running, File: make([]byte, bytes)}}, time.Now())
	}
	for rank := range fabric.MaxReportRanks {
		offer(ada, rank, rank != 7, 1)
	}
	runtest.Equal(t, "one rank too many", []bool{offer(ada, -1, true, 1), offer(bob, 0, true, 1)}, []bool{false, true})
	runtest.Equal(t, "the ended one has gone",
		[]any{m.followed[rankKey{uid: ada, pid: 7}] == nil, len(m.followed)}, []any{true, fabric.MaxReportRanks})

	rest := maxHeldBytes - m.heldBytes
	runtest.Equal(t, "growing to the limit, and past it",
		[]bool{offer(ada, 0, true, 1+rest), offer(ada, 1, true, 2)}, []bool{true, false})
	runtest.Equal(t, "another user's growing", offer(bob, 0, true, 2), true)
	runtest.Equal(t, "the largest has gone", []any{m.followed[rankKey{uid: ada}] == nil, m.heldBytes},
		[]any{true, fabric.MaxReportRanks - 2 + 2})
}
