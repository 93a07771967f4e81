/* Prints each rank's host, how many ranks share its memory, and its CPUs. */
#define _GNU_SOURCE
#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv) {
  int rank, neighbours;
  char host[256] = "", cpus[4096] = "";
  MPI_Comm node;
  cpu_set_t set;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  MPI_Comm_size(node, &neighbours);
  gethostname(host, sizeof host - 1);
  sched_getaffinity(0, sizeof set, &set);
  for (int cpu = 0, end = 0; cpu < 512; cpu++)
    if (CPU_ISSET(cpu, &set))
      end += sprintf(cpus + end, ",%d", cpu);
  printf("at %d %s %d %s\n", rank, host, neighbours, cpus + 1);
  fflush(stdout);
  MPI_Finalize();
  return 0;
}
