package waits

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"commlens/profiler/format"
	tt "commlens/profiler/internal/analysis/trace/tracetest"
	"commlens/profiler/internal/runtest"
)

// Traces that no legal run could leave still give a result that adds up.
func TestImpossibleTraces(t *testing.T) {
	for seed := range uint64(25) {
		s, random := tt.Simulate(seed, 2+int(seed%4), 60), rand.New(rand.NewPCG(seed, 3))
		for _, rank := range s.World {
			rank.End = []string{format.TraceComplete, format.TraceCut, format.TraceLimit}[random.IntN(3)]
			rank.Records = slices.DeleteFunc(rank.Records, func(format.Record) bool { return random.IntN(15) == 0 })
			for i := range rank.Records {
				switch record := &rank.Records[i]; random.IntN(20) {
				case 0:
					record.Thread = random.IntN(4)
				case 1:
					record.EnterNs = random.Uint64N(record.EnterNs + 1)
				case 2:
					record.Polls, record.PollNs = 5, random.Uint64N(ms)
				case 3:
					record.Nested = true
				}
			}
		}
		r := analyse(t, s.World)
		_, err := json.Marshal(r) // refuses NaN
		runtest.Check(t, err)
		var caused float64
		for _, cause := range r.RootCauses {
			caused += cause.Time
		}
		near(t, fmt.Sprint("root causes of seed ", seed), caused, r.Totals.Waiting())
		near(t, fmt.Sprint("critical path of seed ", seed), r.CriticalPath.Compute+r.CriticalPath.Communication, r.Elapsed)
	}
}
