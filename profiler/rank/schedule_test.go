package rank

import (
	"math/rand/v2"
	"testing"
	"time"
)

// A ring is crowded at three quarters. Ranks that start at any moment must come to
// drain at multiples of a period, and never leave that to the ring.
func TestDrainsSettleOnTheWallClock(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, ringsPerSecond := range []float64{0, 0.1, 3, 5.9, 6.1, 40, 300} {
		now := time.Duration(random.Int64N(1e15))
		d := drainPeriod{period: longestPeriod, last: now}
		for drain := range 200 {
			next := nextMultiple(now, d.period)
			if share := ringsPerSecond * (next - now).Seconds(); share > 0.75 {
				if drain > 2 {
					t.Fatalf("at %v rings a second, drain %d found a crowded ring", ringsPerSecond, drain)
				}
				next = now + time.Duration(0.75/ringsPerSecond*1e9)
			}
			d.observe(next, ringsPerSecond*(next-now).Seconds())
			now = next
		}
		if longestPeriod%d.period != 0 || d.period < longestPeriod && ringsPerSecond*d.period.Seconds() < 0.3 {
			t.Errorf("at %v rings a second, the period is %v", ringsPerSecond, d.period)
		}
	}
}

func TestSnapshotsLoseAtMostHalfOfAYoungJob(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 100 {
		start, timer := time.Duration(random.Int64N(1e15)), snapshotTimer{interval: time.Minute}
		count := 0
		for now := start; now-start < time.Hour; now, count = timer.next, count+1 {
			timer.set(now, now-start)
			if lost := timer.next - now; lost <= 0 || lost > min(max(now-start, time.Second), time.Minute) {
				t.Fatalf("at the age of %v, the next snapshot is %v away", now-start, lost)
			}
			if timer.next%time.Second != 0 || timer.isDue(timer.next-1) || !timer.isDue(timer.next) || !timer.isDue(now-time.Hour) {
				t.Fatalf("at %v, the snapshot of %v is due at the wrong moments", now, timer.next)
			}
		}
		if count > 60+15 {
			t.Fatalf("an hour took %d snapshots", count)
		}
	}
}
