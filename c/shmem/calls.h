/* What the OpenSHMEM wrappers record. Nothing here assumes an implementation. */
#ifndef CL_SHMEM_CALLS_H
#define CL_SHMEM_CALLS_H

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/tables.h"
#include "bind/bind.h"
#include "lifecycle/lifecycle.h"
#include "record/nesting.h"
#include "record/payloads.h"
#include "record/record.h"
#include "record/ring.h"
#include "record/thread.h"

#include "flags.h"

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
  cl_moved(t, bytes, op == CL_OP_FETCH ? bytes : 0);
}

/* Making or freeing a block of the heap involves every PE. */
static inline void cl_heap_barrier(cl_thread *t, const void *block) {
  if (block) {
    if (!cl_first_block)
      cl_first_block = (uintptr_t)block;
    cl_add(t, CL_OP_COLLECTIVE);
    cl_together(t, cl_active_set(0, 0, cl_pes).object, CL_NO_RANK);
  }
}

CL_INLINE void cl_allocating(cl_thread *t, void *old, size_t count, size_t size, size_t alignment) {
  cl_event *e = cl_aim(t, CL_OP_ALLOCATE, 0, CL_POOL_SYMMETRIC, 0);
  e->request = (uintptr_t)old;
  e->detail = alignment;
  if (__builtin_mul_overflow(count, size, &e->bytes))
    e->bytes = UINT64_MAX;
}

/* The standard has no query for the heap's size. Open MPI keeps it at the end of
 * its heap module, and until version 5, which dropped ORTE, had a variable of
 * its own for it. */
static void cl_describe_heap(cl_thread *t) {
  enum { MODULE_WORDS = 12 };
  int saved = errno;
  const uint64_t *module = cl_variable("mca_memheap");
  const char *name = module && cl_variable("orte_process_info") ? "SHMEM_SYMMETRIC_HEAP_SIZE"
                                                                : "SHMEM_SYMMETRIC_SIZE";
  const char *value = getenv(name);
  char setting[96];
  snprintf(setting, sizeof setting, "%s=%s", name, value ? value : "");
  Dl_info info;
  const ElfW(Sym) *symbol = NULL;
  bool known = module && dladdr1(module, &info, (void **)&symbol, RTLD_DL_SYMENT) && symbol &&
               symbol->st_size == MODULE_WORDS * sizeof *module;
  cl_add_text(t, CL_OP_HEAP_SIZE, 0, setting);
  t->event->bytes = known ? module[MODULE_WORDS - 1] : 0;
  errno = saved;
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
  cl_start_recording(cl_pe, cl_pes);
  cl_stop(t, cl_ticks());
  cl_add_text(t, CL_OP_INIT, 0, version);
  cl_describe_heap(t);
  cl_adopt_mpi(t);
#ifdef CL_HAS_shmem_team_n_pes
  cl_describe_predefined(t, CL_TEAM_WORLD, "SHMEM_TEAM_WORLD");
  cl_describe_predefined(t, CL_TEAM_SHARED, "SHMEM_TEAM_SHARED");
#endif
}

#endif
