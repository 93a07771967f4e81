/* One-sided communication on 4 ranks, through windows over the reversed world. */
#include "world.h"

static MPI_Win window;
static int target; /* the right neighbour's rank in the window */

static void expect_transfer(int put, int got) {
  if (put)
    expect_message("put", right, put);
  if (got)
    expect_message("got", right, got);
}

#define TRANSFERS(put, got, ...) (expect_transfer(put, got), MOVES(put, got, __VA_ARGS__))

static void active_target(MPI_Comm comm) {
  MPI_Datatype sparse = sparse_type();
  CASE("fence") {
    CALL(MPI_Win_fence(0, window));
    TRANSFERS(24, 0, COUNTED(MPI_Put)(out, 2, sparse, target, 0, 6, MPI_INT, window));
    TRANSFERS(0, 12, COUNTED(MPI_Get)(in, 3, MPI_INT, target, 10, 1, sparse, window));
    TRANSFERS(20, 0,
              COUNTED(MPI_Accumulate)(out, 5, MPI_INT, target, 30, 5, MPI_INT, MPI_SUM, window));
    CALL(COUNTED(MPI_Put)(out, 2, MPI_INT, MPI_PROC_NULL, 0, 2, MPI_INT, window));
    CALL(COUNTED(MPI_Get)(in + 9, 2, MPI_INT, MPI_PROC_NULL, 0, 2, MPI_INT, window));
    CALL(MPI_Win_fence(MPI_MODE_NOSUCCEED, window));
  }
  MPI_Type_free(&sparse);

  MPI_Group all, origins, targets;
  MPI_Comm_group(comm, &all);
  MPI_Group_incl(all, 1, (int[]){3 - left}, &origins);
  MPI_Group_incl(all, 1, &target, &targets);
  CASE("post and start") {
    CALL(MPI_Win_post(origins, 0, window));
    CALL(MPI_Win_start(targets, 0, window));
    TRANSFERS(4, 0, COUNTED(MPI_Put)(out, 1, MPI_INT, target, 0, 1, MPI_INT, window));
    CALL(MPI_Win_complete(window));
    CALL(MPI_Win_wait(window));
  }
}

static void atomics(void) {
  CASE("fetching atomics") {
    CALL(MPI_Win_lock(MPI_LOCK_SHARED, target, 0, window));
    TRANSFERS(4, 4, MPI_Fetch_and_op(out, in, MPI_INT, target, 0, MPI_SUM, window));
    TRANSFERS(4, 4, MPI_Compare_and_swap(out, out + 1, in + 1, MPI_INT, target, 1, window));
    TRANSFERS(12, 12,
              COUNTED(MPI_Get_accumulate)(out, 3, MPI_INT, in + 2, 3, MPI_INT, target, 2, 3,
                                          MPI_INT, MPI_SUM, window));
    CALL(MPI_Win_flush(target, window));
    CALL(MPI_Win_unlock(target, window));
  }
  CASE("MPI_NO_OP") {
    CALL(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window));
    TRANSFERS(0, 4, MPI_Fetch_and_op(NULL, in, MPI_INT, target, 0, MPI_NO_OP, window));
    TRANSFERS(0, 12,
              COUNTED(MPI_Get_accumulate)(out, 3, MPI_INT, in + 2, 3, MPI_INT, target, 2, 3,
                                          MPI_INT, MPI_NO_OP, window));
    TRANSFERS(0, 12,
              COUNTED(MPI_Get_accumulate)(NULL, 0, MPI_DATATYPE_NULL, in + 5, 3, MPI_INT, target, 2,
                                          3, MPI_INT, MPI_NO_OP, window));
    CALL(MPI_Win_unlock(target, window));
  }
}

static void with_requests(void) {
  MPI_Request requests[4];
  CASE("with requests") {
    CALL(MPI_Win_lock_all(0, window));
    TRANSFERS(8, 0,
              COUNTED(MPI_Rput)(out, 2, MPI_INT, target, 0, 2, MPI_INT, window, &requests[0]));
    TRANSFERS(0, 28,
              COUNTED(MPI_Rget)(in, 7, MPI_INT, target, 10, 7, MPI_INT, window, &requests[1]));
    TRANSFERS(12, 0,
              COUNTED(MPI_Raccumulate)(out, 3, MPI_INT, target, 20, 3, MPI_INT, MPI_SUM, window,
                                       &requests[2]));
    TRANSFERS(16, 16,
              COUNTED(MPI_Rget_accumulate)(out, 4, MPI_INT, in + 10, 4, MPI_INT, target, 30, 4,
                                           MPI_INT, MPI_SUM, window, &requests[3]));
    CALL(MPI_Waitall(4, requests, MPI_STATUSES_IGNORE));
    CALL(MPI_Win_flush_all(window));
    CALL(MPI_Win_unlock_all(window));
  }
}

/* Uses the window once, and frees it so that the next may get its handle. */
static void put_and_free(int peer, MPI_Aint place) {
  CALL(MPI_Win_fence(0, window));
  TRANSFERS(8, 0, COUNTED(MPI_Put)(out, 2, MPI_INT, peer, place, 2, MPI_INT, window));
  CALL(MPI_Win_fence(0, window));
  CALL(MPI_Win_free(&window));
}

static void other_windows(MPI_Comm reversed) {
  static _Alignas(64) int exposed[2]; /* MPICH 4.0 on UCX misplaces a less aligned one */
  int *base;
  CASE("a created window") {
    CALL(COUNTED(MPI_Win_create)(exposed, sizeof exposed, 4, MPI_INFO_NULL, WORLD, &window));
    put_and_free(right, 0);
    REQUIRE(exposed[1] == left + 1);
  }
  CASE("a shared window") {
    CALL(COUNTED(MPI_Win_allocate_shared)(8, 4, MPI_INFO_NULL, reversed, &base, &window));
    put_and_free(target, 0);
  }
#ifndef I_MPI_VERSION /* which crashes here, when it has shared memory alone */
  MPI_Aint here, places[4];
  MPI_Get_address(exposed, &here);
  MPI_Allgather(&here, 1, MPI_AINT, places, 1, MPI_AINT, WORLD);
  MPI_Win_create_dynamic(MPI_INFO_NULL, reversed, &window);
  MPI_Win_attach(window, exposed, sizeof exposed);
  MPI_Comm_free(&reversed);
  CASE("a dynamic window that outlives its communicator") { put_and_free(target, places[right]); }
#endif
}

int main(int argc, char **argv) {
  MPI_Comm reversed;
  int *base;
  MPI_Init(&argc, &argv);
  join_world();
  MPI_Comm_split(WORLD, 0, -rank, &reversed);
  target = 3 - right;
  COUNTED(MPI_Win_allocate)(256, 4, MPI_INFO_NULL, reversed, &base, &window);
  memset(base, 0, 256);
  active_target(reversed);
  MPI_Barrier(WORLD);
  atomics();
  MPI_Barrier(WORLD);
  with_requests();
  MPI_Win_free(&window);
  other_windows(reversed);
  return MPI_Finalize();
}
