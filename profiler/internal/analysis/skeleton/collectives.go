package skeleton

import (
	"math/bits"
	"slices"
	"strings"

	"commlens/profiler/format"
	"commlens/profiler/internal/analysis/skeleton/loops"
	"commlens/profiler/symbol"
)

// series is the calls of one collective from one site. Its members may be in
// different loops, so its sizes are settled for all of them at once.
type series struct {
	sizes  []int32
	shares *shares // where each member has a size of its own
}

type seriesKey struct {
	site    *symbol.Site
	form    string
	context int32 // the family, where members have sizes of their own
}

// instance is one collective call of all members.
type instance struct {
	*series
	index int
}

// shares holds the bytes that each rank gives and obtains in a series: their sum,
// and in the end their mean.
type shares struct {
	number                 int32
	given, obtained, calls []int64
}

// collectiveForms maps MPI's blocking collectives, in lower case, to their replay.
var collectiveForms = func() map[string]string {
	forms := map[string]string{"alltoallw": "Alltoallv", "comm_agree": "Barrier", "comm_idup": "Barrier", "comm_idup_with_info": "Barrier", "win_free": "Barrier"}
	for name := range strings.FieldsSeq("Barrier Bcast Gather Gatherv Scatter Scatterv Allgather Allgatherv Alltoall Alltoallv " +
		"Reduce Allreduce Scan Exscan Reduce_scatter Reduce_scatter_block Win_fence") {
		forms[strings.ToLower(name)] = name
	}
	return forms
}()

// shapeForms does the same by the table of calls.
var shapeForms = map[string]string{
	"duplicate": "Comm_dup", "derive": "Comm_split", "window": "Win_allocate",
	"shmem_barrier": "barrier", "team_split": "barrier", "allocate": "barrier", "free": "barrier", "shmem_broadcast": "broadcast",
	"shmem_collect": "collect", "shmem_fcollect": "fcollect", "shmem_alltoall": "alltoall", "shmem_reduce": "reduce",
}

func hasShares(form string) bool {
	return strings.HasSuffix(form, "v") || form == "Reduce_scatter" || form == "collect"
}

// collectiveForm returns no form for a call that cannot be replayed. All members
// come to the same answer.
func (r *rankReader) collectiveForm(s *site, part *format.Part, c *communicator) (form, how string) {
	name := strings.ToLower(s.base)
	if part.Request != 0 {
		name = strings.TrimPrefix(name, "i")
	}
	if form = collectiveForms[name]; form == "" || r.shmem {
		form = shapeForms[s.shape]
	}
	_, _, regular := activeSet(r.contexts[c.context].members)
	switch {
	case r.shmem && (!regular || form == ""):
		return "", asWork
	case form == "" && s.shape != "start":
		return "", asWork
	case c.inter:
		return "Barrier", ofBoth
	case strings.EqualFold(form, "barrier") && !strings.HasPrefix(name, "barrier"):
		return form, asBarrier
	case form == "" && part.Peer >= 0:
		return "Bcast", asGuess
	case form == "":
		return "Allreduce", asGuess
	case form == "Win_allocate" && len(r.contexts[c.context].members) < r.ranks:
		return "Comm_dup", "" // see expose() in the runtime
	case form == "Alltoallv":
		return form, spreadOut
	}
	return form, ""
}

// activeSet returns OpenSHMEM's description of some PEs, if it has one.
func activeSet(members []int) (first, logStride int, ok bool) {
	if len(members) > 1 {
		logStride = bits.TrailingZeros(uint(members[1] - members[0]))
	}
	for i, member := range members {
		if member != members[0]+i<<logStride {
			return 0, 0, false
		}
	}
	return members[0], logStride, true
}

func (r *rankReader) collective(s *site, part *format.Part) string {
	c := r.communicator(part.Comm, s.Site)
	if c == nil || !r.contexts[c.context].has(r.rank) {
		return asWork
	}
	form, how := r.collectiveForm(s, part, c)
	if form == "" {
		return how
	}
	st := r.add(s, call{kind: kindCollective, form: form, posted: part.Request != 0})
	r.post(part)
	st.context = r.use(c.context)
	on := r.contexts[c.context]
	if st.first = int32(on.local[part.Peer]); c.inter {
		st.first = 0
	}
	if form == "Win_fence" {
		r.fence(c.context)
	}
	if r.counts[c] == len(c.collectives) {
		c.collectives = append(c.collectives, r.newInstance(s, form, c.context, blockSize(form, part, len(on.members))))
	}
	st.size = c.collectives[r.counts[c]]
	r.counts[c]++
	if sh := r.instances[st.size].shares; sh != nil {
		sh.given[r.rank] += int64(r.size(s, part.Bytes))
		sh.obtained[r.rank] += int64(r.size(s, part.Obtained))
		sh.calls[r.rank]++
	}
	return how
}

// blockSize returns the count that every member passes, in bytes.
func blockSize(form string, part *format.Part, members int) uint64 {
	switch strings.ToLower(form) {
	case "barrier":
		return 0
	case "bcast", "broadcast":
		return max(part.Bytes, part.Obtained)
	case "scatter", "reduce_scatter_block":
		return part.Obtained
	case "alltoall":
		return part.Bytes / uint64(members)
	}
	return part.Bytes
}

func (r *rankReader) newInstance(s *site, form string, context int32, size uint64) int32 {
	key := seriesKey{s.Site, form, context}
	if hasShares(form) {
		key.context = int32(r.contexts[context].family)
	}
	all := r.series[key]
	if all == nil {
		all = &series{}
		if r.series[key] = all; hasShares(form) {
			all.shares = &shares{int32(len(r.shares)), make([]int64, r.ranks), make([]int64, r.ranks), make([]int64, r.ranks)}
			r.shares = append(r.shares, all.shares)
		}
	}
	r.instances, all.sizes = append(r.instances, instance{all, len(all.sizes)}), append(all.sizes, r.size(s, size))
	return int32(len(r.instances) - 1)
}

// settleCollectives gives each collective its size. Sizes that follow a short
// pattern are kept; others become their mean, so as not to break a loop.
func (r *reader) settleCollectives(sequences []sequence) {
	const longestPattern = 6
	for _, all := range r.series {
		if sh := all.shares; sh != nil {
			for rank, calls := range sh.calls {
				sh.given[rank], sh.obtained[rank] = rounded(sh.given[rank], calls), rounded(sh.obtained[rank], calls)
			}
			all.sizes = slices.Repeat([]int32{sh.number}, len(all.sizes))
		} else if loops.Size(loops.Find(all.sizes)) > longestPattern {
			sum := int64(0)
			for _, size := range all.sizes {
				sum += int64(size)
			}
			all.sizes = slices.Repeat([]int32{int32(rounded(sum, int64(len(all.sizes))))}, len(all.sizes))
		}
	}
	for _, seq := range sequences {
		for i := range seq.steps {
			if st := &seq.steps[i]; r.kindOf(st) == kindCollective {
				st.size = r.instances[st.size].sizes[r.instances[st.size].index]
			}
		}
	}
}

func rounded(sum, count int64) int64 { return (sum + count/2) / max(count, 1) }
