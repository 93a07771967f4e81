/* Built twice, into plugins whose calls lie at one offset but on two lines. */
#include <mpi.h>

#ifdef SECOND
void plugin(void) { MPI_Barrier(MPI_COMM_SELF); }
#else
void plugin(void) { MPI_Barrier(MPI_COMM_WORLD); }
#endif
