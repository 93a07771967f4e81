#include "bind/bind.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/message.h"
#include "base/modules.h"
#include "base/state.h"
#include "base/tables.h"
#include "base/unprofiled.h"
#include "bind/loading.h"
#include "bind/lookup.h"
#include "bind/providers.h"
#include "bind/unwrapped.h"
#include "bind/weak.h"
#include "record/thread.h"

typedef struct {
  unsigned first, end; /* its symbols */
  const char *twin_prefix, *landmark;
  void *library;
  const cl_backend *backend; /* null if its calls pass unrecorded */
  bool bound;
} family;

static family mpi = {0, CL_MPI_SYMBOLS, "P", "MPI_Initialized", NULL, NULL, false};
static family shmem = {CL_MPI_SYMBOLS, CL_C_SYMBOLS, "p", "shmem_barrier_all", NULL, NULL, false};

/* The library that implements MPI, which a tool ahead of it may not be. */
static void *find_library(const family *f) {
  void *library = f == &mpi ? cl_library_with("PMPI_Initialized") : NULL;
  return library ? library : cl_library_with(f->landmark);
}

static const char *path_of(void *library) {
  struct link_map *map;
  return dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 ? map->l_name : "?";
}

/* Intel MPI, MVAPICH and Cray MPICH share MPICH's ABI, of which MPIR_Dup_fn is part. */
static const char *abi_of(const family *f) {
  if (f == &shmem)
    return "shmem";
  if (strstr(path_of(f->library), "libmpi_abi"))
    return "mpiabi";
  if (dlsym(f->library, "ompi_mpi_comm_world"))
    return "openmpi";
  return dlsym(f->library, "MPIR_Dup_fn") ? "mpich" : "unknown";
}

static const cl_backend *find_backend(const family *f) {
  const char *abi = abi_of(f);
  for (const cl_backend *const *backend = cl_backends; *backend; backend++)
    if (strcmp((*backend)->abi, abi) == 0)
      return *backend;
  cl_warn_unprofiled("this build has no wrappers for %s (ABI: %s), so the job runs unprofiled; "
                     "`commlens doctor` lists the libraries that it supports",
                     path_of(f->library), abi);
  return NULL;
}

/* Reports whether an address lies in a module other than a profiler. */
static bool is_foreign(void *address) {
  cl_module module = cl_module_of((uintptr_t)address);
  return module.path && !module.is_self &&
         module.path != cl_module_of((uintptr_t)dlsym(RTLD_DEFAULT, CL_MARK)).path;
}

/* Returns the file of another tool that takes a function before this one. */
static const char *tool_ahead(unsigned symbol) {
  void *first = dlsym(RTLD_DEFAULT, cl_symbol_names[symbol]);
  if (first == cl_real[0][symbol] || !is_foreign(first) || cl_lies_in_stand_in(first))
    return NULL;
  Dl_info info;
  const ElfW(Sym) *definition = NULL;
  /* A program that takes a function's address lends it one of its own. */
  if (!dladdr1(first, &info, (void **)&definition, RTLD_DL_SYMENT) || !definition ||
      definition->st_shndx == SHN_UNDEF)
    return NULL;
  return info.dli_fname;
}

static void install(const cl_backend *backend) {
  const char *other = NULL;
  int behind = 0;
  for (const cl_wrapper *w = backend->wrappers; w < backend->wrappers + backend->count; w++) {
    if (!cl_real[0][w->symbol] || cl_is_left_to_others(w->symbol))
      continue;
    const char *tool = tool_ahead(w->symbol);
    if (tool) {
      other = tool;
      behind++;
    }
    if (tool || w->through_twin)
      CL_STORE(cl_entry[CL_SYMBOLS + w->symbol], tool ? w->wrapper : w->through_twin);
    CL_STORE(cl_entry[w->symbol], w->wrapper);
  }
  if (other)
    cl_note("%s takes %d functions first: both tools see them, but their sites lie in that file "
            "and its own calls of them count too; load commlens first to avoid this",
            other, behind);
}

static void twin_name(char *name, size_t size, const family *f, unsigned symbol) {
  snprintf(name, size, "%s%s", f->twin_prefix, cl_symbol_names[symbol]);
}

static bool exists_globally(const char *name) { return dlsym(RTLD_NEXT, name); }

/* A plugin also sees libraries that are not global. Fortran and OpenSHMEM have
 * their own, which take a slower search. */
static bool exists_anywhere(const char *name) {
  if (cl_next_definition(mpi.library, name))
    return true;
  return !(mpi.library && strstr(name, "MPI")) && cl_library_with(name);
}

static void bind_family(family *f) {
  static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
  if (CL_LOAD(f->bound))
    return;
  pthread_mutex_lock(&lock);
  if (!f->bound && (f->library = find_library(f))) {
    const cl_backend *backend = cl_stands_aside() ? NULL : find_backend(f);
    for (unsigned symbol = f->first; backend && symbol < f->end; symbol++) {
      char twin[128];
      twin_name(twin, sizeof twin, f, symbol);
      cl_real[0][symbol] = cl_next_definition(f->library, cl_symbol_names[symbol]);
      void *direct = cl_next_definition(f->library, twin);
      cl_real[1][symbol] = direct ? direct : cl_real[0][symbol];
    }
    if (backend) {
      install(backend);
      cl_note_unwrapped(f->library);
    }
    cl_clear_weak_references(exists_anywhere); /* of a plugin that has brought the library in */
    f->backend = backend;
    CL_STORE(f->bound, true);
  }
  pthread_mutex_unlock(&lock);
}

/* A library ahead of the profiler takes every call, so no stub would ever run. */
static void check_order(const char *twin) {
  void *first = dlsym(RTLD_DEFAULT, twin);
  Dl_info library;
  if (is_foreign(first) && !dlsym(RTLD_NEXT, twin) && !cl_stands_aside() && dladdr(first, &library))
    cl_warn_unprofiled(
        "the calls of %s are not recorded, since it was loaded first; link -lcommlens "
        "ahead of it, or preload the profiler",
        library.dli_fname);
}

__attribute__((constructor(CL_EARLY))) static void on_load(void) {
  int saved = errno;
  cl_clear_weak_references(exists_globally);
  check_order("PMPI_Initialized");
  check_order("pshmem_barrier_all");
  dlerror();
  errno = saved;
}

/* These answer a program that saw a stub, through dlsym or a weak reference that
 * is not yet cleared, and took it for a sign that the function exists. */
static int answer_no(int *flag) { return *flag = 0; }
static int answer_no_abi(int *major, int *minor) {
  *major = *minor = -1; /* the standard's answer for a library without its ABI */
  return 0;
}
static int answer_error(void) { return 15; /* an error class in every MPI */ }

static void *stand_in(const char *name) {
  if (strstr(name, "MPI_Initialized") || strstr(name, "MPI_Finalized"))
    return answer_no;
  if (strstr(name, "MPI_Abi_get_version"))
    return answer_no_abi;
  cl_warn("the program called %s, which no loaded library defines; returning an error", name);
  return answer_error;
}

/* Serves an entry that install left alone. */
static void *bind_alone(const family *f, unsigned entry) {
  unsigned symbol = entry % CL_SYMBOLS;
  char twin[128];
  twin_name(twin, sizeof twin, f, symbol);
  const char *name = entry == symbol ? cl_symbol_names[symbol] : twin;
  void *target = cl_next_definition(f->library, name), *library;
  if (!target && (library = cl_library_with(name)))
    target = dlsym(library, name);
  if (!target)
    return stand_in(name);
  /* The entry outlasts a plugin that brought the definition in. */
  dlopen(cl_module_of((uintptr_t)target).path, RTLD_LAZY | RTLD_NOLOAD);
  bool recorded = f->backend && !cl_is_left_to_others(symbol);
  if (recorded && symbol >= CL_C_SYMBOLS) {
    cl_real[0][symbol] = target;
    target = cl_fortran_wrappers[symbol - CL_C_SYMBOLS];
  } else if (recorded && entry == symbol) {
    cl_note("!%s was not recorded: commlens was built for a library that lacks it", name);
  }
  CL_STORE(cl_entry[entry], target);
  return target;
}

void *cl_bind(unsigned entry, uintptr_t caller) {
  if (entry >= 2 * CL_SYMBOLS)
    return cl_detected(entry - 2 * CL_SYMBOLS, caller);
  int saved = errno;
  unsigned symbol = entry % CL_SYMBOLS;
  family *f = symbol >= shmem.first && symbol < shmem.end ? &shmem : &mpi;
  bind_family(f);
  void *target = CL_LOAD(cl_entry[entry]);
  if (target == (void *)cl_bind_stub)
    target = bind_alone(f, entry);
  dlerror();
  errno = saved;
  return target;
}

void cl_adopt_mpi(cl_thread *t) {
  int saved = errno;
  bind_family(&mpi);
  dlerror();
  if (mpi.backend)
    mpi.backend->adopt(t);
  errno = saved;
}

/* The program holds the live copy of a variable that it refers to. */
void *cl_variable(const char *name) {
  int saved = errno;
  void *found = dlsym(RTLD_DEFAULT, name);
  if (!found && mpi.library)
    found = dlsym(mpi.library, name);
  if (!found && shmem.library)
    found = dlsym(shmem.library, name);
  dlerror();
  errno = saved;
  return found;
}

/* AddressSanitizer ends a program if any library is loaded ahead of its own. This
 * one takes no function of the sanitizer's without passing the call on. */
CL_EXPORT __attribute__((weak)) const char *__asan_default_options(void) {
  return "verify_asan_link_order=0";
}
