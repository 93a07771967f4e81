package main

import "commlens/profiler/calls"

// shape is the C that records one kind of call. It sees the thread as t, the
// real function's result as result, and the parameters by their roles.
// {role|text} stands for the role if the function has it, and otherwise for the
// text; the other names in braces are explained in (*wrapper).expand.
type shape struct {
	before  string // ahead of the real call
	after   string // if it succeeded
	always  string // instead of after, whatever it returned
	posted  string // instead of after, in a form that has a request
	failed  string // if a blocking form returned an error
	request string // what names that request, if it has no parameter for one
	guard   string // the condition on which a call through its twin is recorded
}

const (
	aimSend        = "cl_message(t, CL_OP_SEND, comm, peer, tag);"
	aimReceive     = "cl_message(t, CL_OP_RECEIVE, comm, peer, tag);"
	sizeMessage    = "cl_message_size(t, count, type);"
	anySize        = "t->event->bytes = UINT64_MAX;"
	readStatus     = "cl_read_status(t->event, status);"
	await          = "cl_awaited awaited = cl_await(t, {count|1}, requests);\n"
	awaitMany      = await + "CL_NEED_STATUSES(statuses, awaited);"
	aimRooted      = "cl_collective(t, comm, root);"
	aimUnrooted    = "cl_collective(t, comm, -1);"
	aimFetch       = "cl_aim(t, CL_OP_FETCH, CL_HANDLE(window), cl_peer(peer), 0);"
	sizeFile       = "t->event->bytes = cl_bytes(count, type);"
	aimPEs         = "cl_together(t, {set object}, {root|CL_NO_RANK});"
	shmemBytes     = "uint64_t bytes = (uint64_t){count|1} * {blocks|1} * {element};\n"
	shmemRemote    = ", CL_HANDLE({context|0}), remote, peer, bytes);"
	shmemPut       = "if (CL_TRACING)\n  t->event->detail = cl_symmetric(remote);"
	shmemWrote     = "if (CL_TRACING)\n  cl_wrote(t, CL_SYNC_WRITE, CL_HANDLE({context|0}), remote, peer, (int64_t)bytes);"
	shmemChanged   = "if (CL_TRACING)\n  CL_WROTE_VALUE({change}, CL_HANDLE({context|0}), remote, peer, {value|1});"
	shmemSignalled = "{if signal}if (CL_TRACING)\n{if signal}  cl_wrote(t, how == SHMEM_SIGNAL_ADD ? CL_SYNC_ADD : CL_SYNC_SET, " +
		"CL_HANDLE({context|0}), signal, peer, (int64_t)value);"
	foundNothing = "t->event->op = CL_OP_EMPTY;"
	comparedOne  = "if (CL_TRACING)\n  CL_COMPARED(flags, {comparison|SHMEM_CMP_NE}, value);"
	comparedAll  = "for (size_t i = 0; CL_TRACING && i < count; i++)\n  if (!excluded || !excluded[i])\n" +
		"    CL_COMPARED(flags + i, comparison, {awaited});"
	comparedAny  = "size_t i = result;\nif (CL_TRACING && i < count)\n  CL_COMPARED(flags + i, comparison, {awaited});"
	comparedSome = "for (size_t n = 0; CL_TRACING && n < result; n++) {\n  size_t i = indices[n];\n" +
		"  CL_COMPARED(flags + i, comparison, {awaited});\n}"
	tookLock     = "if (CL_TRACING)\n  cl_add_sync(t, CL_SYNC_LOCK, 0, CL_NO_RANK, cl_symmetric(lock), 0);"
	ifFound      = "if (!result)\n  " + foundNothing + "\nelse "
	holdObject   = "uint64_t held = object ? CL_HANDLE(*object) : 0;"
	holdRequest  = "MPI_Request held = requests ? *requests : MPI_REQUEST_NULL;"
	watchMemory  = "cl_watch_allocations();"
	noteThreads  = "\ncl_note_early_threads();"
	finalized    = "cl_add(t, CL_OP_FINALIZE);"
	alsoSend     = "cl_also_send(t, comm, dest, stag, {scount|count}, {stype|type});"
	postExchange = "cl_message(t, CL_OP_SEND, comm, dest, stag);\ncl_message_size(t, {scount|count}, {stype|type});\n" +
		"cl_add(t, CL_OP_RECEIVE);\n" + aimReceive + "\n" + sizeMessage + "\ncl_doubt_status(t);"
	noteUnknown = `static bool noted;
if (!__atomic_exchange_n(&noted, true, __ATOMIC_RELAXED))
  cl_note("!{name} is counted, but commlens cannot tell what it communicates");`
)

var shapes = map[string]shape{
	"init":             {before: watchMemory + noteThreads, after: "cl_initialised(t);"},
	"tool_init":        {before: watchMemory},
	"finalize":         {before: "cl_close_pvars();\ncl_finalizing(t);", after: "cl_has_world = false;\n" + finalized},
	"session_init":     {before: watchMemory + noteThreads, after: "cl_session_began(t, *session);"},
	"session_finalize": {before: "cl_forget_session(session);\ncl_finalizing(t);", after: finalized},
	"abort":            {before: "cl_aborting(t, code);"},
	"control":          {always: "cl_add(t, CL_OP_CONTROL)->peer = level;"},
	calls.Unknown:      {before: "cl_aim_nowhere(t->event);\n" + noteUnknown},

	"send":            {before: aimSend, after: sizeMessage},
	"receive":         {before: aimReceive, after: readStatus, posted: anySize, failed: "cl_fail_receive(t, result, status);"},
	"unsized_receive": {before: aimReceive, after: "t->event->bytes = 0;\ncl_doubt_status(t);"},
	"send_receive": {before: aimReceive, after: readStatus + "\n" + alsoSend, posted: postExchange,
		failed: "if (cl_fail_receive(t, result, status)) {\n  " + alsoSend + "\n  t->event->flags |= CL_FAILED;\n}"},
	"partitioned_send": {before: aimSend, after: "cl_message_size(t, partitions * count, type);"},
	"partitioned_receive": {before: aimReceive,
		after: "cl_message_size(t, partitions * count, type);\nt->event->flags |= CL_DECLARED;"},
	"probe": {before: "cl_message(t, CL_OP_PROBE, comm, peer, tag);",
		after: "cl_probed(t, {flag|NULL}, {message|NULL}, status);"},
	"matched_receive": {before: "cl_matched(t, message);", after: readStatus, posted: anySize},
	"poll":            {after: "if (!*flag)\n  t->event->op = CL_OP_EMPTY;"},

	"start":        {before: await, always: "cl_started(t, result, awaited, requests);"},
	"cancel":       {before: holdRequest, after: "cl_on_request(t, CL_OP_CANCEL, held);"},
	"free_request": {before: holdRequest, after: "cl_on_request(t, CL_OP_FREE_REQUEST, held);"},
	"complete_any": {before: await, always: "cl_completed_any(t, result, awaited, requests, {index|NULL}, {flag|NULL}, status);"},
	"complete_all": {
		before: awaitMany + "\n{unless flag}t->place.lent = statuses_lent ? statuses : NULL;",
		always: "{if flag}cl_completed_all(t, result, awaited, requests, flag, statuses);\n" +
			"{unless flag}result = cl_waited_for_all(t, result, statuses_lent, awaited, requests, statuses);",
	},
	"complete_some": {before: awaitMany,
		always: "cl_completed_some(t, result, awaited, requests, done, indices, statuses);"},
	"peek": {
		before: "cl_await(t, 1, &handle);",
		after:  "if (*flag)\n  cl_completed(t, CL_OP_PEEK, CL_HANDLE(handle), status);\nelse\n  t->event->op = CL_OP_EMPTY;",
	},

	"barrier":   {before: aimUnrooted},
	"broadcast": {before: aimRooted, after: "cl_broadcast(t, count, type, root, comm);"},
	"gather":    {before: aimRooted, after: "cl_rooted(t, true, sbuf, {given}, {obtained}, root, comm);"},
	"scatter":   {before: aimRooted, after: "cl_rooted(t, false, rbuf, {obtained}, {given}, root, comm);"},
	"allgather": {before: aimUnrooted, after: "cl_allgather(t, sbuf, {given}, {obtained}, comm);"},
	"alltoall":  {before: aimUnrooted, after: "cl_alltoall(t, sbuf, {given}, {obtained}, comm);"},
	"reduce":    {before: aimRooted, after: "cl_reduce(t, count, type, root, comm);"},
	"allreduce": {before: aimUnrooted,
		after: "uint64_t bytes = cl_bytes(count, type);\ncl_moved(t, bytes, bytes);"},
	"exscan": {before: aimUnrooted,
		after: "uint64_t bytes = cl_bytes(count, type);\ncl_moved(t, bytes, cl_rank_in(comm) ? bytes : 0);"},
	"reduce_scatter":      {before: aimUnrooted, after: "cl_reduce_scatter(t, {obtained}, comm);"},
	"neighbour_allgather": {before: aimUnrooted, after: "cl_neighbours(t, true, {given}, {obtained}, comm);"},
	"neighbour_alltoall":  {before: aimUnrooted, after: "cl_neighbours(t, false, {given}, {obtained}, comm);"},

	"duplicate": {before: aimUnrooted, after: "cl_relate(t, CL_OP_DUPLICATE, CL_HANDLE(comm), CL_HANDLE(*made));"},
	"derive":    {before: aimUnrooted, after: "cl_describe(t, CL_HANDLE(comm), *made, 0);"},
	"assemble":  {before: "{if comm}" + aimUnrooted, after: "cl_describe(t, 0, *made, {tag|0});"},
	"free_type": {before: "cl_freeing_type(type);"},
	"release":   {before: holdObject, after: "cl_relate(t, CL_OP_RELEASE, held, 0);"},
	"name":      {after: "cl_add_text(t, CL_OP_NAME, CL_HANDLE(comm), name);"},

	"window": {before: aimUnrooted,
		after: "cl_derive(t, comm, CL_HANDLE(*made), \"(window)\");\ncl_exposed(t, *made, NULL, {size|0});"},
	"attach":           {after: "cl_exposed(t, window, base, size);"},
	"detach":           {after: "cl_relate(t, CL_OP_WITHDRAW, CL_HANDLE(window), (uintptr_t)base);"},
	"alloc_mem":        {always: "cl_alloc_mem(t, result, base, size);"},
	"free_mem":         {before: "cl_aim(t, CL_OP_FREE, (uintptr_t)base, CL_POOL_MPI, 0);"},
	"put":              {before: "cl_aim(t, CL_OP_PUT, CL_HANDLE(window), cl_peer(peer), 0);", after: sizeMessage},
	"get":              {before: "cl_aim(t, CL_OP_GET, CL_HANDLE(window), cl_peer(peer), 0);", after: sizeMessage},
	"get_accumulate":   {before: aimFetch, after: "cl_fetched(t, op, scount, stype, count, type);"},
	"fetch_and_op":     {before: aimFetch, after: "cl_fetched(t, op, 1, type, 1, type);"},
	"compare_and_swap": {before: aimFetch, after: "cl_fetched(t, MPI_REPLACE, 1, type, 1, type);"},

	"lock":           {after: "cl_epoch(t, mode == MPI_LOCK_SHARED ? CL_SYNC_LOCK_SHARED : CL_SYNC_LOCK, window, cl_peer(peer));"},
	"lock_all":       {after: "cl_epoch(t, CL_SYNC_LOCK_SHARED, window, CL_ANY_RANK);"},
	"unlock":         {after: "cl_epoch(t, CL_SYNC_UNLOCK, window, cl_peer(peer));"},
	"unlock_all":     {after: "cl_epoch(t, CL_SYNC_UNLOCK, window, CL_ANY_RANK);"},
	"begin_exposure": {after: "cl_epoch_with(t, CL_SYNC_POST, window, group);"},
	"begin_access":   {after: "cl_epoch_with(t, CL_SYNC_START, window, group);"},
	"end_access":     {after: "cl_epoch(t, CL_SYNC_COMPLETE, window, CL_NO_RANK);"},
	"end_exposure": {after: "{if flag}if (!*flag)\n{if flag}  " + foundNothing + "\n{if flag}else\n" +
		"cl_epoch(t, CL_SYNC_WAIT, window, CL_NO_RANK);"},

	"open": {before: aimUnrooted, after: "cl_derive(t, comm, CL_HANDLE(*made), \"(file)\");\ncl_add_text(t, CL_OP_OPEN, CL_HANDLE(*made), name);"},
	"read": {
		before: "cl_aim(t, CL_OP_READ, CL_HANDLE(file), CL_NO_RANK, 0);",
		after:  sizeFile + "\ncl_read_as_far_as(t, status);", posted: sizeFile, request: "file",
	},
	"write": {before: "cl_aim(t, CL_OP_WRITE, CL_HANDLE(file), CL_NO_RANK, 0);", after: sizeFile,
		request: "file"},
	"fence": {before: "cl_together(t, CL_HANDLE(object), CL_NO_RANK);"},
	"release_together": {before: holdObject + "\ncl_together(t, held, CL_NO_RANK);",
		after: "cl_relate(t, CL_OP_RELEASE, held, 0);"},
	"split_end": {after: "cl_read_status(cl_add(t, CL_OP_COMPLETE), status);\nt->event->request = CL_HANDLE(file);"},

	"shmem_init": {before: watchMemory + noteThreads, after: "cl_shmem_began(t);"},
	"start_pes":  {before: watchMemory, after: "cl_shmem_began(t);\ncl_exit_finalizes = true;"},
	"shmem_finalize": {
		before: "bool open = cl_shmem_open;\ncl_shmem_open = false;\nif (open)\n  cl_finalizing(t);",
		after:  "if (open)\n  " + finalized, guard: "cl_shmem_open",
	},
	"allocate": {before: "cl_allocating(t, {old|NULL}, {count|1}, size, {alignment|0});",
		after: "t->event->object = (uintptr_t)result;\ncl_heap_barrier(t, result);"},
	"free": {before: "cl_aim(t, CL_OP_FREE, (uintptr_t)old, CL_POOL_SYMMETRIC, 0);",
		after: "cl_heap_barrier(t, old);"},
	"shmem_put":   {before: shmemBytes + "cl_remote(t, CL_OP_PUT" + shmemRemote, after: shmemPut + "\n" + shmemSignalled},
	"shmem_set":   {before: shmemBytes + "cl_remote(t, CL_OP_PUT" + shmemRemote, after: shmemChanged},
	"shmem_get":   {before: shmemBytes + "cl_remote(t, CL_OP_GET" + shmemRemote},
	"shmem_fetch": {before: shmemBytes + "cl_remote(t, CL_OP_FETCH" + shmemRemote, after: shmemWrote},
	"shmem_swap":  {before: shmemBytes + "cl_remote(t, CL_OP_FETCH" + shmemRemote, after: shmemChanged},

	"wait_flag":       {always: comparedOne},
	"wait_all_flags":  {always: comparedAll},
	"wait_any_flag":   {always: comparedAny},
	"wait_some_flags": {always: comparedSome},
	"test_flag":       {always: ifFound + comparedOne},
	"test_all_flags":  {always: ifFound + comparedAll},
	"test_any_flag":   {always: "if (result == SIZE_MAX)\n  " + foundNothing + "\n" + comparedAny},
	"test_some_flags": {always: ifFound + comparedSome},
	"set_lock":        {always: tookLock},
	"test_lock":       {always: "if (result)\n  " + foundNothing + "\nelse " + tookLock},
	"clear_lock":      {always: "if (CL_TRACING)\n  cl_add_sync(t, CL_SYNC_UNLOCK, 0, CL_NO_RANK, cl_symmetric(lock), 0);"},

	"shmem_barrier":   {before: aimPEs},
	"shmem_broadcast": {before: aimPEs, after: shmemBytes + "bool gives = {set}.own == root;\ncl_moved(t, gives ? bytes : 0, gives ? 0 : bytes);"},
	"shmem_collect":   {before: aimPEs, after: shmemBytes + "cl_moved(t, bytes, 0);\nt->event->flags |= CL_UNSIZED;"},
	"shmem_fcollect":  {before: aimPEs, after: shmemBytes + "cl_moved(t, bytes, bytes * {set}.size);"},
	"shmem_alltoall":  {before: aimPEs, after: shmemBytes + "bytes *= {set}.size;\ncl_moved(t, bytes, bytes);"},
	"shmem_reduce":    {before: aimPEs, after: shmemBytes + "cl_moved(t, bytes, bytes);"},

	"team_split": {
		before: aimPEs,
		after:  "cl_describe_team(t, CL_HANDLE(team), *made);\n{if second}cl_describe_team(t, CL_HANDLE(team), *second);",
	},
	"team_context":  {after: "cl_relate(t, CL_OP_ALIAS, CL_HANDLE(team), CL_HANDLE(*made));"},
	"shmem_release": {after: "cl_relate(t, CL_OP_RELEASE, CL_HANDLE(object), 0);"},
}
