/* Steps for loader.c. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

void begin(void) { MPI_Init(NULL, NULL); }
void end(void) { MPI_Finalize(); }

/* One query, and five reductions of one int. */
void work(void) {
  int rank, product = 1;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int i = 0; i < 5; i++)
    MPI_Allreduce(MPI_IN_PLACE, &product, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  printf("work %d\n", product);
}

/* Three barriers, found through a handle of the library that defines them. */
void look_up(void) {
  Dl_info library;
  dladdr(dlsym(RTLD_NEXT, "PMPI_Barrier"), &library);
  int (*barrier)(MPI_Comm) = dlsym(dlopen(library.dli_fname, RTLD_LAZY), "MPI_Barrier");
  for (int i = 0; i < 3; i++)
    barrier(MPI_COMM_WORLD);
}
