/* A program whose library, built from this file with -DLIBRARY, has names that
 * the profiler knows too: zstd's, and those that OpenSHMEM once had. */
#include <stdio.h>

unsigned ZSTD_versionNumber(void);
size_t ZSTD_compress(void);
extern int my_pe, num_pes;
void number_pes(int rank, int size);

#ifdef LIBRARY
#include <stdlib.h>

int my_pe, num_pes;
unsigned ZSTD_versionNumber(void) { return 42; }
size_t ZSTD_compress(void) { abort(); /* the profiler has its own */ }

void number_pes(int rank, int size) {
  my_pe = rank;
  num_pes = size;
}
#else
#include <mpi.h>

int main(void) {
  MPI_Init(NULL, NULL);
  printf("zstd %u\n", ZSTD_versionNumber());
  number_pes(0, 1);
  printf("PE %d of %d\n", my_pe, num_pes);
  MPI_Finalize();
  return 0;
}
#endif
