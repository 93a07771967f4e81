/* What OpenSHMEM 1.5 added, on 4 PEs. The argument picks signals or teams. */
#include "pes.h"

#ifdef SHMEM_SIGNAL_SET
static void signals(int *source, int *target) {
  uint64_t *signal = shmem_calloc(1, sizeof *signal);
  shmem_barrier_all();
  CASE("signals") {
    PUTS(12, shmem_int_put_signal(target, source, 3, signal, 1, SHMEM_SIGNAL_ADD, next));
    PUTS(7, shmem_putmem_signal_nbi(target, source, 7, signal, 1, SHMEM_SIGNAL_ADD, next));
    PUTS(16, shmem_ctx_put64_signal(SHMEM_CTX_DEFAULT, target, source, 2, signal, 1,
                                    SHMEM_SIGNAL_ADD, next));
    CALL(shmem_barrier_all());
  }
}

static void teams(int *source, int *target) {
  shmem_team_t odd;
  REQUIRE(shmem_team_split_strided(SHMEM_TEAM_WORLD, 1, 2, 2, NULL, 0, &odd) == 0);
  if (me % 2 == 0)
    return;
  CASE("a team") {
    MOVES(me == 3 ? 12 : 0, me == 3 ? 0 : 12, shmem_int_broadcast(odd, target, source, 3, 1));
    CALL(shmem_team_sync(odd));
    MOVES(8, 16, shmem_int_fcollect(odd, target, source, 2));
    MOVES(4 * me, 0, shmem_int_collect(odd, target + 16, source, me));
    expect("shmem_int_collect", "unknown_sizes", 1);
    MOVES(24, 24, shmem_int_alltoall(odd, target + 32, source, 3));
    MOVES(20, 20, shmem_int_sum_reduce(odd, target + 48, source, 5));
  }
  shmem_ctx_t context;
  REQUIRE(shmem_team_create_ctx(odd, 0, &context) == 0);
  CASE("a team's context numbers PEs as the team does") {
    MOVES(4, 0, shmem_ctx_int_p(context, target + 60, 1, me == 1));
    expect_message("put", 4 - me, 4);
  }
  shmem_ctx_destroy(context);
  shmem_team_destroy(odd);
}
#endif

int main(int argc, char **argv) {
  REQUIRE(argc == 2 && *argv[1]);
  join_pes();
#ifdef SHMEM_SIGNAL_SET
  int *source = shmem_calloc(64, sizeof(int)), *target = shmem_calloc(64, sizeof(int));
  CASE("all") { CALL(shmem_barrier_all()); }
  (strcmp(argv[1], "teams") == 0 ? teams : signals)(source, target);
  puts("supported");
#endif
  shmem_finalize();
  return 0;
}
