package generator

import (
	"fmt"
	"strings"
)

// end is the sending or the receiving end of some equal messages.
type end struct {
	rank           int
	function       string
	arguments      string // from the count to the communicator
	sent, received int
	persistent     string // its request, once there is one
}

// messages sends a few messages between two ranks, under the step's own tag.
func (p *program) messages() {
	comm := pick(p, p.communicators)
	group := pick(p, comm.groups)
	if len(group) == 1 { // there, MPICH 4.0 breaks matched probes and freed sends
		comm, group = p.communicators[0], p.world()
	}
	from, to := p.IntN(len(group)), p.IntN(len(group))
	sendType, receiveType, count := pick(p, p.datatypes), pick(p, p.datatypes), p.IntN(20)
	ints := count * sendType.ints
	room := (ints+receiveType.ints-1)/receiveType.ints + p.IntN(3)
	envelope := fmt.Sprintf("%s, %d, %s", pick(p, []string{fmt.Sprint(from), "MPI_ANY_SOURCE"}), p.step, comm.name)

	sends := []string{"MPI_Isend", "MPI_Issend", "MPI_Ibsend", "MPI_Bsend", "MPI_Send_init", "MPI_Ssend_init"}
	if from != to {
		sends = append(sends, "MPI_Send", "MPI_Ssend")
	}
	sender := &end{rank: group[from], function: pick(p, sends), sent: 4 * ints,
		arguments: fmt.Sprintf("%d, %s, %d, %d, %s", count, sendType.name, to, p.step, comm.name)}
	receiver := &end{rank: group[to], received: 4 * ints,
		function:  pick(p, []string{"MPI_Recv", "MPI_Irecv", "MPI_Irecv", "MPI_Recv_init", "MPI_Mrecv", "MPI_Imrecv"}),
		arguments: fmt.Sprintf("%d, %s, %s", room, receiveType.name, envelope)}

	for range 1 + p.IntN(3) {
		p.transfer(sender)
		if receiver.function == "MPI_Mrecv" || receiver.function == "MPI_Imrecv" {
			p.emitOn(receiver.rank, "CALL(MPI_Mprobe(%s, &matched, MPI_STATUS_IGNORE))", envelope)
			receiver.arguments = fmt.Sprintf("%d, %s, &matched", room, receiveType.name)
		}
		p.transfer(receiver)
		p.emitOn(sender.rank, `expect_message("sent", %d, %d)`, receiver.rank, 4*ints)
		p.emitOn(receiver.rank, `expect_message("received", %d, %d)`, sender.rank, 4*ints)
	}
}

func (p *program) transfer(e *end) {
	moves := func(call string, arguments ...any) {
		p.emitOn(e.rank, "MOVES(%d, %d, %s)", e.sent, e.received, fmt.Sprintf(call, arguments...))
	}
	receives := strings.Contains(strings.ToLower(e.function), "recv")
	switch {
	case strings.HasSuffix(e.function, "_init"):
		if e.persistent == "" {
			e.persistent = p.post(e.rank, true)
			p.emitOn(e.rank, "CALL(%s(room(), %s, &%s))", e.function, e.arguments, e.persistent)
		} else {
			p.emitOn(e.rank, "finish(&%s)", e.persistent)
		}
		moves("MPI_Start(&%s)", e.persistent)
	case strings.HasPrefix(e.function, "MPI_I") && !receives && p.IntN(8) == 0:
		request := p.handle("r")
		moves("%s(room(), %s, &%s)", e.function, e.arguments, request)
		p.emitOn(e.rank, "CALL(MPI_Request_free(&%s))", request)
	case strings.HasPrefix(e.function, "MPI_I"):
		moves("%s(room(), %s, &%s)", e.function, e.arguments, p.post(e.rank, false))
	case receives:
		moves("%s(room(), %s, %s)", e.function, e.arguments, pick(p, []string{"statuses", "MPI_STATUS_IGNORE"}))
	default:
		moves("%s(room(), %s)", e.function, e.arguments)
	}
}

// collective runs one collective on one group of a communicator.
func (p *program) collective() {
	comm := pick(p, p.communicators)
	group := pick(p, comm.groups)
	element, count, root, n := pick(p, p.datatypes), 1+p.IntN(5), p.IntN(len(group)), len(group)
	typed := fmt.Sprintf("room(), %d, %s", count, element.name)
	plain := fmt.Sprintf("room(), %d, MPI_INT", count*element.ints)
	kind := pick(p, []struct {
		name, arguments string
		root, others    [2]int // blocks sent and received
	}{
		{"Bcast", fmt.Sprintf("%s, %d", typed, root), [2]int{1, 0}, [2]int{0, 1}},
		{"Gather", fmt.Sprintf("%s, %s, %d", typed, plain, root), [2]int{1, n}, [2]int{1, 0}},
		{"Scatter", fmt.Sprintf("%s, %s, %d", plain, typed, root), [2]int{n, 1}, [2]int{0, 1}},
		{"Reduce", fmt.Sprintf("out, %s, MPI_SUM, %d", plain, root), [2]int{1, 1}, [2]int{1, 0}},
		{"Allreduce", fmt.Sprintf("MPI_IN_PLACE, %s, MPI_SUM", plain), [2]int{1, 1}, [2]int{1, 1}},
		{"Allgather", typed + ", " + plain, [2]int{1, n}, [2]int{1, n}},
		{"Alltoall", plain + ", " + typed, [2]int{n, n}, [2]int{n, n}},
	})
	block, blocking := 4*count*element.ints, p.IntN(2) == 0
	for member, rank := range group {
		blocks := kind.others
		if member == root {
			blocks = kind.root
		}
		call := fmt.Sprintf("MPI_%s(%s, %s)", kind.name, kind.arguments, comm.name)
		if !blocking {
			p.inCollective[comm.name] = true
			call = fmt.Sprintf("MPI_I%s(%s, %s, &%s)", strings.ToLower(kind.name), kind.arguments, comm.name, p.post(rank, false))
		}
		p.emitOn(rank, "MOVES(%d, %d, %s)", blocks[0]*block, blocks[1]*block, call)
	}
}
