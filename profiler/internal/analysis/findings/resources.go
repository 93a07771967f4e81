package findings

import (
	"fmt"

	"commlens/profiler/format"
	"commlens/profiler/internal/analysis/summary"
	"commlens/profiler/internal/units"
	"commlens/profiler/run"
	"commlens/profiler/symbol"
)

// What an object holds inside the library, rounded up from Open MPI's.
const requestBytes, communicatorBytes = 1 << 10, 8 << 10

// memoryGain writes what a leak costs, which the profile shows no time for.
func memoryGain(bytes uint64) string {
	return "would save memory rather than time: up to about " + units.Bytes(bytes) + " on a rank"
}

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
	var count, most uint64
	for _, rank := range s.Ranks {
		if rank.End == format.EndFinalize && rank.Pending > 0 {
			ranks, count, most = append(ranks, rank.Rank), count+rank.Pending, max(most, rank.Pending)
		}
	}
	if count == 0 {
		return nil
	}
	return []Finding{{
		Kind: "leaked_requests", Location: s.OldestPending, BytesAtStake: most * requestBytes,
		Message: fmt.Sprintf("%s reached finalize uncompleted on %s, one of them from %v. Each can slow matching. Waiting for each, or freeing it, %s.",
			units.Plural(count, "request"), run.NameRanks(ranks), s.OldestPending, memoryGain(most*requestBytes)),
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
			counts[key]++
			if counts[key] > counts[worst] {
				worst = key
			}
		}
	}
	if counts[worst] < leastCount || !finished(s) {
		return nil
	}
	bytes := uint64(counts[worst]) * communicatorBytes
	return []Finding{{
		Kind: "leaked_communicators", Location: worst.Location, BytesAtStake: bytes,
		Message: fmt.Sprintf("%s results of %s in %v were never freed. A library can run out after a few thousand. Freeing each when it is done with %s.",
			units.Count(counts[worst]), worst.call, worst.Location, memoryGain(bytes)),
	}}
}

func leakedHeap(s *summary.Summary) []Finding {
	const leastBytes = 1 << 20
	heap := s.Symmetric
	if heap.LiveBytes < leastBytes || !finished(s) {
		return nil
	}
	return []Finding{{
		Kind: "leaked_heap", Location: heap.MostLive.Location, BytesAtStake: heap.LiveBytes,
		Message: fmt.Sprintf("%s of the symmetric heap were never freed, %s of it from %v. Freeing it once it is done with would save memory rather than time: at most %[1]s on a PE. `commlens memory` lists the lines.",
			units.Bytes(heap.LiveBytes), units.Bytes(heap.MostLive.Bytes), heap.MostLive.Location),
	}}
}

func fullHeap(s *summary.Summary) []Finding {
	const nearlyFull = 0.9
	heap, holder := s.Symmetric, s.Symmetric.MostAtPeak
	finding := Finding{Kind: "heap_full", Location: holder.Location, BytesAtStake: holder.Bytes}
	switch used := units.Share(heap.PeakBytes, heap.Capacity); {
	case heap.Failed > 0:
		finding.Location, finding.caveat = heap.Refused.Location, true
		finding.Message = fmt.Sprintf("The symmetric heap refused %s on PE %d, first %s in %v, which puts the whole run at stake.",
			units.Plural(heap.Failed, "allocation"), heap.Rank, units.Bytes(heap.Refused.Bytes), heap.Refused.Location)
	case used >= nearlyFull:
		finding.Message = fmt.Sprintf("The symmetric heap was %s full on PE %d, at %s of %s. That costs no time, but a larger problem will not fit.",
			units.Percent(used), heap.Rank, units.Bytes(heap.PeakBytes), units.Bytes(heap.Capacity))
	default:
		return nil
	}
	if holder.Bytes > 0 {
		finding.Message += fmt.Sprintf(" Its largest user is %v: taking less there would free at most %s.",
			holder.Location, units.Bytes(holder.Bytes))
	}
	finding.Message += " `commlens memory` gives the setting that would fit."
	return []Finding{finding}
}
