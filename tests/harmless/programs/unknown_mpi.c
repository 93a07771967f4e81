/* With -DLIBRARY an MPI of an ABI of its own, and otherwise a program for it. */
#include <stdio.h>

int MPI_Init(int *argc, char ***argv);
int MPI_Initialized(int *flag);
int MPI_Barrier(double communicator);

#ifdef LIBRARY
int MPI_Init(int *argc, char ***argv) { return argc || argv; }
int MPI_Initialized(int *flag) { return !(*flag = 1); }
int MPI_Barrier(double communicator) { return (int)(2 * communicator); }
#else
int main(void) {
  MPI_Init(NULL, NULL);
  printf("%d\n", MPI_Barrier(10.5));
  return 0;
}
#endif
