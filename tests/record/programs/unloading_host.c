/* Loads, calls and unloads each plugin that is named, so that the next one is
 * likely to get its address. */
#include "expect.h"
#include <mpi.h>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  for (int i = 1; i < argc; i++) {
    void *library = dlopen(argv[i], RTLD_NOW | RTLD_LOCAL);
    REQUIRE(library);
    ((void (*)(void))dlsym(library, "plugin"))();
    REQUIRE(dlclose(library) == 0);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
