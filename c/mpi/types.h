/* The sizes of datatypes. They are asked for after a call, when its success has
 * shown that the type is valid and was not ignored. */
#ifndef CL_MPI_TYPES_H
#define CL_MPI_TYPES_H

#include <pthread.h>

#include "base/clock.h"
#include "record/thread.h"

#include "handles.h"

#ifndef CL_ABI_mpich
static struct {
  MPI_Datatype type;
  uint64_t size;
} cl_predefined[256];

/* The standard ABI's handles are consecutive numbers, and Open MPI's 512 bytes apart. */
static inline size_t cl_type_slot(MPI_Datatype type) {
  return ((uintptr_t)type ^ (uintptr_t)type >> 9) % CL_LENGTH(cl_predefined);
}

static void cl_learn_type(MPI_Datatype type) {
  MPI_Count size;
  size_t slot = cl_type_slot(type);
  if (type && !cl_predefined[slot].type && PMPI(Type_size_x)(type, &size) == MPI_SUCCESS) {
    cl_predefined[slot].size = (uint64_t)size;
    CL_STORE(cl_predefined[slot].type, type);
  }
}
#endif

/* A predefined type is never freed, so the sizes of the usual ones are kept. */
static void cl_learn_types(void) {
#ifndef CL_ABI_mpich
  const MPI_Datatype usual[] = {MPI_DOUBLE,        MPI_BYTE,    MPI_INT,       MPI_CHAR,
                                MPI_FLOAT,         MPI_LONG,    MPI_LONG_LONG, MPI_UNSIGNED,
                                MPI_UNSIGNED_LONG, MPI_INT64_T, MPI_UINT64_T,  MPI_PACKED};
  for (size_t i = 0; i < CL_LENGTH(usual); i++)
    cl_learn_type(usual[i]);
#endif
#ifdef CL_ABI_openmpi /* which has Fortran's types even when built without Fortran */
  const MPI_Datatype fortran[] = {MPI_DOUBLE_PRECISION, MPI_INTEGER, MPI_REAL,     MPI_COMPLEX,
                                  MPI_DOUBLE_COMPLEX,   MPI_LOGICAL, MPI_CHARACTER};
  for (size_t i = 0; i < CL_LENGTH(fortran); i++)
    cl_learn_type(fortran[i]);
#endif
}

/* Another thread may free a type while a call is using it, so the sizes of the
 * types freed last are kept. */
static pthread_mutex_t cl_freed_lock = PTHREAD_MUTEX_INITIALIZER;
static bool cl_threads_take_turns; /* so that a size needs no lock */
static size_t cl_freed_count;
static struct {
  MPI_Datatype type;
  uint64_t size, tick;
} cl_freed[256];

static uint64_t cl_ask_size(MPI_Datatype type) {
  MPI_Count size = 0;
  PMPI(Type_size_x)(type, &size);
  return size > 0 ? (uint64_t)size : 0;
}

static void cl_freeing_type(const MPI_Datatype *type) {
  if (!type || !*type || *type == MPI_DATATYPE_NULL)
    return;
  uint64_t size = cl_ask_size(*type);
  pthread_mutex_lock(&cl_freed_lock);
  __typeof__(&cl_freed[0]) freed = &cl_freed[cl_freed_count++ % CL_LENGTH(cl_freed)];
  freed->type = *type;
  freed->size = size;
  freed->tick = cl_ticks();
  pthread_mutex_unlock(&cl_freed_lock);
}

__attribute__((noinline)) static uint64_t cl_size_during_call(MPI_Datatype type) {
  uint64_t began = cl_self->event->enter, size = UINT64_MAX;
  bool locks = !cl_threads_take_turns;
  if (locks)
    pthread_mutex_lock(&cl_freed_lock);
  for (size_t age = 1; age <= cl_freed_count && age <= CL_LENGTH(cl_freed); age++) {
    __typeof__(&cl_freed[0]) freed = &cl_freed[(cl_freed_count - age) % CL_LENGTH(cl_freed)];
    if (freed->tick < began)
      break;
    if (freed->type == type)
      size = freed->size;
  }
  if (size == UINT64_MAX)
    size = cl_ask_size(type);
  if (locks)
    pthread_mutex_unlock(&cl_freed_lock);
  return size;
}

/* Only for the arguments of a call that succeeded. With a count of 0 the type
 * may be anything, so it is left alone. */
CL_INLINE uint64_t cl_bytes(MPI_Count count, MPI_Datatype type) {
  if (CL_RARE(count <= 0))
    return 0;
#ifdef CL_ABI_mpich
  if (((unsigned)type & 0xfc000000) == 0x4c000000) /* a built-in type holds its size */
    return (uint64_t)count * ((unsigned)type >> 8 & 0xff);
#else
  size_t slot = cl_type_slot(type);
  if (!CL_RARE(CL_LOAD(cl_predefined[slot].type) != type))
    return (uint64_t)count * cl_predefined[slot].size;
#endif
  return (uint64_t)count * cl_size_during_call(type);
}

#endif
