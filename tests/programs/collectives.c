/* Every collective, on 4 ranks. An int is 4 bytes, and a sparse element 12. */
#include "collective_forms.h"

enum { ROOT = 2 };
static MPI_Datatype sparse;

static void rooted(void) {
  int root = rank == ROOT, own = 4 * (rank + 1);
  FORMS("plain", Bcast, bcast, root ? 24 : 0, root ? 0 : 24, in, 2, sparse, ROOT, WORLD)
  FORMS("plain", Reduce, reduce, 20, root ? 20 : 0, out, in, 5, MPI_INT, MPI_SUM, ROOT, WORLD)
  FORMS("in place", Reduce, reduce, 20, root ? 20 : 0, root ? MPI_IN_PLACE : out, in, 5, MPI_INT,
        MPI_MAX, ROOT, WORLD)

  FORMS("plain", Gather, gather, 12, root ? 48 : 0, out, 3, MPI_INT, in, COUNT_IF(root, 1),
        TYPE_IF(root, sparse), ROOT, WORLD)
  FORMS("in place", Gather, gather, 4, root ? 16 : 0, root ? MPI_IN_PLACE : out, COUNT_IF(!root, 1),
        TYPE_IF(!root, MPI_INT), in, COUNT_IF(root, 1), TYPE_IF(root, MPI_INT), ROOT, WORLD)
  FORMS("plain", Gatherv, gatherv, own, root ? 40 : 0, out, rank + 1, MPI_INT, in,
        ARRAY_IF(root, rising), ARRAY_IF(root, places), TYPE_IF(root, MPI_INT), ROOT, WORLD)
  FORMS("in place", Gatherv, gatherv, own, root ? 40 : 0, root ? MPI_IN_PLACE : out,
        COUNT_IF(!root, rank + 1), TYPE_IF(!root, MPI_INT), in, ARRAY_IF(root, rising),
        ARRAY_IF(root, places), TYPE_IF(root, MPI_INT), ROOT, WORLD)

  FORMS("plain", Scatter, scatter, root ? 48 : 0, 12, out, COUNT_IF(root, 1), TYPE_IF(root, sparse),
        in, 3, MPI_INT, ROOT, WORLD)
  FORMS("in place", Scatter, scatter, root ? 16 : 0, 4, out, COUNT_IF(root, 1),
        TYPE_IF(root, MPI_INT), root ? MPI_IN_PLACE : in, COUNT_IF(!root, 1),
        TYPE_IF(!root, MPI_INT), ROOT, WORLD)
  FORMS("plain", Scatterv, scatterv, root ? 40 : 0, own, out, ARRAY_IF(root, rising),
        ARRAY_IF(root, places), TYPE_IF(root, MPI_INT), in, rank + 1, MPI_INT, ROOT, WORLD)
  FORMS("in place", Scatterv, scatterv, root ? 40 : 0, own, out, ARRAY_IF(root, rising),
        ARRAY_IF(root, places), TYPE_IF(root, MPI_INT), root ? MPI_IN_PLACE : in,
        COUNT_IF(!root, rank + 1), TYPE_IF(!root, MPI_INT), ROOT, WORLD)
}

static void reductions(void) {
  for (int in_place = 0; in_place < 2; in_place++) {
    const char *label = in_place ? "in place" : "plain";
    const void *source = in_place ? MPI_IN_PLACE : out;
    FORMS(label, Allreduce, allreduce, 24, 24, source, in, 3, MPI_LONG_LONG, MPI_MAX, WORLD)
    FORMS(label, Scan, scan, 8, 8, source, in, 2, MPI_INT, MPI_MAX, WORLD)
    FORMS(label, Exscan, exscan, 8, rank ? 8 : 0, source, in, 2, MPI_INT, MPI_MAX, WORLD)
    FORMS(label, Reduce_scatter, reduce_scatter, 40, 4 * (rank + 1), source, in, rising, MPI_INT,
          MPI_MAX, WORLD)
    FORMS(label, Reduce_scatter_block, reduce_scatter_block, 48, 12, source, in, 3, MPI_INT,
          MPI_MAX, WORLD)
  }
}

static void gathers_to_all(void) {
  int own = 4 * (rank + 1);
  FORMS("plain", Allgather, allgather, 12, 48, out, 1, sparse, in, 3, MPI_INT, WORLD)
  FORMS("in place", Allgather, allgather, 4, 16, MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, 1, MPI_INT,
        WORLD)
  FORMS("plain", Allgatherv, allgatherv, own, 40, out, rank + 1, MPI_INT, in, rising, places,
        MPI_INT, WORLD)
  FORMS("in place", Allgatherv, allgatherv, own, 40, MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, rising,
        places, MPI_INT, WORLD)
}

static void all_to_all(void) {
  /* Rank r gets r + 1 elements from everyone; in place, r and s swap r + s. */
  const MPI_Datatype types[] = {MPI_CHAR, MPI_SHORT, MPI_INT, MPI_DOUBLE};
  MPI_Datatype own_types[4], pair_types[4];
  Count own[4], pairs[4];
  int pair_bytes = 0;
  for (int peer = 0; peer < 4; peer++) {
    own[peer] = rank + 1;
    own_types[peer] = types[rank];
    pairs[peer] = rank + peer;
    pair_types[peer] = MPI_SHORT; /* mixed types in place break MPICH 4.0 */
    pair_bytes += 2 * (rank + peer);
  }
  FORMS("plain", Alltoall, alltoall, 48, 48, out, 1, sparse, in, 3, MPI_INT, WORLD)
  FORMS("in place", Alltoall, alltoall, 16, 16, MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, 1, MPI_INT,
        WORLD)
  FORMS("plain", Alltoallv, alltoallv, 40, 16 * (rank + 1), out, rising, places, MPI_INT, in, own,
        places, MPI_INT, WORLD)
  FORMS("in place", Alltoallv, alltoallv, 16 * rank + 24, 16 * rank + 24, MPI_IN_PLACE, unreadable,
        unreadable, MPI_DATATYPE_NULL, in, pairs, places, MPI_INT, WORLD)
  FORMS("plain", Alltoallw, alltoallw, 1 + 2 * 2 + 3 * 4 + 4 * 8, 4 * (rank + 1) << rank, out,
        rising, places, types, in, own, places, own_types, WORLD)
  FORMS("in place", Alltoallw, alltoallw, pair_bytes, pair_bytes, MPI_IN_PLACE, unreadable,
        unreadable, unreadable, in, pairs, places, pair_types, WORLD)
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  join_world();
  sparse = sparse_type();
  CASE("barrier") {
    MPI_Request request;
    CALL(MPI_Barrier(WORLD));
    CALL(MPI_Ibarrier(WORLD, &request));
    finish(&request);
    PERSISTENT(MPI_Barrier_init, 0, 0, WORLD);
  }
  rooted();
  reductions();
  gathers_to_all();
  all_to_all();
  FORMS("alone", Allgather, allgather, 8, 8, out, 2, MPI_INT, in, 2, MPI_INT, MPI_COMM_SELF)
  FORMS("empty", Allreduce, allreduce, 0, 0, out, in, 0, MPI_INT, MPI_SUM, WORLD)
  MPI_Type_free(&sparse);
  return MPI_Finalize();
}
