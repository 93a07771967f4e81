package mad

import (
	"context"
	"time"
)

// transport reaches a fabric. One goroutine at a time may use it.
type transport interface {
	send(p *packet, to address, timeout time.Duration) error
	// receive returns nil at the timeout. A packet that is not answered comes back
	// too. It is valid until the next call.
	receive(timeout time.Duration) (p *packet, answered bool, err error)
	discover() ([]*node, error)
	close()
}

// How many questions are on their way at once. Subnet management has no flow
// control, so it gets no more than OpenSM allows itself.
const (
	directedWindow    = 4
	performanceWindow = 32
)

const (
	tries = 3
	// maxUnanswered is how many questions go to an agent that answers none before it is
	// spared the rest, so that a dead switch costs little more than a dead host.
	maxUnanswered = 4
)

// target is a management agent on the fabric.
type target struct {
	directed bool
	path     []byte // the ports to leave by, if directed
	address  address
	// In the present exchange:
	missed int
	heard  bool
}

// query is a question to an agent.
type query struct {
	to        *target
	attribute uint16
	modifier  uint32
	about     int // the asker's own
}

// exchanger keeps several questions on the wire, where libibmad's own calls
// would wait for each answer.
type exchanger struct {
	transport transport
	timeout   time.Duration
	key       uint64
	lastID    uint32
}

type pendingQuery struct {
	*query
	try int
}

// exchange asks all questions, and calls done for each that is answered: with the
// data, or with nil if the agent refuses it.
func (e *exchanger) exchange(ctx context.Context, queries []query, window int, done func(*query, []byte)) error {
	for _, q := range queries {
		q.to.missed, q.to.heard = 0, false
	}
	inFlight := make(map[uint32]pendingQuery, window)
	var again []pendingQuery
	var out packet
	retry := func(f pendingQuery) {
		f.try++
		if f.try < tries {
			again = append(again, f)
		} else {
			f.to.missed++
		}
	}
	for {
		// After the context's end, what is on the wire is still awaited.
		for len(inFlight) < window && len(again)+len(queries) > 0 && ctx.Err() == nil {
			var f pendingQuery
			if len(again) > 0 {
				f, again = again[0], again[1:]
			} else {
				f, queries = pendingQuery{query: &queries[0]}, queries[1:]
			}
			if f.to.missed >= maxUnanswered && !f.to.heard {
				continue
			}
			e.lastID++
			out.ask(f.query, e.lastID, e.key)
			if err := e.transport.send(&out, f.to.address, e.timeout); err != nil {
				return err
			}
			inFlight[e.lastID] = f
		}
		if len(inFlight) == 0 {
			return ctx.Err()
		}
		// The kernel reports each timeout itself. This wait is for when it does not.
		in, answered, err := e.transport.receive(2*e.timeout + time.Second)
		if err != nil {
			return err
		} else if in == nil {
			for _, f := range inFlight {
				retry(f)
			}
			clear(inFlight)
			continue
		}
		f, ok := inFlight[in.id()]
		if !ok {
			continue
		}
		delete(inFlight, in.id())
		if !answered || !f.handleResponse(in, done) {
			retry(f)
		}
	}
}

// handleResponse passes an answer or a refusal to done. It reports false if the
// query must be sent again, because the agent is busy or has redirected it.
func (q *query) handleResponse(in *packet, done func(*query, []byte)) bool {
	switch {
	case in[3] != methodResponse || in.status() == statusBusy:
		return false
	case in.status() == statusRedirect && !q.to.directed && in.redirection().lid != 0:
		q.to.address = in.redirection()
		return false
	}
	q.to.heard = true
	if in.status() == 0 {
		done(q, in.data())
	} else {
		done(q, nil)
	}
	return true
}
