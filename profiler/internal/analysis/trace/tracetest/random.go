package tracetest

import (
	"math/rand/v2"
	"slices"

	"commlens/profiler/format"
)

// Simulation is a random legal run. Each message's size is unique, and so tells
// which send a receive got.
type Simulation struct {
	World
	Messages, Collectives uint64
	// LateSender and AtCollective are the waiting by definition, by rank.
	LateSender, AtCollective []uint64
	// Elapsed is when the last rank finalized.
	Elapsed uint64

	random *rand.Rand
	now    []uint64
}

// Latency is the least time from a cause to its effect in a Simulation.
const Latency = 2 * Us

// Simulate makes a run of some steps on two ranks or more.
func Simulate(seed uint64, ranks, steps int) *Simulation {
	s := &Simulation{
		World: NewWorld(ranks), LateSender: make([]uint64, ranks), AtCollective: make([]uint64, ranks),
		random: rand.New(rand.NewPCG(seed, 1)), now: make([]uint64, ranks),
	}
	for range steps {
		order := s.random.Perm(ranks)
		switch s.random.IntN(8) {
		case 0:
			s.collective(s.World[0].world, order)
		case 1:
			s.collective(Comm(uint64(2+min(order[0], order[1])*ranks+max(order[0], order[1])), order[:2]...), order[:2])
		case 2, 3:
			s.batch(order[0], order[1])
		case 4:
			s.cancelled(order[0], order[1])
		case 5:
			s.probed(order[0], order[1])
		default:
			s.single(order[0], order[1])
		}
	}
	for rank, r := range s.World {
		r.Finalize(s.compute(rank))
	}
	s.Elapsed = slices.Max(s.now)
	return s
}

// compute returns the entry to a rank's next call.
func (s *Simulation) compute(rank int) uint64 {
	s.now[rank] += uint64(1+s.random.IntN(1<<s.random.IntN(10))) * Us
	return s.now[rank]
}

// span returns the times of a call that cannot end before a partner has arrived,
// and how long it waits.
func (s *Simulation) span(rank int, arrival uint64) (enter, exit, wait uint64) {
	enter = s.compute(rank)
	s.now[rank] = max(enter, arrival) + Latency
	return enter, s.now[rank], max(enter, arrival) - enter
}

func (s *Simulation) send(from, to, tag int) (receive format.Part, sent uint64) {
	s.Messages++
	enter, exit, _ := s.span(from, 0)
	s.World[from].Call("MPI_Bsend", 10, enter, exit, Send(to, tag, s.Messages))
	return Receive(from, tag, s.Messages), enter
}

func (s *Simulation) finish(rank int, name string, arrival uint64, parts ...format.Part) {
	enter, exit, wait := s.span(rank, arrival)
	s.World[rank].Call(name, 20, enter, exit, parts...)
	s.LateSender[rank] += wait
}

func (s *Simulation) post(rank int, part format.Part) format.Part {
	enter, exit, _ := s.span(rank, 0)
	return s.World[rank].Post("MPI_Irecv", 30, enter, exit, part)
}

func (s *Simulation) single(from, to int) {
	receive, sent := s.send(from, to, s.random.IntN(2))
	s.finish(to, "MPI_Recv", sent, receive)
}

// batch posts receives with wildcards, and completes them in any order.
func (s *Simulation) batch(from, to int) {
	ends, sent := make([]format.Part, 1+s.random.IntN(5)), map[uint64]uint64{}
	for i := range ends {
		receive, at := s.send(from, to, s.random.IntN(2))
		pattern := receive
		pattern.Peer = []int{from, format.AnyRank}[s.random.IntN(2)]
		pattern.Tag = []int{receive.Tag, format.AnyTag}[s.random.IntN(2)]
		ends[i] = s.post(to, pattern)
		ends[i].Peer, ends[i].Tag, sent[ends[i].Request] = from, receive.Tag, at
	}
	s.random.Shuffle(len(ends), func(i, j int) { ends[i], ends[j] = ends[j], ends[i] })
	for some := range slices.Chunk(ends, 1+s.random.IntN(3)) {
		var last uint64
		for _, end := range some {
			last = max(last, sent[end.Request])
		}
		s.finish(to, "MPI_Waitsome", last, some...)
	}
}

// cancelled puts a cancelled receive ahead of a real one, and reports it later.
func (s *Simulation) cancelled(from, to int) {
	end := s.post(to, Receive(from, 0, 0))
	s.single(from, to)
	end.Cancelled = true
	s.finish(to, "MPI_Wait", 0, end)
}

// probed takes a message with a matched probe, and receives the next before it.
func (s *Simulation) probed(from, to int) {
	first, sent := s.send(from, to, 0)
	probe := first
	s.World[to].requests++
	probe.Kind, probe.Matched, probe.Request = format.PartProbe, true, s.World[to].requests
	s.finish(to, "MPI_Mprobe", sent, probe)
	s.single(from, to)
	first.Matched, first.Message = true, probe.Request
	s.finish(to, "MPI_Mrecv", sent, first)
}

func (s *Simulation) collective(comm *format.TraceComm, members []int) {
	s.Collectives++
	var last uint64
	for _, rank := range members {
		last = max(last, s.compute(rank))
	}
	for _, rank := range members {
		s.World[rank].Call("MPI_Allreduce", 40, s.now[rank], last+Latency, On(comm, Collective(format.NoRank, 8, 8)))
		s.AtCollective[rank] += last - s.now[rank]
		s.now[rank] = last + Latency
	}
}
