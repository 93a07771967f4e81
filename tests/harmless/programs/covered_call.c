/* A longjmp leaves a call. Then a large frame lies over that call's without writing to
 * it, and waits for a message. With an argument, a second thread does all this. */
#include <mpi.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <unistd.h>

static jmp_buf escape;
static int rank;

static void leave(MPI_Comm *comm, int *code, ...) {
  (void)comm, (void)code;
  longjmp(escape, 1);
}

__attribute__((noinline)) static void fail(void) {
  volatile char margin[256];
  margin[0] = 0;
  if (!setjmp(escape))
    MPI_Comm_call_errhandler(MPI_COMM_WORLD, MPI_ERR_OTHER);
  margin[1] = margin[0];
}

__attribute__((noinline)) static void meet(void) {
  volatile char unwritten[8192];
  unwritten[0] = 0;
  MPI_Barrier(MPI_COMM_WORLD);
  unwritten[1] = unwritten[0];
}

static void *work(void *unused) {
  if (rank == 0)
    usleep(100000);
  fail();
  meet();
  return unused;
}

int main(int argc, char **argv) {
  int provided;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Errhandler handler;
  MPI_Comm_create_errhandler(leave, &handler);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
  pthread_t thread;
  if (argc == 1)
    work(NULL);
  else if (pthread_create(&thread, NULL, work, NULL) == 0)
    pthread_join(thread, NULL);
  MPI_Finalize();
  fputs("done\n", stdout);
}
