/* MPI's handles, ranks and statuses, without a link to any MPI. The
 * headers of this folder are compiled once for each ABI. */
#ifndef CL_MPI_HANDLES_H
#define CL_MPI_HANDLES_H

#include <mpi.h>

#include "base/shared.h"
#include "base/tables.h"
#include "bind/bind.h"

#ifdef CL_ABI_openmpi
/* Open MPI's predefined handles are addresses of its variables. */
#undef OMPI_PREDEFINED_GLOBAL
#define OMPI_PREDEFINED_GLOBAL(type, variable)                                                     \
  (__extension__({                                                                                 \
    static void *address;                                                                          \
    (type)(CL_RARE(!address) ? address = cl_variable(#variable) : address);                        \
  }))
#endif

/* A query of our own, which no tool sees. */
#define PMPI(name) ((__typeof__(&PMPI_##name))cl_real[1][CL_SYMBOL_MPI_##name])

CL_INLINE int32_t cl_peer(int rank) {
  if (MPI_ANY_SOURCE == CL_ANY_RANK && CL_NO_RANK == CL_ANY_RANK - 1)
    return rank > CL_NO_RANK ? rank : CL_NO_RANK; /* the same, without a branch */
  return rank >= 0 ? rank : rank == MPI_ANY_SOURCE ? CL_ANY_RANK : CL_NO_RANK;
}

CL_INLINE int32_t cl_tag(int tag) { return tag >= 0 ? tag : CL_ANY_TAG; }

/* Libraries return one shared request for whatever is complete at once. Such an
 * operation is recorded as if it had blocked, and its wait as nothing; except in
 * a trace, which needs the link. */
static uint64_t cl_complete_request = UINT64_MAX;

static void cl_learn_requests(void) {
#if defined(CL_ABI_openmpi)
  void *empty = cl_variable("ompi_request_empty");
  if (empty && !cl_shared.tracing)
    cl_complete_request = (uintptr_t)empty;
#elif defined(CL_ABI_mpich)
  if (!cl_shared.tracing)
    cl_complete_request = 0x6c000001; /* the built-in request for sends */
#endif
}

CL_INLINE uint64_t cl_status_bytes(const MPI_Status *status) {
#if defined(CL_ABI_openmpi)
  return status->_ucount;
#elif defined(CL_ABI_mpich)
  return (uint64_t)((unsigned)status->count_hi_and_cancelled >> 1) << 32 |
         (unsigned)status->count_lo;
#else
  MPI_Count bytes = 0;
  PMPI(Get_count_c)(status, MPI_BYTE, &bytes);
  return bytes > 0 ? (uint64_t)bytes : 0;
#endif
}

CL_INLINE bool cl_status_cancelled(const MPI_Status *status) {
#if defined(CL_ABI_openmpi)
  return status->_cancelled;
#elif defined(CL_ABI_mpich)
  return status->count_hi_and_cancelled & 1;
#else
  int cancelled = 0;
  PMPI(Test_cancelled)(status, &cancelled);
  return cancelled;
#endif
}

/* Lends a status to a caller that wants none. */
#define CL_NEED_STATUS(status)                                                                     \
  MPI_Status lent_status = {0};                                                                    \
  if (status == MPI_STATUS_IGNORE)                                                                 \
  status = &lent_status

CL_INLINE void cl_read_status(cl_event *e, const MPI_Status *status) {
  e->peer = cl_peer(status->MPI_SOURCE);
  e->detail = (uint32_t)status->MPI_TAG;
  e->bytes = cl_status_bytes(status);
}

static inline int cl_rank_in(MPI_Comm comm) {
  int rank = 0;
  PMPI(Comm_rank)(comm, &rank);
  return rank;
}

static inline int cl_size_of(MPI_Comm comm) {
  int size = 0;
  PMPI(Comm_size)(comm, &size);
  return size;
}

static inline bool cl_is_inter(MPI_Comm comm) {
  int inter = 0;
  PMPI(Comm_test_inter)(comm, &inter);
  return inter;
}

#endif
