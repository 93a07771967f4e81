/* Preloaded, it prints each rank's seconds from the end of init to the start of
 * finalize, and touches no other call. It needs no MPI of its own. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <time.h>

static double began;

static double now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return (double)t.tv_sec + 1e-9 * (double)t.tv_nsec;
}

/* Fortran bindings call the PMPI_ names. */
#define BOTH(name, parameters, ...)                                                                \
  int PMPI_##name parameters {                                                                     \
    int(*real) parameters = dlsym(RTLD_NEXT, "PMPI_" #name), result;                               \
    __VA_ARGS__;                                                                                   \
    return result;                                                                                 \
  }                                                                                                \
  int MPI_##name parameters __attribute__((alias("PMPI_" #name)));

BOTH(Init, (int *argc, char ***argv), result = real(argc, argv), began = now())
BOTH(Init_thread, (int *argc, char ***argv, int wanted, int *given),
     result = real(argc, argv, wanted, given), began = now())
BOTH(Finalize, (void), dprintf(2, "elapsed_s %.6f\n", now() - began), result = real())
