/* The hooks on the allocator. An allocation is the runtime's if its code asks
 * for it inside an intercepted call or on a thread that it started, or if an
 * annotation encloses it. */
#include "malloc/allocations.h"

#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/interpose.h"
#include "base/message.h"
#include "base/state.h"
#include "malloc/allocation_log.h"
#include "malloc/owners.h"
#include "record/thread.h"

static __thread struct {
  uint32_t number; /* from 1; 0 until it has logged */
  uint32_t scopes; /* annotations that are open */
  bool busy;       /* in a hook: what it allocates is the profiler's */
  bool of_runtime;
} self __attribute__((tls_model("initial-exec")));

static struct {
  void *(*malloc)(size_t), *(*valloc)(size_t);
  void *(*calloc)(size_t, size_t), *(*memalign)(size_t, size_t), *(*aligned_alloc)(size_t, size_t);
  void *(*realloc)(void *, size_t);
  int (*posix_memalign)(void **, size_t, size_t);
  void (*free)(void *);
  int (*pthread_create)(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);
  int (*dlclose)(void *);
} real;

/* Returns the record of the real call that this thread is in, or null. What a
 * wrapper does before and after that call is the profiler's. */
CL_INLINE const cl_event *current_call(void) {
  const cl_thread *t = cl_self;
  return t->place.frame && t->event && t->event->exit < t->event->enter ? t->event : NULL;
}

CL_INLINE bool is_watched(void) {
  return (self.scopes || self.of_runtime || current_call()) && !self.busy &&
         CL_LOAD(cl_log_is_open);
}

static void log_here(cl_event record, const char *text) {
  static uint32_t threads;
  int saved = errno;
  bool was_busy = self.busy;
  self.busy = true;
  if (!self.number)
    self.number = __atomic_add_fetch(&threads, 1, __ATOMIC_RELAXED);
  const cl_event *call = current_call();
  record.detail = self.number;
  record.function = call ? call->function : CL_NO_FUNCTION;
  record.enter = call ? call->enter : 0;
  record.request = call ? (uintptr_t)&cl_self->ring : 0;
  cl_log(record, text);
  self.busy = was_busy;
  errno = saved;
}

/* Returns the code for which strdup, new or the like allocates. */
static uintptr_t behind(uintptr_t caller) {
  void *frames[14];
  int count = backtrace(frames, CL_LENGTH(frames)), i = 0;
  while (i < count && (uintptr_t)frames[i] != caller)
    i++;
  while (i < count && cl_owner_of((uintptr_t)frames[i]) == CL_LANGUAGE)
    i++;
  return i < count ? (uintptr_t)frames[i] : caller;
}

static void note_allocation(void *block, size_t bytes, uintptr_t caller) {
  int saved = errno;
  self.busy = true;
  cl_owner direct = cl_owner_of(caller), owner = direct;
  if (direct == CL_LANGUAGE)
    owner = cl_owner_of(caller = behind(caller));
  if ((owner != CL_APPLICATION || self.scopes) && cl_mark(block)) {
    log_here(
        (cl_event){
            .op = CL_OP_ALLOCATE, .object = (uintptr_t)block, .bytes = bytes, .caller = caller},
        NULL);
    if (direct != CL_LANGUAGE && direct != CL_LOADER) /* the worker may need their locks */
      cl_pace_log();
  }
  self.busy = false;
  errno = saved;
}

CL_INLINE void *allocated(void *block, size_t bytes, uintptr_t caller) {
  if (CL_RARE(is_watched()) && block)
    note_allocation(block, bytes, caller);
  return block;
}

/* Comes before the real free, after which another thread may get the address. */
CL_INLINE bool release(void *block, uint8_t op) {
  if (!cl_unmark(block) || self.busy || !CL_LOAD(cl_log_is_open))
    return false;
  log_here((cl_event){.op = op, .object = (uintptr_t)block}, NULL);
  return true;
}

static void *hook_malloc(size_t bytes) { return allocated(real.malloc(bytes), bytes, CL_CALLER); }
static void *hook_valloc(size_t bytes) { return allocated(real.valloc(bytes), bytes, CL_CALLER); }

static void *hook_calloc(size_t count, size_t bytes) {
  return allocated(real.calloc(count, bytes), count * bytes, CL_CALLER);
}

static void *hook_memalign(size_t alignment, size_t bytes) {
  return allocated(real.memalign(alignment, bytes), bytes, CL_CALLER);
}

static void *hook_aligned_alloc(size_t alignment, size_t bytes) {
  return allocated(real.aligned_alloc(alignment, bytes), bytes, CL_CALLER);
}

static int hook_posix_memalign(void **block, size_t alignment, size_t bytes) {
  int error = real.posix_memalign(block, alignment, bytes);
  if (!error)
    allocated(*block, bytes, CL_CALLER);
  return error;
}

static void *hook_realloc(void *old, size_t bytes) {
  bool tracked = release(old, CL_OP_MOVE);
  void *block = real.realloc(old, bytes);
  if (tracked && !block && bytes) {
    int saved = errno;
    cl_mark(old);
    errno = saved;
    log_here((cl_event){.op = CL_OP_STAY, .object = (uintptr_t)old}, NULL);
  }
  return allocated(block, bytes, CL_CALLER);
}

static void hook_free(void *block) {
  release(block, CL_OP_FREE);
  real.free(block);
}

typedef struct {
  void *(*function)(void *), *argument;
} thread_start;

static void *start_runtime_thread(void *argument) {
  thread_start start = *(thread_start *)argument;
  real.free(argument);
  self.of_runtime = true;
  return start.function(start.argument);
}

static int hook_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                               void *(*function)(void *), void *argument) {
  bool of_runtime = (self.of_runtime || current_call()) && cl_owner_of(CL_CALLER) == CL_RUNTIME;
  thread_start *start = of_runtime ? real.malloc(sizeof *start) : NULL;
  if (!start)
    return real.pthread_create(thread, attributes, function, argument);
  *start = (thread_start){function, argument};
  int error = real.pthread_create(thread, attributes, start_runtime_thread, start);
  if (error)
    real.free(start);
  return error;
}

static void report_unload(const char *name, uintptr_t start, uintptr_t end) {
  log_here((cl_event){.op = CL_OP_UNLOAD, .object = start, .bytes = end - start}, name);
}

static int close_watched(void *library) {
  self.busy = false;
  int result = real.dlclose(library);
  self.busy = true;
  return result;
}

/* The runtime opens and closes dozens of components before the worker starts,
 * and others then take their addresses. */
static int hook_dlclose(void *library) {
  if (!is_watched())
    return real.dlclose(library);
  self.busy = true;
  int result = cl_close_and_report(close_watched, library, report_unload);
  self.busy = false;
  return result;
}

/* The same spellings as profiler/config, which warns of any other. */
static bool is_asked_for(void) {
  static const char *const spellings[] = {"runtime", "1", "on", "yes", "y", "true", "t"};
  const char *text = getenv("COMMLENS_MEMORY");
  char word[9], rest;
  for (size_t i = 0; text && i < CL_LENGTH(spellings); i++)
    if (sscanf(text, "%8s %c", word, &rest) == 1 && strcasecmp(word, spellings[i]) == 0)
      return true;
  return false;
}

typedef void annotation(const char *);
static annotation *next_start, *next_stop; /* of the copy of the profiler that records */

static void start_watching(void) {
#define HOOK(name)                                                                                 \
  { #name, (void *)hook_##name, (void **)&real.name }
  static const cl_hook hooks[] = {
      HOOK(free),          HOOK(malloc), HOOK(realloc),        HOOK(calloc),         HOOK(memalign),
      HOOK(aligned_alloc), HOOK(valloc), HOOK(posix_memalign), HOOK(pthread_create), HOOK(dlclose)};
  if (!is_asked_for())
    return;
  int saved = errno;
  if (cl_stands_aside()) {
    next_start = dlsym(RTLD_NEXT, "commlens_hook_memory_start");
    next_stop = dlsym(RTLD_NEXT, "commlens_hook_memory_stop");
  } else {
    void *frame;
    backtrace(&frame, 1); /* loads the unwinder, which a hook must not do */
    cl_learn_owners();
    if (!cl_open_log())
      cl_note("the runtime's memory is not tracked: there was no room for its records");
    else if (!cl_interpose(hooks, CL_LENGTH(hooks)))
      cl_note("the runtime's memory is tracked only in part: this system keeps the allocator "
              "from being hooked");
  }
  dlerror();
  errno = saved;
}

void cl_watch_allocations(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, start_watching);
}

static void annotate(uint8_t op, annotation *const *next, const char *name) {
  cl_watch_allocations();
  if (*next)
    (*next)(name);
  if (self.busy || !CL_LOAD(cl_log_is_open))
    return;
  log_here((cl_event){.op = op}, name);
  if (op == CL_OP_REGION_BEGIN)
    self.scopes++;
  else if (self.scopes)
    self.scopes--;
  int saved = errno;
  cl_pace_log();
  errno = saved;
}

CL_EXPORT void commlens_hook_memory_start(const char *name) {
  annotate(CL_OP_REGION_BEGIN, &next_start, name);
}

CL_EXPORT void commlens_hook_memory_stop(const char *name) {
  annotate(CL_OP_REGION_END, &next_stop, name);
}
