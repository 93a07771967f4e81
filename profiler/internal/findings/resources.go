package findings

import (
	"fmt"

	"commlens/profiler/format"
	"commlens/profiler/internal/run"
	"commlens/profiler/internal/summary"
	"commlens/profiler/internal/symbol"
	"commlens/profiler/internal/units"
)

func finished(s *summary.Summary) bool {
	for _, rank := range s.Ranks {
		if rank.End != format.EndFinalize {
			return false
		}
	}
	return true
}

func leakedRequests(s *summary.Summary) []Finding {
	var ranks []int
	var count uint64
	for _, rank := range s.Ranks {
		if rank.End == format.EndFinalize && rank.Pending > 0 {
			ranks, count = append(ranks, rank.Rank), count+rank.Pending
		}
	}
	if count == 0 {
		return nil
	}
	return []Finding{{
		Kind: "leaked_requests", Location: s.OldestPending,
		Message: fmt.Sprintf("%s reached finalize uncompleted on %s, one of them from %v. Each holds memory and can slow matching: wait for it, or free it.",
			units.Plural(count, "request"), run.NameRanks(ranks), s.OldestPending),
	}}
}

// leakedCommunicators overlooks the few that most programs keep to the end.
func leakedCommunicators(s *summary.Summary) []Finding {
	const leastCount = 16
	type origin struct {
		symbol.Location
		call, members string
	}
	counts := map[origin]int{}
	var worst origin
	for _, c := range s.Communicators {
		if key := (origin{c.Location, c.MadeBy, c.Members}); c.Freed == 0 && c.MadeBy != "" {
			if counts[key]++; counts[key] > counts[worst] {
				worst = key
			}
		}
	}
	if counts[worst] < leastCount || !finished(s) {
		return nil
	}
	return []Finding{{
		Kind: "leaked_communicators", Location: worst.Location,
		Message: fmt.Sprintf("%s results of %s in %v were never freed. A library can run out after a few thousand: free each when it is done with.",
			units.Count(counts[worst]), worst.call, worst.Location),
	}}
}

func leakedHeap(s *summary.Summary) []Finding {
	const leastBytes = 1 << 20
	if s.Symmetric.LiveBytes < leastBytes || !finished(s) {
		return nil
	}
	return []Finding{{
		Kind:    "leaked_heap",
		Message: fmt.Sprintf("%s of the symmetric heap were never freed. `commlens memory` lists the lines.", units.Bytes(s.Symmetric.LiveBytes)),
	}}
}

func fullHeap(s *summary.Summary) []Finding {
	const nearlyFull = 0.9
	heap, what := s.Symmetric, ""
	switch used := units.Share(heap.PeakBytes, heap.Capacity); {
	case heap.Failed > 0:
		what = fmt.Sprintf("refused %s", units.Plural(heap.Failed, "allocation"))
	case used >= nearlyFull:
		what = fmt.Sprintf("was %s full, at %s of %s,", units.Percent(used), units.Bytes(heap.PeakBytes), units.Bytes(heap.Capacity))
	default:
		return nil
	}
	return []Finding{{
		Kind: "heap_full", caveat: heap.Failed > 0,
		Message: fmt.Sprintf("The symmetric heap %s on PE %d. `commlens memory` says who fills it, and the setting that would fit.", what, heap.Rank),
	}}
}
