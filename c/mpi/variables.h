/* The MPI's own performance variables, on request. The thread that called init
 * reads them between two of its calls, which every level of threading allows. */
#ifndef CL_MPI_VARIABLES_H
#define CL_MPI_VARIABLES_H

#include <dlfcn.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/message.h"
#include "bind/bind.h"
#include "record/ring.h"
#include "record/thread.h"

#include "handles.h"

typedef struct {
  MPI_T_pvar_handle handle;
  MPI_Datatype type;
  int count;
  size_t length;
  char text[512]; /* name, class and description, each with its NUL */
} cl_pvar;

static MPI_T_pvar_session cl_pvar_session;
static cl_pvar *cl_pvars;
static int cl_pvar_count;

static bool cl_is_wanted(const char *name) {
  for (const char *pattern = cl_shared.variables; *pattern; pattern += strlen(pattern) + 1)
    if (fnmatch(pattern, name, FNM_CASEFOLD) == 0)
      return true;
  return false;
}

/* Open MPI lists the variables of transports that it does not use, and crashes
 * when one is read. */
static bool cl_is_readable(const char *name) {
#ifdef CL_ABI_openmpi
  enum { COMPONENT_HEAD_BYTES = 148 }; /* these hold its name */
  if (strncmp(name, "pml_ob1_", 8) == 0) {
    const void *selected = cl_variable("mca_pml_base_selected_component");
    return selected && memmem(selected, COMPONENT_HEAD_BYTES, "ob1", 4);
  }
  if (strncmp(name, "mtl_psm2_", 9) == 0) {
    void *const *selected = cl_variable("ompi_mtl_base_selected_component");
    return selected && *selected && memmem(*selected, COMPONENT_HEAD_BYTES, "psm2", 5);
  }
  return strncmp(name, "mtl_", 4) != 0 && strncmp(name, "btl_", 4) != 0;
#else
  return name;
#endif
}

static const char *cl_pvar_class(int class) {
  static const struct {
    int class;
    const char *name;
  } names[] = {
      {MPI_T_PVAR_CLASS_STATE, "state"},
      {MPI_T_PVAR_CLASS_LEVEL, "level"},
      {MPI_T_PVAR_CLASS_SIZE, "size"},
      {MPI_T_PVAR_CLASS_PERCENTAGE, "percentage"},
      {MPI_T_PVAR_CLASS_HIGHWATERMARK, "high_watermark"},
      {MPI_T_PVAR_CLASS_LOWWATERMARK, "low_watermark"},
      {MPI_T_PVAR_CLASS_COUNTER, "counter"},
      {MPI_T_PVAR_CLASS_AGGREGATE, "aggregate"},
      {MPI_T_PVAR_CLASS_TIMER, "timer"},
  };
  for (size_t i = 0; i < CL_LENGTH(names); i++)
    if (names[i].class == class)
      return names[i].name;
  return "generic";
}

static bool cl_is_narrow(MPI_Datatype type) { return type == MPI_INT || type == MPI_UNSIGNED; }

static bool cl_is_number(MPI_Datatype type) {
  return cl_is_narrow(type) || type == MPI_DOUBLE || type == MPI_UNSIGNED_LONG ||
         type == MPI_UNSIGNED_LONG_LONG || type == MPI_COUNT;
}

static double cl_number(MPI_Datatype type, const void *values, int i) {
  if (cl_is_narrow(type))
    return type == MPI_INT ? (double)((const int *)values)[i] : ((const unsigned *)values)[i];
  return type == MPI_DOUBLE ? ((const double *)values)[i] : (double)((const uint64_t *)values)[i];
}

/* Takes a variable that is a number, of the process or of MPI_COMM_WORLD. */
static bool cl_open_pvar(int index, cl_pvar *v) {
  char name[128], description[256];
  int name_length = sizeof name, length = sizeof description, class, bind, continuous, ignored;
  MPI_T_enum names;
  static MPI_Comm world;
  world = MPI_COMM_WORLD;
  if (PMPI(T_pvar_get_info)(index, name, &name_length, &ignored, &class, &v->type, &names,
                            description, &length, &bind, &ignored, &continuous, &ignored) ||
      !cl_is_wanted(name) || !cl_is_readable(name) || !cl_is_number(v->type) ||
      (bind != MPI_T_BIND_NO_OBJECT && bind != MPI_T_BIND_MPI_COMM) ||
      PMPI(T_pvar_handle_alloc)(cl_pvar_session, index, &world, &v->handle, &v->count))
    return false;
  char *end = stpcpy(stpcpy(v->text, name) + 1, cl_pvar_class(class)) + 1;
  v->length = (size_t)(stpcpy(end, length > 1 ? description : "") + 1 - v->text);
  return v->count > 0 && (continuous || !PMPI(T_pvar_start)(cl_pvar_session, v->handle));
}

static void cl_read_pvars(void) {
  int saved = errno;
  for (const cl_pvar *v = cl_pvars; v < cl_pvars + cl_pvar_count; v++) {
    void *raw = calloc((size_t)v->count, sizeof(double));
    if (raw && PMPI(T_pvar_read)(cl_pvar_session, v->handle, raw) == MPI_SUCCESS) {
      double values[CL_MAX_VALUES] = {0};
      size_t kept = v->count > CL_MAX_VALUES ? 1 : (size_t)v->count;
      for (int i = 0; i < v->count; i++)
        values[kept > 1 ? i : 0] += cl_number(v->type, raw, i);
      char payload[sizeof v->text + sizeof values];
      memcpy(mempcpy(payload, v->text, v->length), values, kept * sizeof *values);
      cl_annotate(cl_self, CL_OP_VARIABLE, payload, v->length + kept * sizeof *values);
    }
    free(raw);
  }
  errno = saved;
}

/* shmem_finalize ends Open MPI too, and some calls may follow that. */
static bool cl_has_ended(void) {
  int ended = true;
  PMPI(Finalized)(&ended);
  return ended;
}

static void cl_read_pvars_when_due(void) {
  static uint64_t due_ns;
  uint64_t now = cl_system_ns(CLOCK_MONOTONIC_COARSE);
  if (now >= due_ns) {
    due_ns = now + 1000000000;
    if (!cl_has_ended())
      cl_read_pvars();
  }
}

static void cl_open_pvars(cl_thread *t) {
  int saved = errno, level = MPI_THREAD_SINGLE, count = 0;
  /* Open MPI takes this level for the program's own. */
  if (!cl_shared.variables[0] || PMPI(Query_thread)(&level) || PMPI(T_init_thread)(level, &level))
    return;
  if (!PMPI(T_pvar_get_num)(&count) && !PMPI(T_pvar_session_create)(&cl_pvar_session))
    cl_pvars = calloc((size_t)count + 1, sizeof *cl_pvars);
  for (int i = 0; cl_pvars && i < count; i++)
    cl_pvar_count += cl_open_pvar(i, &cl_pvars[cl_pvar_count]);
  if (cl_pvar_count) {
    t->between_calls = cl_read_pvars_when_due;
    cl_choose_paths(t);
  } else {
    cl_note("COMMLENS_VARIABLES names no performance variable that this MPI can report");
  }
  errno = saved;
}

static void cl_close_pvars(void) {
  if (!cl_pvars || cl_has_ended())
    return;
  cl_read_pvars();
  int saved = errno;
  cl_pvar_count = 0;
  PMPI(T_pvar_session_free)(&cl_pvar_session);
  PMPI(T_finalize)();
  free(cl_pvars);
  cl_pvars = NULL;
  errno = saved;
}

#endif
