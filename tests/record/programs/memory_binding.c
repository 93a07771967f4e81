/* Prints the file whose malloc the program calls, after init. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  Dl_info linked, found;
  MPI_Init(&argc, &argv);
  if (dladdr((void *)malloc, &linked) && dladdr(dlsym(RTLD_DEFAULT, "malloc"), &found))
    printf("%s %s\n", linked.dli_fname, found.dli_fname);
  return MPI_Finalize();
}
