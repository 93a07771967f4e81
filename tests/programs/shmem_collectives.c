/* OpenSHMEM's collectives on active sets, on 4 PEs. */
#include "pes.h"

static void *source, *target, *work;
static long *syncs;

/* Returns a synchronisation array that no collective has used. */
static long *fresh(void) { return syncs += SHMEM_SYNC_SIZE; }

/* The set is the PEs from start, 2^log apart. The root is its second member. */
static void on_set(int start, int log, int n) {
  int root = me == start + (1 << log);
  CASE("a set of %d", n) {
    CALL(shmem_barrier(start, log, n, fresh()));
    MOVES(root ? 24 : 0, root ? 0 : 24,
          shmem_broadcast64(target, source, 3, 1, start, log, n, fresh()));
    MOVES(root ? 20 : 0, root ? 0 : 20,
          shmem_broadcast32(target, source, 5, 1, start, log, n, fresh()));
    MOVES(16, 16 * n, shmem_fcollect64(target, source, 2, start, log, n, fresh()));
    MOVES(4 * (me + 1), 0, shmem_collect32(target, source, me + 1, start, log, n, fresh()));
    expect("shmem_collect32", "unknown_sizes", 1);
    MOVES(12 * n, 12 * n, shmem_alltoall32(target, source, 3, start, log, n, fresh()));
    MOVES(16 * n, 16 * n, shmem_alltoalls64(target, source, 2, 3, 2, start, log, n, fresh()));
    MOVES(12, 12, shmem_int_sum_to_all(target, source, 3, start, log, n, work, fresh()));
    MOVES(16, 16, shmem_double_max_to_all(target, source, 2, start, log, n, work, fresh()));
    MOVES(10, 10, shmem_short_xor_to_all(target, source, 5, start, log, n, work, fresh()));
    MOVES(32, 32, shmem_complexd_prod_to_all(target, source, 2, start, log, n, work, fresh()));
  }
}

int main(void) {
  enum { SYNCS = 32 * SHMEM_SYNC_SIZE };
  join_pes();
  source = shmem_calloc(1, 1024);
  target = shmem_calloc(1, 1024);
  work = shmem_calloc(1, 1024);
  syncs = shmem_malloc(SYNCS * sizeof *syncs);
  for (int i = 0; i < SYNCS; i++)
    syncs[i] = SHMEM_SYNC_VALUE;
  CASE("all") {
    CALL(shmem_barrier_all());
    CALL(shmem_sync_all());
  }
  on_set(0, 0, 4);
  if (me % 2)
    on_set(1, 1, 2);
  shmem_finalize();
  return 0;
}
