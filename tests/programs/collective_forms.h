/* Runs one collective in its blocking, nonblocking and persistent forms. */
#ifndef COLLECTIVE_FORMS_H
#define COLLECTIVE_FORMS_H

#include "world.h"

/* MPICH 4.0 and MVAPICH 4.1 abort when a persistent scatter is started again. */
#if defined(MPICH_NUMVERSION) && MPICH_NUMVERSION < 40200000
#define ROUNDS 1
#else
#define ROUNDS 2
#endif

#ifdef HAS_MPI_4_CALLS
#define PERSISTENT(init, sent, received, ...)                                                      \
  CALL(init(__VA_ARGS__, MPI_INFO_NULL, &request));                                                \
  for (int round = 0; round < ROUNDS; round++) {                                                   \
    MOVES(sent, received, MPI_Start(&request));                                                    \
    finish(&request);                                                                              \
  }                                                                                                \
  CALL(MPI_Request_free(&request))
#else
#define PERSISTENT(init, sent, received, ...)
#endif

/* Name and name are the collective's, as in MPI_Name and MPI_Iname. */
#define FORMS(label, Name, name, sent, received, ...)                                              \
  CASE("%s, %s", #name, label) {                                                                   \
    MPI_Request request;                                                                           \
    MOVES(sent, received, COUNTED(MPI_##Name)(__VA_ARGS__));                                       \
    MOVES(sent, received, COUNTED(MPI_I##name)(__VA_ARGS__, &request));                            \
    finish(&request);                                                                              \
    PERSISTENT(COUNTED(MPI_##Name##_init), sent, received, __VA_ARGS__);                           \
  }

/* An argument that MPI ignores on this rank is one that nobody may read. */
void *unreadable = (void *)8;
#define COUNT_IF(used, count) ((used) ? (count) : 12345)
#define TYPE_IF(used, type) ((used) ? (type) : MPI_DATATYPE_NULL)
#define ARRAY_IF(used, array) ((used) ? (array) : unreadable)

static const Count rising[] = {1, 2, 3, 4};
static const Displacement places[] = {0, 64, 128, 192};

#endif
