package calls

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// shmemRows lists families: names without their prefix, context, type and
// "_nbi". An N stands for a size in bits, where the family differs from its
// typed namesake. The role "remote" is the symmetric address on the peer.
var shmemRows = []row{
	{"init init_thread", lifecycle, "shmem_init", ""},
	{"start_pes", lifecycle, "start_pes", ""},
	{"finalize", lifecycle, "shmem_finalize", ""},
	{"global_exit", lifecycle, "abort", "code"},
	{"pcontrol", local, "control", "level"},

	{"malloc shmalloc malloc_with_hints malloc_with_hint", heap, "allocate", "size"},
	{"calloc", heap, "allocate", "count size"},
	{"align shmemalign", heap, "allocate", "alignment size"},
	{"realloc shrealloc", heap, "allocate", "old size"},
	{"free shfree", heap, "free", "old"},

	{"put", oneSided, "shmem_put", "remote _ count peer"},
	{"iput", oneSided, "shmem_put", "remote _ _ _ count peer"},
	{"ibput", oneSided, "shmem_put", "remote _ _ _ count blocks peer"},
	{"put_signal", oneSided, "shmem_put", "remote _ count _ _ _ peer"},
	{"p set add atomic_set atomic_add atomic_and atomic_or atomic_xor signal_set signal_add", oneSided, "shmem_put", "remote _ peer"},
	{"inc atomic_inc", oneSided, "shmem_put", "remote peer"},
	{"get", oneSided, "shmem_get", "_ remote count peer"},
	{"iget", oneSided, "shmem_get", "_ remote _ _ count peer"},
	{"ibget", oneSided, "shmem_get", "_ remote _ _ count blocks peer"},
	{"g fetch atomic_fetch", oneSided, "shmem_get", "remote peer"},
	{"finc atomic_fetch_inc", oneSided, "shmem_fetch", "remote peer"},
	{"swap fadd atomic_swap atomic_fetch_add atomic_fetch_and atomic_fetch_or atomic_fetch_xor", oneSided, "shmem_fetch", "remote _ peer"},
	{"cswap atomic_compare_swap", oneSided, "shmem_fetch", "remote _ _ peer"},

	{"fence quiet pe_quiet set_lock clear_lock test_lock signal_fetch signal_wait_until wait wait_until " +
		"wait_until_all wait_until_any wait_until_some wait_until_all_vector wait_until_any_vector wait_until_some_vector " +
		"test_any test_some test_any_vector test_some_vector", synchrony, "", ""},
	{"test test_all test_all_vector", synchrony, "poll_result", ""},

	{"barrier_all sync_all", collective, "shmem_barrier", ""},
	{"barrier sync sync_deprecated", collective, "shmem_barrier", "first log_stride members"},
	{"team_sync", collective, "shmem_barrier", "team"},
	{"broadcastN", collective, "shmem_broadcast", "remote _ count root first log_stride members"},
	{"broadcast", collective, "shmem_broadcast", "team remote _ count root"},
	{"collectN", collective, "shmem_collect", "remote _ count first log_stride members"},
	{"collect", collective, "shmem_collect", "team remote _ count"},
	{"fcollectN", collective, "shmem_fcollect", "remote _ count first log_stride members"},
	{"fcollect", collective, "shmem_fcollect", "team remote _ count"},
	{"alltoallN", collective, "shmem_alltoall", "remote _ count first log_stride members"},
	{"alltoall", collective, "shmem_alltoall", "team remote _ count"},
	{"alltoallsN", collective, "shmem_alltoall", "remote _ _ _ count first log_stride members"},
	{"alltoalls", collective, "shmem_alltoall", "team remote _ _ _ count"},
	{"and_to_all or_to_all xor_to_all max_to_all min_to_all sum_to_all prod_to_all", collective, "shmem_reduce", "remote _ count first log_stride members"},
	{"and_reduce or_reduce xor_reduce max_reduce min_reduce sum_reduce prod_reduce sum_inscan sum_exscan", collective, "shmem_reduce", "team remote _ count"},
	{"alltoall_global_nb", collective, Unknown, ""},

	{"team_split_strided", management, "team_split", "team _ _ _ _ _ made"},
	{"team_split_2d", management, "team_split", "team _ _ _ made _ _ second"},
	{"team_create_ctx", management, "team_context", "team _ made"},
	{"team_destroy ctx_destroy", management, "shmem_release", "object"},
	{"ctx_create", management, "", ""},

	// These are local, though their parameters are like those of communication.
	{"addr_accessible ptr team_ptr ctx_get_team team_get_config", local, "", ""},
}

var (
	shmemPrefix = regexp.MustCompile(`^shmemx?_`)
	shmemType   = regexp.MustCompile(`^(u?(char|short|int|long|longlong|int\d+)|schar|float|double|longdouble|size|ptrdiff|complex[fd])_`)
	shmemSize   = regexp.MustCompile(`^([a-z]+)(8|16|32|64|128|mem)(_signal)?$`)
)

func shmemRow(family string) (row, bool) {
	for _, r := range shmemRows {
		if slices.Contains(strings.Fields(r.names), family) {
			return r, true
		}
	}
	return row{class: local}, false
}

func lookupShmem(name string) Call {
	family := shmemPrefix.ReplaceAllString(name, "")
	if r, ok := shmemRow(family); ok {
		return r.call(name)
	}
	family, hasContext := strings.CutPrefix(family, "ctx_")
	family, nonblocking := strings.CutSuffix(shmemType.ReplaceAllString(family, ""), "_nbi")

	elementBytes := 0
	if parts := shmemSize.FindStringSubmatch(family); parts != nil {
		family, elementBytes = parts[1]+parts[3], 1
		if bits, err := strconv.Atoi(parts[2]); err == nil {
			elementBytes = bits / 8
			if _, ok := shmemRow(family + "N"); ok {
				family += "N"
			}
		}
	}
	r, _ := shmemRow(family)
	call := r.call(name)
	call.ElementBytes = elementBytes
	if nonblocking && strings.HasPrefix(family, "atomic_") {
		call.Roles = slices.Insert(call.Roles, 0, "_") // where the fetched value goes
	}
	if hasContext && call.Class == oneSided {
		call.Roles = slices.Insert(call.Roles, 0, "context")
	}
	return call
}
