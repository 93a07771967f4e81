/* Collectives between a group of 3 ranks and a group of 1. */
#include "collective_forms.h"

static MPI_Comm between;
static int group, local_rank, local_size, remote_size;

/* The root is the last rank of its group. */
static void rooted(const char *label, int root_group) {
  int far = group != root_group, root = !far && local_rank == local_size - 1;
  int who = far ? remote_size - 1 : root ? MPI_ROOT : MPI_PROC_NULL;
  int own = far ? 4 * (local_rank + 1) : 0, all = root ? 2 * remote_size * (remote_size + 1) : 0;
  FORMS(label, Bcast, bcast, root ? 20 : 0, far ? 20 : 0, in, 5, MPI_INT, who, between)
  FORMS(label, Reduce, reduce, far ? 20 : 0, root ? 20 : 0, out, in, 5, MPI_INT, MPI_SUM, who,
        between)
  FORMS(label, Gather, gather, far ? 8 : 0, root ? 8 * remote_size : 0, out, 2, MPI_INT, in, 2,
        MPI_INT, who, between)
  FORMS(label, Scatter, scatter, root ? 8 * remote_size : 0, far ? 8 : 0, out, 2, MPI_INT, in, 2,
        MPI_INT, who, between)
  FORMS(label, Gatherv, gatherv, own, all, out, local_rank + 1, MPI_INT, in, ARRAY_IF(root, rising),
        ARRAY_IF(root, places), MPI_INT, who, between)
  FORMS(label, Scatterv, scatterv, all, own, out, ARRAY_IF(root, rising), ARRAY_IF(root, places),
        MPI_INT, in, local_rank + 1, MPI_INT, who, between)
}

static void unrooted(void) {
  const MPI_Datatype ints[] = {MPI_INT, MPI_INT, MPI_INT};
  const Count own[] = {local_rank + 1, local_rank + 1, local_rank + 1}, whole[] = {6};
  int mine = 4 * (local_rank + 1), all = 2 * remote_size * (remote_size + 1);
  FORMS("both", Allreduce, allreduce, 12, 12, out, in, 3, MPI_INT, MPI_SUM, between)
  FORMS("both", Allgather, allgather, 8, 8 * remote_size, out, 2, MPI_INT, in, 2, MPI_INT, between)
  FORMS("both", Allgatherv, allgatherv, mine, all, out, local_rank + 1, MPI_INT, in, rising, places,
        MPI_INT, between)
  FORMS("both", Alltoall, alltoall, 8 * remote_size, 8 * remote_size, out, 2, MPI_INT, in, 2,
        MPI_INT, between)
  FORMS("both", Alltoallv, alltoallv, all, mine * remote_size, out, rising, places, MPI_INT, in,
        own, places, MPI_INT, between)
  FORMS("both", Alltoallw, alltoallw, all, mine * remote_size, out, rising, places, ints, in, own,
        places, ints, between)
  /* These two scatter 6 ints over the local group. */
  FORMS("both", Reduce_scatter, reduce_scatter, 24, group ? 24 : mine, out, in,
        group ? whole : rising, MPI_INT, MPI_SUM, between)
  FORMS("both", Reduce_scatter_block, reduce_scatter_block, 24, 24 / local_size, out, in,
        6 / local_size, MPI_INT, MPI_SUM, between)
}

int main(int argc, char **argv) {
  MPI_Comm local;
  MPI_Init(&argc, &argv);
  join_world();
  group = rank == 3;
  MPI_Comm_split(WORLD, group, rank, &local);
  MPI_Intercomm_create(local, 0, WORLD, group ? 0 : 3, 0, &between);
  MPI_Comm_rank(between, &local_rank);
  MPI_Comm_size(between, &local_size);
  MPI_Comm_remote_size(between, &remote_size);
  rooted("from the group of 3", 0);
  rooted("from the group of 1", 1);
  unrooted();
  MPI_Comm_free(&between);
  MPI_Comm_free(&local);
  return MPI_Finalize();
}
