/* Three bursts with known page faults and CPU time, each split by a local call. */
#include <mpi.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static double cpu_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec + 1e-9 * now.tv_nsec;
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  for (int burst = 1, rank; burst <= 3; burst++) {
    double end = cpu_seconds() + 0.01 * burst;
    size_t page = getpagesize(), bytes = 1000 * burst * page;
    char *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, bytes, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < bytes; at += page)
      memory[at] = 1;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    while (cpu_seconds() < end)
      continue;
    usleep(50000);
    MPI_Barrier(MPI_COMM_WORLD);
  }
  return MPI_Finalize();
}
