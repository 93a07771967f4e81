/* After init, uses up the resource that the first argument names, and then
 * communicates enough to keep the profiler busy. */
#define _GNU_SOURCE
#include "own_status.h"
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum { MIB = 1 << 20, CALLERS = 64 };

static void exchange(int times) {
  int out = 0, in;
  for (int i = 0; i < times; i++)
    MPI_Sendrecv(&out, 1, MPI_INT, 0, 0, &in, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
}

static void *map(size_t bytes) {
  return mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* Prints its size, and then takes as many more MiB. */
static void take_address_space(long mebibytes) {
  fprintf(stderr, "size %ld\n", own_status("VmSize:") >> 10);
  for (long i = 0; i < mebibytes; i++, exchange(10))
    if (map(MIB) == MAP_FAILED)
      exit(3);
}

static void *idle(void *unused) {
  pause();
  return unused;
}

/* Root is exempt from ulimit -u. */
static void take_threads(void) {
  if (getuid() == 0 && (chown(".", 54321, 54321) != 0 || setuid(54321) != 0))
    exit(4);
  setrlimit(RLIMIT_NPROC, &(struct rlimit){1, 1});
  pthread_t thread;
  printf("another thread: %d\n", pthread_create(&thread, NULL, idle, NULL) == 0);
}

static pthread_barrier_t all_called;

static void *call(void *unused) {
  int rank;
  for (int i = 0; i < 40000; i++)
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  pthread_barrier_wait(&all_called);
  return unused;
}

static void call_from_threads(void) {
  pthread_t threads[CALLERS];
  pthread_barrier_init(&all_called, NULL, CALLERS);
  for (int i = 0; i < CALLERS; i++)
    pthread_create(&threads[i], NULL, call, NULL);
  for (int i = 0; i < CALLERS; i++)
    pthread_join(threads[i], NULL);
}

int main(int argc, char **argv) {
  int provided;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
  if (strcmp(argv[1], "space") == 0)
    take_address_space(atol(argv[2]));
  if (strcmp(argv[1], "threads") == 0)
    take_threads();
  if (strcmp(argv[1], "callers") == 0)
    call_from_threads();
  if (strcmp(argv[1], "lock-current") == 0 && mlockall(MCL_CURRENT | MCL_ONFAULT) != 0)
    return 5;
  if (strcmp(argv[1], "lock-future") == 0 && mlockall(MCL_FUTURE) != 0)
    return 5;
  exchange(500000);
  fprintf(stderr, "locked %ld\npeak %ld\n", own_status("VmLck:") >> 10, own_status("VmHWM:") >> 10);
  MPI_Finalize();
  puts("done");
}
