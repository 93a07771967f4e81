/* MPI_THREAD_MULTIPLE with 4 threads, on 2 ranks. */
#include "world.h"
#include <pthread.h>

enum { THREADS = 4, EACH = 2500, ROUNDS = 2000 };

static MPI_Request requests[THREADS][EACH];
static int values[THREADS][EACH];
static pthread_barrier_t posted;

static void *work(void *argument) {
  int thread = (int)(size_t)argument;
  CASE("posted on one thread") {
    for (int i = 0; i < EACH; i++) {
      int *value = &values[thread][i];
      if (rank == 0)
        MOVES(4, 0, MPI_Isend(value, 1, MPI_INT, 1, thread, WORLD, &requests[thread][i]));
      else
        MOVES(0, 4, MPI_Irecv(value, 1, MPI_INT, 0, thread, WORLD, &requests[thread][i]));
      expect_message(rank == 0 ? "sent" : "received", 1 - rank, 4);
    }
  }
  pthread_barrier_wait(&posted);
  CASE("completed on another") {
    CALL(MPI_Waitall(EACH, requests[(thread + 1) % THREADS], MPI_STATUSES_IGNORE));
  }
  pthread_barrier_wait(&posted);

  /* A handle that one thread completes is at once given to another. Each has a
   * size of its own, so a mix-up shows. */
  CASE("thread %d", thread) {
    for (int i = 0, bytes = 4 + 4 * thread; i < ROUNDS; i++) {
      MPI_Request pair[2];
      MOVES(0, bytes, MPI_Irecv(values[thread], 9, MPI_INT, rank, thread, WORLD, &pair[0]));
      MOVES(bytes, 0, MPI_Issend(out, 1 + thread, MPI_INT, rank, thread, WORLD, &pair[1]));
      CALL(MPI_Waitall(2, pair, MPI_STATUSES_IGNORE));
      expect_message("sent", rank, bytes);
      expect_message("received", rank, bytes);
    }
  }
  return NULL;
}

int main(int argc, char **argv) {
  pthread_t threads[THREADS];
  int provided;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
  REQUIRE(provided == MPI_THREAD_MULTIPLE);
  join_world();
  pthread_barrier_init(&posted, NULL, THREADS);
  for (size_t i = 0; i < THREADS; i++)
    REQUIRE(pthread_create(&threads[i], NULL, work, (void *)i) == 0);
  for (size_t i = 0; i < THREADS; i++)
    pthread_join(threads[i], NULL);
  return MPI_Finalize();
}
