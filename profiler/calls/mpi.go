package calls

import (
	"maps"
	"slices"
	"strings"

	"commlens/profiler/format"
)

const (
	local      = format.ClassLocal
	lifecycle  = format.ClassLifecycle
	p2p        = format.ClassPointToPoint
	completion = format.ClassCompletion
	collective = format.ClassCollective
	oneSided   = format.ClassOneSided
	synchrony  = format.ClassSync
	fileIO     = format.ClassIO
	management = format.ClassManagement
	heap       = format.ClassHeap
)

// mpiRows lists blocking forms. The nonblocking, persistent, split and
// large-count forms follow by rule. A role in the plural is an array.
var mpiRows = []row{
	{"Init Init_thread", lifecycle, "init", ""},
	{"Finalize", lifecycle, "finalize", ""},
	{"Session_init", lifecycle, "session_init", "_ _ session"},
	{"Session_finalize", lifecycle, "session_finalize", "session"},
	{"T_init_thread", local, "tool_init", ""},
	{"Abort", lifecycle, "abort", "_ code"},
	{"Pcontrol", local, "control", "level"},

	{"Send Bsend Rsend Ssend", p2p, "send", "_ count type peer tag comm"},
	{"Recv", p2p, "receive", "_ count type peer tag comm status"},
	{"Sendrecv", p2p, "send_receive", "_ scount stype dest stag _ count type peer tag comm status"},
	{"Sendrecv_replace", p2p, "send_receive", "_ count type dest stag peer tag comm status"},
	{"Psend_init", p2p, "partitioned_send", "_ partitions count type peer tag comm _ request"},
	{"Precv_init", p2p, "partitioned_receive", "_ partitions count type peer tag comm _ request"},
	{"Pready Pready_list Pready_range", p2p, "", ""},
	{"Probe", p2p, "probe", "peer tag comm status"},
	{"Iprobe", p2p, "probe", "peer tag comm flag status"},
	{"Mprobe", p2p, "probe", "peer tag comm message status"},
	{"Improbe", p2p, "probe", "peer tag comm flag message status"},
	{"Mrecv", p2p, "matched_receive", "_ count type message status"},
	{"Start", p2p, "start", "requests"},
	{"Startall", p2p, "start", "count requests"},

	{"Wait", completion, "complete_any", "requests status"},
	{"Test", completion, "complete_any", "requests flag status"},
	{"Waitany", completion, "complete_any", "count requests index status"},
	{"Testany", completion, "complete_any", "count requests index flag status"},
	{"Waitall", completion, "complete_all", "count requests statuses"},
	{"Testall", completion, "complete_all", "count requests flag statuses"},
	{"Waitsome Testsome", completion, "complete_some", "count requests done indices statuses"},
	{"Request_get_status", completion, "peek", "handle flag status"},
	{"Request_get_status_all Request_get_status_any Request_get_status_some", completion, "", ""},
	{"Parrived", p2p, "poll", "_ _ flag"},
	{"Cancel", p2p, "cancel", "requests"},
	{"Request_free", local, "free_request", "requests"},
	{"Buffer_detach Buffer_flush Comm_detach_buffer Comm_flush_buffer Session_detach_buffer Session_flush_buffer " +
		"Buffer_iflush Comm_iflush_buffer Session_iflush_buffer", synchrony, "", ""},

	{"Barrier", collective, "barrier", "comm"},
	{"Bcast", collective, "broadcast", "_ count type root comm"},
	{"Gather", collective, "gather", "sbuf scount stype _ rcount rtype root comm"},
	{"Gatherv", collective, "gather", "sbuf scount stype _ rcounts _ rtype root comm"},
	{"Scatter", collective, "scatter", "_ scount stype rbuf rcount rtype root comm"},
	{"Scatterv", collective, "scatter", "_ scounts _ stype rbuf rcount rtype root comm"},
	{"Allgather", collective, "allgather", "sbuf scount stype _ rcount rtype comm"},
	{"Allgatherv", collective, "allgather", "sbuf scount stype _ rcounts _ rtype comm"},
	{"Alltoall", collective, "alltoall", "sbuf scount stype _ rcount rtype comm"},
	{"Alltoallv", collective, "alltoall", "sbuf scounts _ stype _ rcounts _ rtype comm"},
	{"Alltoallw", collective, "alltoall", "sbuf scounts _ stypes _ rcounts _ rtypes comm"},
	{"Reduce", collective, "reduce", "_ _ count type _ root comm"},
	{"Allreduce Scan", collective, "allreduce", "_ _ count type _ comm"},
	{"Exscan", collective, "exscan", "_ _ count type _ comm"},
	{"Reduce_scatter", collective, "reduce_scatter", "_ _ rcounts rtype _ comm"},
	{"Reduce_scatter_block", collective, "reduce_scatter", "_ _ rcount rtype _ comm"},
	{"Neighbor_allgather", collective, "neighbour_allgather", "_ scount stype _ rcount rtype comm"},
	{"Neighbor_allgatherv", collective, "neighbour_allgather", "_ scount stype _ rcounts _ rtype comm"},
	{"Neighbor_alltoall", collective, "neighbour_alltoall", "_ scount stype _ rcount rtype comm"},
	{"Neighbor_alltoallv", collective, "neighbour_alltoall", "_ scounts _ stype _ rcounts _ rtype comm"},
	{"Neighbor_alltoallw", collective, "neighbour_alltoall", "_ scounts _ stypes _ rcounts _ rtypes comm"},

	{"Comm_dup Comm_idup", management, "duplicate", "comm made"},
	{"Comm_dup_with_info Comm_idup_with_info", management, "duplicate", "comm _ made"},
	{"Comm_create Cart_sub Intercomm_merge", management, "derive", "comm _ made"},
	{"Comm_split", management, "derive", "comm _ _ made"},
	{"Comm_split_type", management, "derive", "comm _ _ _ made"},
	{"Cart_create Graph_create", management, "derive", "comm _ _ _ _ made"},
	{"Dist_graph_create", management, "derive", "comm _ _ _ _ _ _ _ made"},
	{"Dist_graph_create_adjacent", management, "derive", "comm _ _ _ _ _ _ _ _ made"},
	{"Comm_create_group", management, "assemble", "_ _ tag made"},
	{"Comm_create_from_group", management, "assemble", "_ _ _ _ made"},
	{"Intercomm_create", management, "assemble", "comm _ _ _ _ made"},
	{"Intercomm_create_from_groups", management, "assemble", "_ _ _ _ _ _ _ made"},
	{"Comm_accept Comm_connect", management, "assemble", "_ _ _ comm made"},
	{"Comm_spawn", management, "assemble", "_ _ _ _ _ comm made"},
	{"Comm_spawn_multiple", management, "assemble", "_ _ _ _ _ _ comm made"},
	{"Comm_join", management, "assemble", "_ made"},
	{"Comm_free Comm_disconnect", management, "release", "object"},
	{"Win_free", management, "release_together", "object"},
	{"Type_free", local, "free_type", "type"},
	{"Comm_set_name", local, "name", "comm name"},
	{"Comm_set_info Win_set_info Comm_revoke Open_port Close_port Publish_name Unpublish_name Lookup_name", management, "", ""},

	{"Win_create", management, "window", "_ size _ _ comm made"},
	{"Win_allocate Win_allocate_shared", management, "window", "size _ _ comm _ made"},
	{"Win_create_dynamic", management, "window", "_ comm made"},
	{"Win_attach", local, "attach", "window base size"},
	{"Win_detach", local, "detach", "window base"},
	{"Alloc_mem", local, "alloc_mem", "size _ base"},
	{"Free_mem", local, "free_mem", "base"},
	{"Put", oneSided, "put", "_ count type peer _ _ _ window"},
	{"Accumulate", oneSided, "put", "_ count type peer _ _ _ _ window"},
	{"Get", oneSided, "get", "_ count type peer _ _ _ window"},
	{"Get_accumulate", oneSided, "get_accumulate", "_ scount stype _ count type peer _ _ _ op window"},
	{"Fetch_and_op", oneSided, "fetch_and_op", "_ _ type peer _ op window"},
	{"Compare_and_swap", oneSided, "compare_and_swap", "_ _ _ type peer _ window"},
	{"Win_post Win_start Win_complete Win_wait Win_sync Win_lock Win_lock_all Win_unlock Win_unlock_all " +
		"Win_flush Win_flush_all Win_flush_local Win_flush_local_all", synchrony, "", ""},
	{"Win_fence", synchrony, "fence", "_ object"},
	{"Win_test", synchrony, "poll", "_ flag"},

	{"File_open", fileIO, "open", "comm name _ _ made"},
	{"File_close", fileIO, "release_together", "object"},
	{"File_read File_read_all File_read_shared File_read_ordered", fileIO, "read", "file _ count type status"},
	{"File_read_at File_read_at_all", fileIO, "read", "file _ _ count type status"},
	{"File_write File_write_all File_write_shared File_write_ordered", fileIO, "write", "file _ count type status"},
	{"File_write_at File_write_at_all", fileIO, "write", "file _ _ count type status"},
	{"File_read_all_end File_read_at_all_end File_read_ordered_end " +
		"File_write_all_end File_write_at_all_end File_write_ordered_end", fileIO, "split_end", "file _ status"},
	{"File_delete File_get_position_shared File_get_size File_seek File_seek_shared " +
		"File_set_info", fileIO, "", ""},
	{"File_preallocate File_set_atomicity File_set_size File_set_view File_sync", fileIO, "fence", "object"},

	// Fault tolerance. A communicator that is still being shrunk has no members to ask for.
	{"Comm_agree", collective, "barrier", "comm"},
	{"Comm_iagree", collective, "barrier", "comm _ request"},
	{"Comm_shrink", management, "derive", "comm made"},
	{"Comm_ishrink", management, Unknown, ""},

	// MPICH's streams. An enqueued operation happens after its call has returned, so
	// a receive has no status yet. As of MPICH 5.0, Stream_recv never fills its status.
	// The ranks of a thread communicator are threads.
	{"Stream_comm_create", management, "derive", "comm _ made"},
	{"Stream_comm_create_multiplex", management, "derive", "comm _ _ made"},
	{"Stream_send Send_enqueue Isend_enqueue", p2p, "send", "_ count type peer tag comm"},
	{"Stream_isend", p2p, "send", "_ count type peer tag comm _ _ request"},
	{"Stream_recv", p2p, "unsized_receive", "_ _ _ peer tag comm"},
	{"Stream_irecv", p2p, "receive", "_ count type peer tag comm _ _ request"},
	{"Recv_enqueue Irecv_enqueue", p2p, Unknown, ""},
	{"Allreduce_enqueue", collective, "allreduce", "_ _ count type _ comm"},
	{"Wait_enqueue Waitall_enqueue Stream_progress", synchrony, "", ""},
	{"Request_is_complete", synchrony, "poll_result", ""},
	{"Threadcomm_init", management, Unknown, ""},
	{"Threadcomm_start Threadcomm_finish Threadcomm_free", management, "", ""},

	// Intel MPI's notified transfers.
	{"Put_notify", oneSided, "put", "_ count type peer _ _ _ _ window"},
	{"Get_notify", oneSided, "get", "_ count type peer _ _ _ _ window"},
	{"Win_get_notify Win_set_notify Win_get_notify_request", synchrony, "", ""},

	// These are local, though their parameters are like those of communication.
	{"Attr_get Attr_put Comm_get_attr Comm_set_attr Win_get_attr Win_set_attr Comm_attach_buffer Comm_get_parent " +
		"Cart_coords Graph_neighbors Graph_neighbors_count Win_shared_query Pack Pack_size Unpack " +
		"File_get_type_extent File_get_view Grequest_start Grequest_class_allocate", local, "", ""},
}

// mpiCalls holds every form, by its name without the prefix.
var mpiCalls = expandMPI()

func expandMPI() map[string]Call {
	listed, derived := map[string]Call{}, map[string]Call{}
	for _, r := range mpiRows {
		for name := range strings.FieldsSeq(r.names) {
			call := r.call(name)
			if slices.Contains(call.Roles, "request") {
				call.Mode = Posted
			}
			if call.Mode == Posted && strings.HasSuffix(name, "_init") {
				call.Mode = Persistent
			}
			listed[name] = call
			for _, form := range forms(call) {
				derived[form.Name] = form
			}
		}
	}
	maps.Copy(derived, listed)
	return derived
}

// forms returns the other forms that a blocking call may have. Those that no
// library defines do no harm.
func forms(call Call) []Call {
	form := func(name string, mode Mode, last ...string) Call {
		other := call
		other.Name, other.Mode = name, mode
		other.Roles = slices.DeleteFunc(slices.Clone(call.Roles), func(role string) bool { return role == "status" })
		other.Roles = append(other.Roles, last...)
		return other
	}
	lower := strings.ToLower(call.Name[:1]) + call.Name[1:]
	switch {
	case call.Shape == "" || call.Shape == Unknown || call.Mode != Blocking:
	case call.Class == p2p:
		return []Call{form("I"+lower, Posted, "request"), form(call.Name+"_init", Persistent, "request")}
	case call.Class == collective:
		return []Call{form("I"+lower, Posted, "request"), form(call.Name+"_init", Persistent, "_", "request")}
	case call.Class == oneSided:
		return []Call{form("R"+lower, Posted, "request")}
	case call.Shape == "read" || call.Shape == "write":
		return []Call{form(strings.Replace(call.Name, "_", "_i", 1), Posted, "request"), form(call.Name+"_begin", Posted)}
	}
	return nil
}

func lookupMPI(name string) Call {
	name = strings.TrimSuffix(name, "_c")
	_, base, _ := strings.Cut(name, "_")
	call, ok := mpiCalls[base]
	if !ok {
		call.Class = local
	}
	call.Name = name
	return call
}
