package bisect

type item struct {
	gain          int64
	stamp, vertex int32
}

// before prefers the latest among equals, so that a cluster moves as one.
func (a item) before(b item) bool { return a.gain > b.gain || a.gain == b.gain && a.stamp > b.stamp }

// queue is a binary heap of vertices, the greatest gain first.
type queue struct {
	items []item
	where []int32
	clock int32
}

func (q *queue) reset(where []int32) { q.items, q.where, q.clock = q.items[:0], where, 0 }

// set adds a vertex, or changes its gain.
func (q *queue) set(v int32, gain int64) {
	q.clock++
	it, at := item{gain, q.clock, v}, q.where[v]
	if at == absent {
		at, q.items = int32(len(q.items)), append(q.items, it)
	} else if gain < q.items[at].gain {
		q.sink(at, it)
		return
	}
	for at > 0 {
		parent := q.items[(at-1)/2]
		if parent.gain > gain {
			break
		}
		q.items[at], q.where[parent.vertex] = parent, at
		at = (at - 1) / 2
	}
	q.items[at], q.where[v] = it, at
}

func (q *queue) sink(at int32, it item) {
	items := q.items
	for {
		child := 2*at + 1
		if int(child+1) < len(items) && items[child+1].before(items[child]) {
			child++
		}
		if int(child) >= len(items) || !items[child].before(it) {
			break
		}
		items[at], q.where[items[child].vertex] = items[child], at
		at = child
	}
	items[at], q.where[it.vertex] = it, at
}

// pop removes and locks the best vertex.
func (q *queue) pop() int32 {
	v, last := q.items[0].vertex, q.items[len(q.items)-1]
	q.items = q.items[:len(q.items)-1]
	if len(q.items) > 0 {
		q.sink(0, last)
	}
	q.where[v] = locked
	return v
}
