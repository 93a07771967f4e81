// Init and finalize in a static object, around main.
#define OMPI_SKIP_MPICXX
#include <mpi.h>

static struct World {
  World() { MPI_Init(nullptr, nullptr); }
  ~World() { MPI_Finalize(); }
} world;

int main() {
  for (int i = 0; i < 5; i++)
    MPI_Barrier(MPI_COMM_WORLD);
}
