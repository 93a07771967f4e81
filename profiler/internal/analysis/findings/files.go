package findings

import (
	"commlens/profiler/format"
	"commlens/profiler/internal/analysis/summary"
	"commlens/profiler/internal/units"
)

func smallIO(s *summary.Summary) []Finding {
	const small, leastCount = 16 << 10, 1000
	site, stake := worstSite(s, func(site *summary.Site) float64 {
		if count, all := countUpTo(site.Sizes, small); site.Class == format.ClassIO && count >= leastCount {
			return site.MaxRankTime * units.Share(count, all)
		}
		return 0
	})
	if site == nil {
		return nil
	}
	count, _ := countUpTo(site.Sizes, small)
	return atSite("small_io", site, stake, "made %s accesses of under %s. Larger or collective ones would save %s.",
		units.Count(count), units.Bytes(small), gain(s, stake))
}

func serialIO(s *summary.Summary) []Finding {
	site, stake := worstSite(s, func(site *summary.Site) float64 {
		if site.Class != format.ClassIO || site.Ranks > 1 || site.BytesSent+site.BytesReceived == 0 {
			return 0
		}
		return site.Time * (1 - 1/float64(len(s.Ranks)))
	})
	if site == nil {
		return nil
	}
	return atSite("serial_io", site, stake, "moved %s from rank %d alone. Sharing that among the ranks would save %s.",
		units.Bytes(site.BytesSent+site.BytesReceived), site.MaxRank, gain(s, stake))
}
