/* Init and sessions, and telling the worker a communicator's world ranks. */
#ifndef CL_MPI_COMMUNICATORS_H
#define CL_MPI_COMMUNICATORS_H

#include <errno.h>
#include <pthread.h>
#include <string.h>

#include "base/clock.h"
#include "base/message.h"
#include "lifecycle/lifecycle.h"
#include "record/nesting.h"
#include "record/payloads.h"
#include "record/record.h"
#include "record/thread.h"

#include "types.h"
#include "variables.h"
#include "waitall.h"

static bool cl_has_world; /* between MPI_Init and MPI_Finalize */
static bool cl_has_had_session;

#ifdef CL_HAS_MPI_Session_init
static pthread_mutex_t cl_sessions_lock = PTHREAD_MUTEX_INITIALIZER;
static MPI_Session cl_sessions[64];
static size_t cl_session_count;

static void cl_forget_session(const MPI_Session *session) {
  pthread_mutex_lock(&cl_sessions_lock);
  for (size_t i = 0; session && i < cl_session_count; i++)
    if (cl_sessions[i] == *session)
      cl_sessions[i] = cl_sessions[--cl_session_count];
  pthread_mutex_unlock(&cl_sessions_lock);
}
#endif

/* A program that has only sessions must not have MPI_COMM_WORLD touched. */
static bool cl_world_group(MPI_Group *group) {
  if (cl_has_world)
    return PMPI(Comm_group)(MPI_COMM_WORLD, group) == MPI_SUCCESS;
  bool found = false;
#ifdef CL_HAS_MPI_Session_init
  pthread_mutex_lock(&cl_sessions_lock);
  found = cl_session_count &&
          PMPI(Group_from_session_pset)(cl_sessions[0], "mpi://WORLD", group) == MPI_SUCCESS;
  pthread_mutex_unlock(&cl_sessions_lock);
#endif
  return found;
}

/* Adds the ranges of a group, and frees it. */
static void cl_add_group(cl_thread *t, cl_members *members, MPI_Group group, MPI_Group world) {
  enum { CHUNK = 512 };
  int size = 0, local[CHUNK], translated[CHUNK];
  PMPI(Group_size)(group, &size);
  for (int first = 0; first < size; first += CHUNK) {
    int count = size - first < CHUNK ? size - first : CHUNK;
    for (int i = 0; i < count; i++)
      local[i] = first + i;
    PMPI(Group_translate_ranks)(group, count, local, world, translated);
    for (int i = 0; i < count; i++)
      cl_add_member(t, members, translated[i] >= 0 ? translated[i] : CL_OUTSIDE_RANK);
  }
  cl_end_members(t, members);
  PMPI(Group_free)(&group);
}

static void cl_add_communicator(cl_thread *t, uint64_t parent, MPI_Comm comm, int32_t ranges,
                                int tag) {
  cl_relate(t, CL_OP_NEW_GROUP, parent, CL_HANDLE(comm));
  t->event->peer = ranges;
  t->event->detail = (uint32_t)tag;
}

static void cl_describe(cl_thread *t, uint64_t parent, MPI_Comm comm, int tag) {
  MPI_Group world, group;
  int saved = errno;
  if (comm != MPI_COMM_NULL && cl_world_group(&world)) {
    cl_members members = {0};
    if (PMPI(Comm_group)(comm, &group) == MPI_SUCCESS)
      cl_add_group(t, &members, group, world);
    int32_t local_ranges = members.ranges;
    if (cl_is_inter(comm) && PMPI(Comm_remote_group)(comm, &group) == MPI_SUCCESS)
      cl_add_group(t, &members, group, world);
    PMPI(Group_free)(&world);
    cl_add_communicator(t, parent, comm, local_ranges, tag);
  }
  errno = saved;
}

/* A window or a file has collectives of its own, as a duplicate would. */
static void cl_derive(cl_thread *t, MPI_Comm comm, uint64_t made, const char *name) {
  cl_relate(t, CL_OP_DUPLICATE, CL_HANDLE(comm), made);
  cl_add_text(t, CL_OP_NAME, made, name);
}

static void cl_describe_range(cl_thread *t, MPI_Comm comm, const char *name, int first, int count) {
  cl_members members = {first, 1, count, 0};
  cl_end_members(t, &members);
  cl_add_communicator(t, 0, comm, members.ranges, 0);
  cl_add_text(t, CL_OP_NAME, CL_HANDLE(comm), name);
}

static const char *cl_library_version(void) {
  static char version[16384]; /* a library of this ABI may allow more than its header */
  int length, saved = errno;
  if (!version[0])
    PMPI(Get_library_version)(version, &length);
  errno = saved;
  return version;
}

/* The profiler's start counts as part of init. */
static void cl_mpi_began(cl_thread *t, int rank, int size, bool has_world) {
  cl_learn_waitall(cl_library_version());
  cl_start_recording(rank, size);
  if (has_world)
    cl_open_pvars(t);
  cl_stop(t, cl_ticks());
  cl_add_text(t, CL_OP_INIT, 0, cl_library_version());
}

static void cl_adopt_world(cl_thread *t) {
  int initialised = 0, finalized = 0;
  PMPI(Initialized)(&initialised);
  PMPI(Finalized)(&finalized);
  if (cl_has_world || !initialised || finalized)
    return;
  cl_has_world = true;
  cl_learn_types();
  cl_learn_requests();
  int level = MPI_THREAD_MULTIPLE;
  PMPI(Query_thread)(&level);
  cl_threads_take_turns = level < MPI_THREAD_MULTIPLE && !cl_has_had_session;
  cl_describe_range(t, MPI_COMM_WORLD, "MPI_COMM_WORLD", 0, cl_size_of(MPI_COMM_WORLD));
  cl_describe_range(t, MPI_COMM_SELF, "MPI_COMM_SELF", cl_rank_in(MPI_COMM_WORLD), 1);
  MPI_Comm parent = MPI_COMM_NULL;
  PMPI(Comm_get_parent)(&parent);
  cl_describe(t, 0, parent, 0);
  if (parent != MPI_COMM_NULL)
    cl_add_text(t, CL_OP_NAME, CL_HANDLE(parent), "MPI_COMM_PARENT");
}

static void cl_initialised(cl_thread *t) {
  if (t->place.direct && !t->place.fortran_frame)
    cl_note("the program called PMPI_Init itself: calls made through PMPI_ are not recorded");
  cl_mpi_began(t, cl_rank_in(MPI_COMM_WORLD), cl_size_of(MPI_COMM_WORLD), true);
  cl_adopt_world(t);
}

#ifdef CL_HAS_MPI_Session_init
static void cl_session_began(cl_thread *t, MPI_Session session) {
  cl_has_had_session = true;
  cl_threads_take_turns = false;
  pthread_mutex_lock(&cl_sessions_lock);
  if (cl_session_count < CL_LENGTH(cl_sessions))
    cl_sessions[cl_session_count++] = session;
  pthread_mutex_unlock(&cl_sessions_lock);
  MPI_Group world;
  int rank = 0, size = 1;
  if (cl_world_group(&world)) {
    PMPI(Group_rank)(world, &rank);
    PMPI(Group_size)(world, &size);
    PMPI(Group_free)(&world);
  }
  cl_mpi_began(t, rank, size, false);
}
#endif

#endif
