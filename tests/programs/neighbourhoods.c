/* Neighbourhood collectives on each kind of topology, on 4 ranks. */
#include "collective_forms.h"

/* Sources and targets count the real neighbours, without MPI_PROC_NULL. */
static void exchange(const char *label, MPI_Comm comm, int sources, int targets) {
  const Count threes[] = {3, 3, 3, 3};
  const MPI_Aint offsets[] = {0, 64, 128, 192};
  const MPI_Datatype shorts[] = {MPI_SHORT, MPI_SHORT, MPI_SHORT, MPI_SHORT};
  /* Like Allgather, a gather contributes its one block once. */
  FORMS(label, Neighbor_allgather, neighbor_allgather, targets ? 8 : 0, 8 * sources, out, 2,
        MPI_INT, in, 2, MPI_INT, comm)
  FORMS(label, Neighbor_allgatherv, neighbor_allgatherv, targets ? 12 : 0, 12 * sources, out, 3,
        MPI_INT, in, threes, places, MPI_INT, comm)
  FORMS(label, Neighbor_alltoall, neighbor_alltoall, 8 * targets, 8 * sources, out, 2, MPI_INT, in,
        2, MPI_INT, comm)
  FORMS(label, Neighbor_alltoallv, neighbor_alltoallv, 12 * targets, 12 * sources, out, threes,
        places, MPI_INT, in, threes, places, MPI_INT, comm)
  FORMS(label, Neighbor_alltoallw, neighbor_alltoallw, 6 * targets, 6 * sources, out, threes,
        offsets, shorts, in, threes, offsets, shorts, comm)
}

int main(int argc, char **argv) {
  MPI_Comm comm;
  MPI_Init(&argc, &argv);
  join_world();

  MPI_Cart_create(WORLD, 1, (int[]){4}, (int[]){1}, 0, &comm);
  exchange("a ring", comm, 2, 2);
  MPI_Comm_free(&comm);

  MPI_Cart_create(WORLD, 2, (int[]){2, 2}, (int[]){0, 0}, 0, &comm);
  exchange("an open square", comm, 2, 2);
  MPI_Comm_free(&comm);

  int first = rank == 0, last = rank == 3;
  MPI_Cart_create(WORLD, 1, (int[]){4}, (int[]){0}, 0, &comm);
  exchange("an open line", comm, 2 - first - last, 2 - first - last);
  FORMS("1 int down and 2 up an open line", Neighbor_alltoallv, neighbor_alltoallv,
        4 * !first + 8 * !last, 8 * !first + 4 * !last, out, rising, places, MPI_INT, in,
        ((Count[]){2, 1}), places, MPI_INT, comm)
  MPI_Comm_free(&comm);

  MPI_Graph_create(WORLD, 4, (int[]){3, 4, 5, 6}, (int[]){1, 2, 3, 0, 0, 0}, 0, &comm);
  exchange("a star", comm, first ? 3 : 1, first ? 3 : 1);
  MPI_Comm_free(&comm);

  /* Each rank sends to those above it, and rank 3 to rank 0. */
  const int ranks[] = {0, 1, 2, 3}, weights[] = {1, 1, 1};
  int sources = first ? 1 : rank, targets = last ? 1 : 3 - rank;
  MPI_Dist_graph_create_adjacent(WORLD, sources, first ? ranks + 3 : ranks, weights, targets,
                                 last ? ranks : ranks + rank + 1, weights, MPI_INFO_NULL, 0, &comm);
  exchange("a directed graph", comm, sources, targets);
  MPI_Comm_free(&comm);
  return MPI_Finalize();
}
