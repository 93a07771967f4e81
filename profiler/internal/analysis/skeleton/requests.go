package skeleton

import "slices"

// pendingList follows the list of requests that a skeleton keeps at run time.
type pendingList struct {
	requests        []pendingRequest // in the order of their posting
	receives, sends int
}

type pendingRequest struct {
	serial int32
	kind   kind
}

func (l *pendingList) tally(k kind, change int) {
	switch k {
	case kindReceive:
		l.receives += change
	case kindSend:
		l.sends += change
	}
}

// placeRequests describes each wait by the places of its requests among those
// pending, which repeat where their numbers do not. What is left at the end is
// waited for.
func (r *reader) placeRequests(seq sequence) []step {
	var list pendingList
	var places []int
	var serials []int32 // by request; 0 for one that was dropped
	posted, placed := int32(0), make([]step, 0, len(seq.steps)+1)
	work := float32(0)
	for _, st := range seq.steps {
		st.work, work = st.work+work, 0
		switch k := r.kindOf(&st); {
		case st.request != 0:
			posted++
			serials = append(serials, make([]int32, max(int(st.request)+1-len(serials), 0))...)
			serials[st.request], list.requests = posted, append(list.requests, pendingRequest{posted, k})
			list.tally(k, 1)
			r.maxPending = max(r.maxPending, len(list.requests))
		case k == kindWait || k == kindRelease:
			places = places[:0]
			for _, request := range seq.completed[st.first : st.first+st.count] {
				if int(request) < len(serials) && serials[request] != 0 {
					at, _ := slices.BinarySearchFunc(list.requests, serials[request],
						func(p pendingRequest, serial int32) int { return int(p.serial - serial) })
					places = append(places, at)
				}
			}
			if len(places) == 0 {
				work = st.work + st.time
			}
			slices.Sort(places)
			placed = list.complete(placed, st, places)
			continue
		case k == kindEnd && len(list.requests) > 0:
			wait := st
			wait.call = r.calls.of(call{name: "MPI_Waitall", kind: kindWait, form: "Waitall"})
			wait.count, wait.covers, st.work = int32(len(list.requests)), coversAll, 0
			placed = append(placed, wait)
		}
		placed = append(placed, st)
	}
	return placed
}

// complete appends the waits for some places: one if they are all of a kind, and
// otherwise one for each range.
func (l *pendingList) complete(placed []step, st step, places []int) []step {
	if len(places) == 0 {
		return placed
	}
	receives, sends := l.receives, l.sends
	for _, at := range places {
		l.tally(l.requests[at].kind, -1)
	}
	if len(places) == len(l.requests) {
		st.covers |= coversAll
	}
	if len(places) == receives && l.receives == 0 {
		st.covers |= coversReceives
	}
	if len(places) == sends && l.sends == 0 {
		st.covers |= coversSends
	}
	for start := 0; start < len(places); {
		end := start + 1
		for end < len(places) && places[end] == places[end-1]+1 {
			end++
		}
		st.first, st.count = int32(places[start]-start), int32(end-start)
		if st.covers != 0 && end < len(places) {
			st.first, st.count, end = absent, int32(len(places)), len(places)
		}
		placed, start = append(placed, st), end
		st.work, st.time = 0, 0
	}
	l.requests = without(l.requests, places)
	return placed
}

// without removes ascending places from a list. It moves whichever end is shorter.
func without[T any](list []T, places []int) []T {
	if last := places[len(places)-1]; last < len(list)-places[0] {
		to, next := last, len(places)-1
		for from := last; from >= 0; from-- {
			if next >= 0 && places[next] == from {
				next--
			} else {
				list[to], to = list[from], to-1
			}
		}
		if len(places) == len(list) {
			return list[:0]
		}
		return list[len(places):]
	}
	to, next := places[0], 0
	for from := to; from < len(list); from++ {
		if next < len(places) && places[next] == from {
			next++
		} else {
			list[to], to = list[from], to+1
		}
	}
	return list[:to]
}
