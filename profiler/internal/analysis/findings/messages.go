package findings

import (
	"fmt"
	"slices"

	"commlens/profiler/calls"
	"commlens/profiler/format"
	"commlens/profiler/internal/analysis/summary"
	"commlens/profiler/internal/units"
)

// perRank returns the mean time of a site over all ranks.
func perRank(s *summary.Summary, site *summary.Site) float64 {
	return site.Time / float64(len(s.Ranks))
}

// provenRate returns bytes per second that the run's messages can be expected to
// reach: those of a slow network, or half of what a busy sender did reach in all
// its communication. If any bytes cross between hosts, only those count.
func provenRate(s *summary.Summary) float64 {
	// Transfers that overlap computation look faster than they are, hence the ceiling.
	const slowest, fastest = 100e6, 2e9
	hostOf := hostsOfRanks(s)
	within, between := map[int32]uint64{}, map[int32]uint64{}
	for _, cell := range s.Matrix {
		if hostOf[cell.From] != hostOf[cell.To] {
			between[cell.From] += cell.Bytes
		} else {
			within[cell.From] += cell.Bytes
		}
	}
	sent := between
	if len(between) == 0 {
		sent = within
	}
	var all uint64
	for _, bytes := range sent {
		all += bytes
	}
	rate := slowest
	for _, rank := range s.Ranks {
		if bytes := sent[int32(rank.Rank)]; bytes >= all/uint64(len(s.Ranks)) {
			rate = max(rate, units.Share(float64(bytes), rank.Comm)/2)
		}
	}
	return min(rate, fastest)
}

// lateSenders tells of receives that take far longer than their data needs. Ranks
// that share CPUs wait for those, and are left out.
func lateSenders(s *summary.Summary) []Finding {
	const latency = 50e-6
	if len(oversubscribed(s)) > 0 || s.Pairs.Dense() {
		return nil
	}
	bytesPerSecond := provenRate(s)
	var allBytes uint64
	for _, cell := range s.Matrix {
		allBytes += cell.Bytes
	}
	site, stake := worstSite(s, func(site *summary.Site) float64 {
		bytes := allBytes // a wait's are credited elsewhere, so could be any
		function := calls.Lookup(site.Call)
		switch {
		case function.Operation == calls.Receive || function.Operation == calls.SendReceive:
			bytes = site.BytesSent + site.BytesReceived
		case function.Polls || function.Operation != calls.Probe && function.Operation != calls.Complete:
			return 0
		}
		return (site.Time - latency*float64(site.Count) - float64(bytes)/bytesPerSecond) / float64(len(s.Ranks))
	})
	if site == nil {
		return nil
	}
	if stake < 2*leastShare*s.Totals.Elapsed { // a busy machine alone makes partners somewhat late
		return nil
	}
	stake = max(stake, site.MaxRankTime)
	found := atSite("late_sender", site, stake, "took %s on rank %d, far more than its data needs: its partners are late. Partners on time would save %s. With a trace, `commlens waits` names them.",
		units.Seconds(site.MaxRankTime), site.MaxRank, gain(s, stake))
	if cause := imbalance(s); cause != nil { // the symptom ranks after its cause
		found[0].AtStake = min(stake, cause[0].AtStake)
	}
	return found
}

// unexplained tells of a run that mostly communicates, for when no other finding
// says why.
func unexplained(s *summary.Summary) []Finding {
	const leastSeconds, leastPart = 1, 0.5
	site, stake := worstSite(s, func(site *summary.Site) float64 {
		if !site.Class.Communicates() {
			return 0
		}
		return perRank(s, site)
	})
	if stake < max(leastSeconds, leastPart*s.Totals.Elapsed) {
		return nil
	}
	return atSite("communication", site, stake, "took %s per rank, the most in a run that mainly communicates. Communicating less, or beside computation, would save %s. With a trace, `commlens waits` tells waiting from transfer.",
		units.Seconds(perRank(s, site)), gain(s, stake))
}

func countUpTo(sizes []summary.SizeBin, bytes uint64) (small, all uint64) {
	for _, bin := range sizes {
		all += bin.Count
		if bin.Max < bytes {
			small += bin.Count
		}
	}
	return small, all
}

func tinyMessages(s *summary.Summary) []Finding {
	const tiny, leastCount, leastPerSecond = 256, 10_000, 10_000
	var flood *summary.Site
	var most, allTiny, all uint64
	for i := range s.Sites {
		if site := &s.Sites[i]; site.BytesSent > 0 && site.Class == format.ClassPointToPoint ||
			site.Class == format.ClassOneSided {
			small, count := countUpTo(site.Sizes, tiny)
			allTiny, all = allTiny+small, all+count
			if small > most {
				flood, most = site, small
			}
		}
	}
	stake := transferTime(s) * units.Share(allTiny, all)
	if most < leastCount || float64(most) < leastPerSecond*s.Totals.Elapsed*float64(flood.Ranks) || !matters(s, stake) {
		return nil
	}
	return atSite("tiny_messages", flood, stake,
		"moved %s messages of under %d bytes. Packing them into larger ones would save %s.",
		units.Count(most), tiny, gain(s, stake))
}

func busyPolling(s *summary.Summary) []Finding {
	const leastPolls, leastEmpty = 10_000, 0.99
	site, stake := worstSite(s, func(site *summary.Site) float64 {
		if site.EmptyPolls < leastPolls || units.Share(site.EmptyPolls, site.Count) < leastEmpty {
			return 0
		}
		return site.MaxRankTime
	})
	if site == nil {
		return nil
	}
	return atSite("busy_polling", site, stake,
		"found nothing %s times in %s. Doing work between polls, or fewer of them, would save %s.",
		units.Count(site.EmptyPolls), units.Count(site.Count), gain(s, stake))
}

// barriers tells of MPI barriers in a loop, beyond what uneven load explains. A
// program with windows or files may need them.
func barriers(s *summary.Summary) []Finding {
	const leastEach = 100
	blockingBarrier := calls.Facts{Family: calls.MPI, Collective: calls.Barrier}
	if len(s.Files) > 0 || slices.ContainsFunc(s.Calls, func(c summary.Call) bool { return calls.Lookup(c.Name).Window }) {
		return nil
	}
	site, stake := worstSite(s, func(site *summary.Site) float64 {
		if calls.Lookup(site.Call).Facts != blockingBarrier || site.Count < leastEach*uint64(site.Ranks) {
			return 0
		}
		return perRank(s, site)
	})
	stake -= excess(s)
	if site == nil || !matters(s, stake) {
		return nil
	}
	return atSite("needless_barriers", site, stake, "ran %s times on each rank. Messages and collectives need no barrier; if nothing else does, removing it would save %s.",
		units.Count(site.Count/uint64(site.Ranks)), gain(s, stake))
}

func allToOne(s *summary.Summary) []Finding {
	const leastSenders, leastPart = 3, 0.75
	type inbox struct {
		senders  int
		messages uint64
	}
	inboxes, all, hub := map[int32]inbox{}, uint64(0), int32(-1)
	for _, cell := range s.Matrix {
		if cell.From != cell.To {
			inboxes[cell.To] = inbox{inboxes[cell.To].senders + 1, inboxes[cell.To].messages + cell.Messages}
			all += cell.Messages
			if inboxes[cell.To].messages > inboxes[hub].messages {
				hub = cell.To
			}
		}
	}
	in, stake := inboxes[hub], transferTime(s)
	if in.senders < leastSenders || float64(in.senders) < leastPart*float64(s.WorldSize-1) ||
		units.Share(in.messages, all) < leastPart || !matters(s, stake) {
		return nil
	}
	return Finding{
		Kind: "all_to_one", AtStake: stake,
		Message: fmt.Sprintf("Rank %d receives %s of all messages, from %d ranks, one after another. MPI_Gather, MPI_Reduce or a tree would save %s.",
			hub, units.Percent(units.Share(in.messages, all)), in.senders, gain(s, stake)),
	}.pointTo(s, "They send with", func(site summary.Site) bool {
		return site.Class == format.ClassPointToPoint && site.Ranks >= in.senders && site.BytesSent > 0
	})
}
