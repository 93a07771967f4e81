/* On 2 ranks: threads that each swap messages and reduce on a communicator of their own. */
#include <commlens.h>
#include <mpi.h>
#include <pthread.h>

enum { THREADS = 3, ROUNDS = 20, LARGE = 1 << 17 };

static MPI_Comm comms[THREADS];
static char out[LARGE], in[THREADS][LARGE];
static pthread_barrier_t started;

static void *work(void *argument) {
  size_t thread = (size_t)argument;
  int rank, sum;
  MPI_Comm_rank(comms[thread], &rank);
  pthread_barrier_wait(&started);
  commlens_region_begin("work");
  for (int round = 0; round < ROUNDS; round++) {
    if (rank == round % 2)
      MPI_Send(out, LARGE >> thread, MPI_BYTE, 1 - rank, 0, comms[thread]);
    else
      MPI_Recv(in[thread], LARGE, MPI_BYTE, 1 - rank, 0, comms[thread], MPI_STATUS_IGNORE);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, comms[thread]);
  }
  commlens_region_end("work");
  return NULL;
}

int main(int argc, char **argv) {
  pthread_t threads[THREADS];
  int provided;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
  if (provided != MPI_THREAD_MULTIPLE)
    MPI_Abort(MPI_COMM_WORLD, 1);
  pthread_barrier_init(&started, NULL, THREADS);
  for (size_t i = 0; i < THREADS; i++)
    MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
  for (size_t i = 0; i < THREADS; i++)
    if (pthread_create(&threads[i], NULL, work, (void *)i) != 0)
      MPI_Abort(MPI_COMM_WORLD, 1);
  for (size_t i = 0; i < THREADS; i++)
    pthread_join(threads[i], NULL);
  return MPI_Finalize();
}
