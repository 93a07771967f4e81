package skeleton

import (
	"cmp"
	"slices"
)

// An OpenSHMEM wait names no peer, and a trace has no addresses. But if the words
// that a PE is sent are a multiple of its waits, they are taken for the signals
// that it waited for, and are replayed as messages that only count. The check for
// deadlock judges that guess.
const (
	formSignal = "signal"
	formAwait  = "await"
)

// source is the words that one call of one PE sends to another.
type source struct {
	rank, call, bytes int32
}

// pairSignals turns waits into receives where it can, and otherwise into work. It
// reports whether it made any.
func (r *reader) pairSignals(sequences []sequence, guess bool) (paired bool) {
	words, waits := make([]map[source]int, r.ranks), make([]int, r.ranks)
	eachStep(sequences, func(rank int32, st *step) {
		switch c := &r.calls.keys[st.call]; {
		case c.form == formAwait:
			waits[rank]++
		case r.shmem && (c.form == "putmem" || c.form == "putmem_nbi" || c.form == "atomic_add") &&
			(st.bytes == 4 || st.bytes == 8):
			if words[st.to] == nil {
				words[st.to] = map[source]int{}
			}
			words[st.to][source{rank, st.call, st.bytes}]++
		}
	})
	for rank := range sequences {
		words[rank] = signalsAmong(words[rank], waits[rank])
		if !guess {
			words[rank] = nil
		}
		if waits[rank] > 0 {
			sequences[rank].steps = r.await(int32(rank), sequences[rank].steps, words[rank], waits[rank])
			paired = paired || len(words[rank]) > 0
		}
	}
	eachStep(sequences, func(rank int32, st *step) {
		if st.to != nobody && words[st.to][source{rank, st.call, st.bytes}] > 0 {
			c := r.calls.keys[st.call]
			c.kind, c.form = kindSend, formSignal
			st.call, st.context, st.size, st.tag = r.calls.of(c), 0, st.bytes, r.queues.of(channel{absent, rank, st.to,
				st.bytes})
		}
	})
	return paired
}

// signalsAmong returns the sources that account for some waits: those that send no
// more often than that, if their words can be dealt out evenly.
func signalsAmong(words map[source]int, waits int) map[source]int {
	if waits == 0 {
		return nil
	}
	for _, fits := range []func(count int) bool{
		func(count int) bool { return waits%count == 0 && count > 1 },
		func(count int) bool { return count <= waits },
	} {
		signals, total := map[source]int{}, 0
		for from, count := range words {
			if fits(count) {
				signals[from], total = count, total+count
			}
		}
		if total > 0 && total%waits == 0 {
			return signals
		}
	}
	return nil
}

// await replaces a rank's waits by receives of its signals, each source's spread
// evenly over them.
func (r *reader) await(rank int32, steps []step, signals map[source]int, waits int) []step {
	type arrival struct {
		source
		when float64
	}
	var arrivals []arrival
	for from, count := range signals {
		for i := range count {
			arrivals = append(arrivals, arrival{from, (float64(i) + 0.5) / float64(count)})
		}
	}
	slices.SortFunc(arrivals, func(a, b arrival) int {
		return cmp.Or(cmp.Compare(a.when, b.when), cmp.Compare(a.call, b.call), cmp.Compare(a.rank, b.rank),
			cmp.Compare(a.bytes, b.bytes))
	})
	each, work, replaced := len(arrivals)/waits, float32(0), make([]step, 0, len(steps)+len(arrivals))
	for _, st := range steps {
		st.work, work = st.work+work, 0
		switch c := &r.calls.keys[st.call]; {
		case c.form != formAwait:
			replaced = append(replaced, st)
		case each == 0:
			r.changes.add(c.name, asWork, 1, float64(st.time))
			work = st.work + st.time
		default:
			r.changes.add(c.name, asSignal, 1, float64(st.time))
			for _, a := range arrivals[:each] {
				st.context, st.from, st.size, st.fromTag = 0, a.rank, a.bytes, r.queues.of(channel{absent, a.rank, rank,
					a.bytes})
				replaced = append(replaced, st)
				st.work, st.time = 0, 0
			}
			arrivals = arrivals[each:]
		}
	}
	return replaced
}
