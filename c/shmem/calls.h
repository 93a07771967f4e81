/* What the OpenSHMEM wrappers record. Nothing here assumes an implementation. */
#ifndef CL_SHMEM_CALLS_H
#define CL_SHMEM_CALLS_H

#include <stdio.h>

#include "../bind.h"
#include "../lifecycle.h"
#include "../worker.h"

/* A query of our own, which no tool sees. */
#define PSHMEM(name) ((__typeof__(&shmem_##name))cl_real[1][CL_SYMBOL_shmem_##name])

/* A predefined handle that is one of the library's variables. */
#define CL_VARIABLE(type, name)                                                                    \
  (__extension__({                                                                                 \
    type *address = cl_variable(name);                                                             \
    address ? *address : (type)0;                                                                  \
  }))

static int cl_pe, cl_pes;
static bool cl_shmem_open;

/* The PEs of a collective: how many, and which of them this one is. */
typedef struct {
  uint64_t object;
  int size, own;
} cl_pe_set;

CL_INLINE cl_pe_set cl_active_set(int first, int log_stride, int size) {
  const uint64_t field = (1 << 28) - 1;
  return (cl_pe_set){CL_ACTIVE_SET | ((uint64_t)log_stride & 63) << 56 |
                         ((uint64_t)size & field) << 28 | ((uint64_t)first & field),
                     size, (cl_pe - first) >> (log_stride & 31)};
}

CL_INLINE void cl_remote(cl_thread *t, uint8_t op, uint64_t context, const volatile void *address,
                         int pe, uint64_t bytes) {
  cl_event *e = cl_aim(t, op, context, pe >= 0 ? pe : CL_NO_RANK, 0);
  e->request = (uintptr_t)address;
  cl_moved(t, bytes, bytes);
}

CL_INLINE void cl_together(cl_thread *t, uint64_t object, int root) {
  cl_aim(t, CL_OP_COLLECTIVE, object, root, 0)->bytes = 0;
}

CL_INLINE void cl_allocated(cl_thread *t, void *address, void *old, size_t count, size_t size) {
  cl_relate(t, CL_OP_ALLOCATE, (uintptr_t)address, (uintptr_t)old);
  if (__builtin_mul_overflow(count, size, &t->event->bytes))
    t->event->bytes = UINT64_MAX;
}

#ifdef CL_HAS_shmem_team_n_pes
static inline cl_pe_set cl_team(shmem_team_t team) {
  return (cl_pe_set){CL_HANDLE(team), PSHMEM(team_n_pes)(team), PSHMEM(team_my_pe)(team)};
}

static void cl_describe_team(cl_thread *t, uint64_t parent, shmem_team_t team) {
  shmem_team_t world = CL_TEAM_WORLD;
  if (team == SHMEM_TEAM_INVALID || world == SHMEM_TEAM_INVALID)
    return;
  cl_members members = {0};
  for (int pe = 0, size = PSHMEM(team_n_pes)(team); pe < size; pe++) {
    int translated = team == world ? pe : PSHMEM(team_translate_pe)(team, pe, world);
    cl_add_member(t, &members, translated >= 0 ? translated : CL_OUTSIDE_RANK);
  }
  cl_end_members(t, &members);
  cl_relate(t, CL_OP_NEW_GROUP, parent, CL_HANDLE(team));
  t->event->peer = members.ranges;
  t->event->detail = 0;
}

static void cl_describe_predefined(cl_thread *t, shmem_team_t team, const char *name) {
  if (team == SHMEM_TEAM_INVALID)
    return;
  cl_describe_team(t, 0, team);
  cl_add_text(t, CL_OP_NAME, CL_HANDLE(team), name);
}
#endif

/* The profiler's start counts as part of init. A second init does nothing. */
static void cl_shmem_began(cl_thread *t) {
  if (cl_shmem_open)
    return;
  cl_shmem_open = true;
  cl_pe = PSHMEM(my_pe)();
  cl_pes = PSHMEM(n_pes)();
  char name[1024] = "", version[sizeof name + 64];
  int major = 0, minor = 0;
  PSHMEM(info_get_name)(name);
  PSHMEM(info_get_version)(&major, &minor);
  snprintf(version, sizeof version, "OpenSHMEM %d.%d, %s", major, minor, name);
  cl_start_worker(cl_pe, cl_pes);
  cl_stop(t);
  cl_add_text(t, CL_OP_INIT, 0, version);
  cl_adopt_mpi(t);
#ifdef CL_HAS_shmem_team_n_pes
  cl_describe_predefined(t, CL_TEAM_WORLD, "SHMEM_TEAM_WORLD");
  cl_describe_predefined(t, CL_TEAM_SHARED, "SHMEM_TEAM_SHARED");
#endif
}

#endif
