/* MPI_Alloc_mem and each kind of window, on 2 ranks. */
#include "expect.h"
#include <mpi.h>

int main(int argc, char **argv) {
  int rank, value[4] = {0};
  static int own[100], first[10], second[20];
  void *brief, *leaked, *base;
  MPI_Win created, allocated, dynamic;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Alloc_mem(3000, MPI_INFO_NULL, &brief);
  MPI_Alloc_mem(500, MPI_INFO_NULL, &leaked);
  MPI_Free_mem(brief);

  MPI_Win_create(own, sizeof own, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &created);
  MPI_Win_allocate(8000, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &allocated);
  MPI_Win_fence(0, created);
  MPI_Put(value, 4, MPI_INT, 1 - rank, 0, 4, MPI_INT, created);
  MPI_Put(value, 4, MPI_INT, MPI_PROC_NULL, 0, 4, MPI_INT, created);
  MPI_Win_fence(0, created);
  MPI_Win_fence(0, allocated);
  MPI_Get(value, 2, MPI_INT, 1 - rank, 0, 2, MPI_INT, allocated);
  MPI_Win_fence(0, allocated);
  MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &dynamic);
  MPI_Win_attach(dynamic, first, sizeof first);
  MPI_Win_attach(dynamic, second, sizeof second); /* the peak: 400 + 8,000 + 40 + 80 */
  MPI_Win_detach(dynamic, first);
  MPI_Win_free(&dynamic);
  MPI_Win_free(&allocated);
  MPI_Win_free(&created);
  MPI_Finalize();
  return 0;
}
