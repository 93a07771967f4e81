/* Asks which functions exist, as libraries with optional MPI support do. It is
 * a program, with -DPLUGIN a plugin, and with -DHOST a program that loads one. */
#include <dlfcn.h>
#include <stdio.h>

__attribute__((weak)) int MPI_Initialized(int *), MPI_Barrier(), MPI_Send_c(), MPI_Comm_c2f(),
    MPIX_Comm_agree(), shmem_init(), mpi_init_();

static int (*const table[])() = {MPI_Send_c, MPI_Barrier};

void enter(void) {
  int started = 0;
  if (MPI_Initialized)
    MPI_Initialized(&started);
  printf("started %d, functions %d %d %d %d %d %d %d, table", started, !!MPI_Initialized,
         !!MPI_Barrier, !!MPI_Send_c, !!MPI_Comm_c2f, !!MPIX_Comm_agree, !!shmem_init, !!mpi_init_);
  for (int i = 0; i < 2; i++)
    printf(" %d", !!table[i]);
  puts("");
}

#if defined(HOST)
int main(int argc, char **argv) {
  ((void (*)(void))dlsym(dlopen(argv[argc - 1], RTLD_NOW), "enter"))();
}
#elif !defined(PLUGIN)
int main(void) { enter(); }
#endif
