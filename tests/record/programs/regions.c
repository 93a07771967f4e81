/* Regions, used well and badly. Each Barrier is counted where it stands. */
#include <commlens.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void barrier_in(const char *name) {
  commlens_region_begin(name);
  MPI_Barrier(MPI_COMM_WORLD);
  commlens_region_end(name);
}

int main(int argc, char **argv) {
  char name[400];
  commlens_region_begin("before init");
  MPI_Init(&argc, &argv);
  commlens_region_end("before init");

  for (int i = 0; i < 3; i++) {
    commlens_region_begin("outer");
    MPI_Barrier(MPI_COMM_WORLD);
    barrier_in("inner");
    barrier_in("inner");
    barrier_in("outer");
    usleep(10000);
    commlens_region_end("outer");
  }
  barrier_in("inner");

  for (int i = 0; i < 2; i++) { /* one buffer, two names */
    snprintf(name, sizeof name, "step %d, größe", i);
    barrier_in(name);
  }
  memset(name, 'x', sizeof name - 1);
  name[sizeof name - 1] = 0;
  barrier_in(name);

  commlens_region_begin("closed");
  commlens_region_begin("left open");
  commlens_region_end("never begun");
  MPI_Barrier(MPI_COMM_WORLD);
  commlens_region_end("closed");
  MPI_Barrier(MPI_COMM_WORLD);

  MPI_Finalize();
  commlens_region_begin("after finalize");
  commlens_region_end("after finalize");
  puts("done");
  return 0;
}
