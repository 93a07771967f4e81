/* Spends its time in calls that do next to nothing, so mostly in the profiler; then computes. */
#include <mpi.h>
#include <time.h>

__attribute__((noipa)) static void compute(void) {
  for (clock_t end = clock() + CLOCKS_PER_SEC / 5; clock() < end;)
    for (volatile int i = 0; i < 200000; i++)
      continue;
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  for (clock_t end = clock() + CLOCKS_PER_SEC / 2; clock() < end;)
    for (int i = 0; i < 10000; i++)
      MPI_Send(NULL, 0, MPI_BYTE, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
  compute();
  return MPI_Finalize();
}
