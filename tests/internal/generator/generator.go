// Package generator writes random, legal MPI programs whose totals are known.
//
// A program is a list of steps that all ranks take in one order. Each step
// begins an operation on every rank that takes part, or completes some that
// earlier steps began, so no program can deadlock. The expected bytes stand
// beside each call, in the notation of programs/expect.h.
package generator

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// communicator is a handle, and the group that it stands for on each rank.
type communicator struct {
	name   string
	groups [][]int // of world ranks; together they hold every rank
}

// datatype is a handle for some ints.
type datatype struct {
	name string
	ints int
}

type request struct {
	name       string
	persistent bool
}

type program struct {
	*rand.Rand
	code          []strings.Builder // of each rank
	pending       [][]request       // of each rank
	communicators []communicator    // the first is the world
	datatypes     []datatype        // the first is MPI_INT
	inCollective  map[string]bool   // communicators that may have a nonblocking one pending
	handles       int
	step          int
}

// Program returns the C source that a seed gives, for that many ranks.
func Program(seed uint64, ranks, steps int) string {
	world := make([]int, ranks)
	for rank := range world {
		world[rank] = rank
	}
	p := &program{
		Rand: rand.New(rand.NewPCG(seed, 0)), code: make([]strings.Builder, ranks), pending: make([][]request, ranks),
		communicators: []communicator{{"WORLD", [][]int{world}}}, datatypes: []datatype{{"MPI_INT", 1}},
		inCollective: map[string]bool{},
	}
	kinds := slices.Concat(slices.Repeat([]func(){p.messages}, 6),
		[]func(){p.collective, p.collective, p.completeSome, p.completeSome, p.changeCommunicators, p.changeDatatypes})
	for p.step = range steps {
		p.emit(world, `begin_case("step %d")`, p.step)
		pick(p, kinds)()
		p.emit(world, "end_case()")
	}
	p.emit(world, `begin_case("the end")`)
	p.completeAll()
	p.emit(world, "CALL(MPI_Barrier(WORLD))")
	return p.source()
}

func (p *program) source() string {
	var text strings.Builder
	fmt.Fprintf(&text, `#include "completion.h"
MPI_Comm c[%d];
MPI_Datatype t[%[1]d];
MPI_Request r[%[1]d];
MPI_Message matched;
MPI_Status statuses[MAX_REQUESTS];
void *room(void) { return calloc(1, sizeof in); }
`, p.handles+1)
	var names []string
	for rank := range p.code {
		names = append(names, fmt.Sprint("rank_", rank))
		fmt.Fprintf(&text, "static void %s(void) {\n%s}\n", names[rank], p.code[rank].String())
	}
	fmt.Fprintf(&text, `int main(int argc, char **argv) {
  static char buffered[1 << 20];
  void (*const ranks[])(void) = {%s};
  MPI_Init(&argc, &argv);
  MPI_Buffer_attach(buffered, sizeof buffered);
  join_world();
  ranks[rank]();
  end_case();
  return MPI_Finalize();
}
`, strings.Join(names, ", "))
	return text.String()
}

func pick[T any](p *program, choices []T) T { return choices[p.IntN(len(choices))] }

func (p *program) emit(ranks []int, statement string, arguments ...any) {
	for _, rank := range ranks {
		p.emitOn(rank, statement, arguments...)
	}
}

func (p *program) emitOn(rank int, statement string, arguments ...any) {
	fmt.Fprintf(&p.code[rank], "  "+statement+";\n", arguments...)
}

func (p *program) handle(array string) string {
	p.handles++
	return fmt.Sprintf("%s[%d]", array, p.handles)
}

// post returns a new request, which a later step completes.
func (p *program) post(rank int, persistent bool) string {
	name := p.handle("r")
	p.pending[rank] = append(p.pending[rank], request{name, persistent})
	return name
}

func (p *program) world() []int { return p.communicators[0].groups[0] }

// changeCommunicators frees one, with its messages pending, or splits one.
func (p *program) changeCommunicators() {
	index := p.IntN(len(p.communicators))
	parent := p.communicators[index]
	if index > 0 && p.IntN(3) > 0 {
		if p.inCollective[parent.name] { // or Open MPI 4.1 would crash
			p.completeAll()
		}
		p.emit(p.world(), "CALL(MPI_Comm_free(&%s))", parent.name)
		p.communicators = slices.Delete(p.communicators, index, index+1)
		return
	}
	child := communicator{name: p.handle("c")}
	for _, group := range parent.groups {
		var colours [2][]int
		for key, member := range p.Perm(len(group)) {
			colour := p.IntN(4) / 3
			colours[colour] = append(colours[colour], group[member])
			p.emitOn(group[member], "CALL(MPI_Comm_split(%s, %d, %d, &%s))", parent.name, colour, key, child.name)
		}
		child.groups = append(child.groups, slices.DeleteFunc(colours[:], func(g []int) bool { return g == nil })...)
	}
	p.communicators = append(p.communicators, child)
}

// changeDatatypes frees one, whatever is pending with it, or makes one.
func (p *program) changeDatatypes() {
	if index := p.IntN(len(p.datatypes)); index > 0 && p.IntN(3) > 0 {
		p.emit(p.world(), "CALL(MPI_Type_free(&%s))", p.datatypes[index].name)
		p.datatypes = slices.Delete(p.datatypes, index, index+1)
		return
	}
	name, blocks, length := p.handle("t"), 1+p.IntN(3), 1+p.IntN(3)
	p.emit(p.world(), "CALL(MPI_Type_vector(%d, %d, %d, MPI_INT, &%s))", blocks, length, length+p.IntN(3), name)
	p.emit(p.world(), "CALL(MPI_Type_commit(&%s))", name)
	p.datatypes = append(p.datatypes, datatype{name, blocks * length})
}

func (p *program) completeAll() {
	for rank := range p.pending {
		for len(p.pending[rank]) > 0 {
			p.complete(rank)
		}
	}
	clear(p.inCollective)
}

func (p *program) completeSome() { p.complete(pick(p, p.world())) }

// complete completes some of a rank's requests, through copies of their handles.
func (p *program) complete(rank int) {
	pending := p.pending[rank]
	p.Shuffle(len(pending), func(i, j int) { pending[i], pending[j] = pending[j], pending[i] })
	count := p.IntN(min(len(pending), 100) + 1)
	p.pending[rank] = pending[count:]
	var names []string
	for _, request := range pending[:count] {
		names = append(names, request.name)
	}
	names = slices.Insert(names, p.IntN(count+1), "MPI_REQUEST_NULL")
	p.emitOn(rank, "complete(%d %% COMPLETIONS, %d, (MPI_Request[]){%s}, %s)", p.IntN(1000), len(names),
		strings.Join(names, ", "), pick(p, []string{"statuses", "MPI_STATUSES_IGNORE"}))
	for _, request := range pending[:count] {
		if request.persistent {
			p.emitOn(rank, "CALL(MPI_Request_free(&%s))", request.name)
		}
	}
}
