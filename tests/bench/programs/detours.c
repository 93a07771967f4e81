/* Computes in steps of 1 ms for some seconds, without meeting the other rank, and logs each
 * time that it was stopped: the moment on the wall clock, the nanoseconds, and whether
 * another thread of the process ran meanwhile. Rank 0 makes 30 calls in a step, and rank 1 45. */
#define _GNU_SOURCE
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

enum { STEP_NS = 1000000, SHORTEST_NS = 5000, LONGEST_LOOK_NS = 20000, MAX_DETOURS = 1 << 18 };

static struct {
  long long start, length;
  int own;
} detours[MAX_DETOURS];
static int count;

static long long read_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/* Returns how often the process's other threads have left the CPU. */
static long switches_of_others(void) {
  struct rusage own, all, again;
  do {
    getrusage(RUSAGE_THREAD, &own);
    getrusage(RUSAGE_SELF, &all);
    getrusage(RUSAGE_THREAD, &again);
  } while (own.ru_nivcsw != again.ru_nivcsw);
  return all.ru_nvcsw + all.ru_nivcsw - own.ru_nvcsw - own.ru_nivcsw;
}

/* Returns the time, and logs what was lost since it was last asked. */
static long long watch_clock(void) {
  static long long last, others;
  long long now = read_ns();
  if (last && now - last >= SHORTEST_NS && count < MAX_DETOURS) {
    long long before = others, end;
    do { /* a thread is often stopped again in the system calls that ask */
      end = now;
      others = switches_of_others();
      now = read_ns();
    } while (now - end >= LONGEST_LOOK_NS);
    detours[count].start = last;
    detours[count].length = end - last;
    detours[count++].own = others != before;
  }
  return last = now;
}

int main(int argc, char **argv) {
  static char out[256], in[256];
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  long long second = 1000000000, begin = (read_ns() / second + 2) * second;
  MPI_Bcast(&begin, 1, MPI_LONG_LONG, 0, MPI_COMM_WORLD);
  long long end = begin + atoi(argv[1]) * second;
  for (long long step = watch_clock(); step < end; step = watch_clock()) {
    for (int i = 0; i < (rank ? 15 : 10); i++) {
      MPI_Request requests[2];
      MPI_Irecv(in, sizeof in, MPI_BYTE, 0, i, MPI_COMM_SELF, &requests[0]);
      MPI_Isend(out, 1 + rand() % 256, MPI_BYTE, 0, i, MPI_COMM_SELF, &requests[1]);
      MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
      watch_clock();
    }
    while (watch_clock() < step + STEP_NS)
      continue;
  }
  char name[32];
  snprintf(name, sizeof name, "detours-%d", rank);
  FILE *log = fopen(name, "w");
  for (int i = 0; i < count; i++)
    if (detours[i].start >= begin && detours[i].start < end)
      fprintf(log, "%lld %lld %d\n", detours[i].start - begin, detours[i].length, detours[i].own);
  fclose(log);
  return MPI_Finalize();
}
