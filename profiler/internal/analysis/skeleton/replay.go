package skeleton

import (
	"cmp"
	"strings"

	"commlens/profiler/format"
)

// replay adds the steps of one call. It returns how they differ from it, if they do.
func (r *rankReader) replay(t *thread, parts []format.Part) (how string) {
	s, before, replayed := t.site, len(r.steps), false
	for i := range parts {
		change := ""
		switch part := &parts[i]; part.Kind {
		case format.PartSend, format.PartReceive:
			change = r.message(t, part)
		case format.PartProbe:
			change = inReceive
		case format.PartComplete, format.PartAbandon:
			change = r.complete(t, part)
		case format.PartCollective:
			change = r.collective(s, part)
		case format.PartPut, format.PartGet, format.PartFetch:
			change = r.transfer(s, part)
		case format.PartRead, format.PartWrite:
			change = asWork
		default:
			continue
		}
		if replayed = true; how == "" || how == idle {
			how = cmp.Or(change, how)
		}
	}
	if how == idle && len(r.steps) > before {
		how = "" // only some of its requests have no peer
	}
	if s.shape == "start" && len(r.steps) > before {
		r.add(s, call{kind: kindStart})
	}
	// A wait that found nothing may yet get the requests of the tests before it.
	if isBlockingWait(s.Name) && len(r.steps) == before && before > 0 && r.kindOf(&r.steps[before-1]) == kindWait && how == "" {
		r.add(s, call{kind: kindWait, form: s.base}).first = int32(len(r.completed))
	}
	if !replayed {
		how = r.synchronise(s)
	}
	if how == "" && len(r.steps) > before {
		return s.other
	}
	return how
}

// sendChanges holds the sends that become another. The skeleton cannot promise that a
// ready send's receive is there, the trace lacks the mode of a persistent one, and a
// nonblocking send-receive has no request for its send.
var sendChanges = map[string]string{
	"Rsend": asStandard, "Irsend": asStandard, "Isendrecv": asTwo, "Isendrecv_replace": asTwo,
	"Rsend_init": asStandard, "Ssend_init": asStandard, "Bsend_init": asStandard, "Psend_init": asStandard,
}

// sendForms holds the modes other than the standard one.
var sendForms = map[string]string{
	"Ssend": "Ssend", "Issend": "Ssend", "Bsend": "Bsend", "Ibsend": "Bsend", "Isendrecv": "Bsend", "Isendrecv_replace": "Bsend",
}

func (r *rankReader) message(t *thread, part *format.Part) string {
	s, c := t.site, r.communicator(part.Comm, t.site.Site)
	if c == nil || part.Peer == format.OutsideRank {
		return asWork
	}
	exchange, sends := strings.HasPrefix(s.base, "Sendrecv"), part.Kind == format.PartSend
	if part.Peer == nobody && !exchange {
		return r.idle(part)
	}
	how := call{kind: kindReceive, form: "Recv", posted: part.Request != 0, persistent: s.shape == "start" && part.Request != 0}
	var st *step
	switch {
	case exchange && t.step != absent:
		st = &r.steps[t.step]
	case exchange:
		st = r.add(s, call{kind: kindExchange, form: "Sendrecv"})
		t.step = len(r.steps) - 1
	case sends:
		how.kind, how.form = kindSend, cmp.Or(sendForms[s.base], "Send")
		fallthrough
	default:
		st = r.add(s, how)
		r.post(part)
	}
	// On a communicator of one rank, MPICH 4.0 mishandles freed sends.
	if st.context = 0; len(r.contexts[c.context].members) > 1 {
		st.context = r.use(c.context)
	}
	switch {
	case part.Peer == nobody || sends && part.Peer < 0:
	case sends:
		st.to, st.bytes = int32(part.Peer), r.size(s, part.Bytes)
		st.tag = r.queues.of(channel{c.number, int32(r.rank), st.to, int32(part.Tag)})
	case part.Peer == format.AnyRank || part.Tag == format.AnyTag:
		// Its completion will tell. Until then, size holds the communicator.
		st.wildcard, st.fromTag, st.size = part.Peer == format.AnyRank, absent, c.number
		if st.wildcard {
			return cmp.Or(sendChanges[s.base], asNamed)
		}
	default:
		// A blocking receive's pattern is not in the trace.
		st.wildcard = part.Request == 0 && !exchange
		r.arrive(st, c.number, part)
	}
	return sendChanges[s.base]
}

// idle notes a part whose peer is MPI_PROC_NULL.
func (r *rankReader) idle(part *format.Part) string {
	if part.Request != 0 {
		r.idlers[part.Request] = true
	}
	return idle
}

func (r *rankReader) arrive(st *step, comm int32, part *format.Part) {
	st.from, st.size = int32(part.Peer), 0
	st.fromTag = r.queues.of(channel{comm, st.from, int32(r.rank), int32(part.Tag)})
}

// waitForms holds the calls that do not take requests as they come.
var waitForms = map[string]string{"Wait": "Wait", "Waitall": "Waitall", "Testall": "Waitall"}

// complete adds a request to a wait. Calls that take requests as they come get a
// step for each.
func (r *rankReader) complete(t *thread, part *format.Part) string {
	at, known := r.posted[part.Request]
	if r.idlers[part.Request] {
		delete(r.idlers, part.Request)
		return ""
	} else if !known {
		return asWork
	}
	delete(r.posted, part.Request)
	switch begun := &r.steps[at]; {
	case part.Cancelled && r.kindOf(begun) <= kindReceive:
		begun.to, begun.from = nobody, nobody
	case r.kindOf(begun) == kindReceive && begun.fromTag == absent && part.Kind == format.PartComplete && part.Peer >= 0:
		r.arrive(begun, begun.size, part)
	}
	how := call{kind: kindWait, form: cmp.Or(waitForms[t.site.base], "Waitany")}
	if part.Kind == format.PartAbandon {
		how = call{kind: kindRelease, form: "Request_free"}
	}
	if t.step != len(r.steps)-1 || how.form != "Waitall" {
		r.add(t.site, how).first = int32(len(r.completed))
		t.step = len(r.steps) - 1
	}
	r.steps[t.step].count++
	r.completed = append(r.completed, r.steps[at].request)
	return ""
}

func (r *rankReader) transfer(s *site, part *format.Part) string {
	if part.Peer == nobody {
		return r.idle(part)
	} else if part.Peer < 0 {
		return asWork
	}
	form := transferForm(s, part)
	st := r.add(s, call{kind: kindTransfer, form: form, posted: part.Request != 0})
	r.post(part)
	st.to, st.bytes = int32(part.Peer), r.size(s, part.Bytes)
	if strings.HasPrefix(form, "atomic") || form == "Fetch_and_op" {
		st.size = st.bytes
	}
	if !r.shmem && part.Request == 0 {
		r.unsynced = append(r.unsynced, len(r.steps)-1)
	}
	return ""
}

func transferForm(s *site, part *format.Part) string {
	name := strings.ToLower(s.Name)
	if !strings.HasPrefix(name, "mpi") {
		form := "putmem"
		switch atomic := part.Bytes == 4 || part.Bytes == 8; {
		case part.Kind == format.PartFetch && atomic:
			return "atomic_fetch_add"
		case part.Kind == format.PartGet:
			form = "getmem"
		case atomic && !strings.Contains(name, "put") && !strings.HasSuffix(name, "_p"):
			return "atomic_add"
		}
		if strings.HasSuffix(name, "_nbi") {
			form += "_nbi"
		}
		return form
	}
	switch {
	case part.Kind == format.PartFetch && s.shape != "get_accumulate" && (part.Bytes == 4 || part.Bytes == 8):
		return "Fetch_and_op"
	case part.Kind == format.PartFetch:
		return "Get_accumulate"
	case part.Kind == format.PartGet:
		return "Get"
	case strings.HasSuffix(name, "accumulate"):
		return "Accumulate"
	}
	return "Put"
}

// fence gives the transfers that a fence ends to its window. The trace names no
// transfer's window; all others use one that is locked throughout.
func (r *rankReader) fence(context int32) {
	for _, at := range r.unsynced {
		if st := &r.steps[at]; r.contexts[context].has(int(st.to)) {
			st.context = context
		}
	}
	r.unsynced = r.unsynced[:0]
}

var flushForms = map[string]string{
	"Win_unlock": "Win_flush_all", "Win_unlock_all": "Win_flush_all", "Win_complete": "Win_flush_all",
	"Win_flush": "Win_flush_all", "Win_flush_all": "Win_flush_all",
	"Win_flush_local": "Win_flush_local_all", "Win_flush_local_all": "Win_flush_local_all", "Win_sync": "Win_sync",
	"quiet": "quiet", "ctx_quiet": "quiet", "pe_quiet": "quiet", "fence": "fence", "ctx_fence": "fence",
}

// synchronise replays a call of which the trace has only the name.
func (r *rankReader) synchronise(s *site) string {
	switch form := flushForms[s.base]; {
	case form != "":
		r.add(s, call{kind: kindFlush, form: form})
		r.unsynced = r.unsynced[:0]
		if s.base == "Win_complete" || strings.HasPrefix(s.base, "Win_unlock") {
			return asFlush
		}
		return ""
	case strings.HasPrefix(s.base, "Win_lock"):
		return asFlush
	case r.shmem && (strings.Contains(s.base, "wait") || s.shape == "shmem_test"):
		r.add(s, call{kind: kindReceive, form: formAwait})
		return ""
	case s.Class == format.ClassCompletion:
		return idle
	case s.base == "Comm_free":
		return "" // it is replayed with the making
	case s.base == "Send_init" || s.base == "Recv_init" || s.base == "Precv_init":
		return "" // it is replayed with the first start
	}
	return cmp.Or(sendChanges[s.base], asWork)
}
