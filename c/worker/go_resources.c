/* Each cl_go_X here is what the Go runtime, and zstd, get when they call X. */
#include "worker/go_resources.h"

#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/budget.h"
#include "base/shared.h"
#include "worker/threads.h"

#define RESERVE_BYTES (8 << 20)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void (*stop_recording)(const char *reason);
static void *reserve;

static _Noreturn void halt(const char *reason) {
  stop_recording(reason);
  for (;;)
    pause();
}

_Noreturn void cl_go_abort(void) { halt("its Go runtime failed"); }

bool cl_go_is_on_reserve(void) { return !CL_LOAD(reserve); }

static void *map_or_halt(void *address, size_t bytes) {
  void *memory = cl_map(address, bytes);
  void *spent = memory ? NULL : __atomic_exchange_n(&reserve, NULL, __ATOMIC_ACQ_REL);
  if (spent) {
    cl_unmap(spent, RESERVE_BYTES);
    memory = cl_map(address, bytes);
  }
  if (!memory)
    halt(CL_SHORT_OF_MEMORY);
  return memory;
}

static void *map_inaccessible(void *address, size_t bytes) {
  return (void *)syscall(SYS_mmap, address, bytes, (long)PROT_NONE,
                         (long)(MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE), -1L, 0L);
}

/* Go reserves over a gigabyte for tables that could describe any heap, and maps a
 * few pages of it. It is given unused addresses instead, far from those that the
 * kernel hands out. Returns null if they are taken, or beyond this machine's. */
static void *pretend_to_reserve(void *address, size_t bytes) {
  static uintptr_t unused = 0x3000ull << 32;
  if (!address)
    address = (void *)__atomic_fetch_add(&unused, bytes, __ATOMIC_RELAXED);
  void *trial = map_inaccessible(address, 1);
  if (trial != MAP_FAILED)
    syscall(SYS_munmap, trial, 1);
  return trial == address ? address : NULL;
}

static struct { char *start, *end; } reserved[32]; /* in earnest, where pretending failed */
static size_t reserved_count;

static void *reserve_in_earnest(size_t bytes) {
  bool allowed = bytes <= cl_budget_left() && reserved_count < CL_LENGTH(reserved);
  char *memory = allowed ? map_inaccessible(NULL, bytes) : MAP_FAILED;
  if (memory == MAP_FAILED)
    halt(CL_SHORT_OF_MEMORY);
  reserved[reserved_count].start = memory;
  reserved[reserved_count++].end = memory + bytes;
  return memory;
}

static bool is_reserved(const char *address) {
  for (size_t i = 0; i < reserved_count; i++)
    if (reserved[i].start <= address && address < reserved[i].end)
      return true;
  return false;
}

/* Go maps only anonymous memory. It reserves with its heap locked. */
void *cl_go_mmap(void *address, size_t bytes, int protection, int flags) {
  if (protection == PROT_NONE) {
    void *pretended = pretend_to_reserve(address, bytes);
    /* Go tries another address if it is not given the one that it asked for. */
    return pretended ? pretended : address ? NULL : reserve_in_earnest(bytes);
  }
  if (!(flags & MAP_FIXED))
    return map_or_halt(NULL, bytes);
  if (!is_reserved(address))
    return map_or_halt(address, bytes);
  if (syscall(SYS_mprotect, address, bytes, protection) != 0)
    halt(CL_SHORT_OF_MEMORY);
  return address;
}

/* What Go gives back is little, and may be addresses that it never had. */
int cl_go_munmap(void) { return 0; }

/* A thread that called the C library's malloc would get an arena of 64 MiB. Go
 * and zstd ask for a few blocks, again and again, so the blocks are kept. */
typedef struct block {
  struct block *next;
  size_t bytes; /* a power of two, with this header */
} block;
static block *free_blocks;

void *cl_go_malloc(size_t wanted) {
  size_t bytes = (size_t)getpagesize();
  while (bytes < wanted + sizeof(block))
    bytes *= 2;
  pthread_mutex_lock(&lock);
  block **link = &free_blocks; /* the smallest first */
  while (*link && (*link)->bytes < bytes)
    link = &(*link)->next;
  block *found = *link;
  if (found)
    *link = found->next;
  while (!found && free_blocks) { /* a growing profile has outgrown them */
    block *small = free_blocks;
    free_blocks = small->next;
    cl_unmap(small, small->bytes);
  }
  pthread_mutex_unlock(&lock);
  if (!found) {
    found = map_or_halt(NULL, bytes);
    found->bytes = bytes;
  }
  return found + 1;
}

void *cl_go_calloc(size_t count, size_t bytes) {
  return memset(cl_go_malloc(count * bytes), 0, count * bytes);
}

void cl_go_free(void *memory) {
  if (!memory)
    return;
  block *freed = (block *)memory - 1, **link = &free_blocks;
  pthread_mutex_lock(&lock);
  while (*link && (*link)->bytes < freed->bytes)
    link = &(*link)->next;
  freed->next = *link;
  *link = freed;
  pthread_mutex_unlock(&lock);
}

/* Threads that wait until Go asks for one. It has been seen to use up to seven.
 * One beyond these would bring an arena of malloc's with it. */
static struct spare {
  sem_t hired;
  void *(*function)(void *), *argument;
} spares[CL_GO_THREADS];
static size_t hired_count;

static void *await_hire(void *argument) {
  struct spare *self = argument;
  while (sem_wait(&self->hired) != 0)
    continue;
  return self->function ? self->function(self->argument) : NULL;
}

int cl_go_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                         void *(*function)(void *), void *argument) {
  (void)thread, (void)attributes; /* Go uses neither afterwards */
  size_t next = __atomic_fetch_add(&hired_count, 1, __ATOMIC_RELAXED);
  /* Go's second thread is its monitor, which would wake several times after each step, at
   * moments of its own. It is not started. Its one use here would be to take the processor
   * from a goroutine in a system call, and the worker and the writer have one each. */
  enum { MONITOR = 1 };
  if (next == MONITOR)
    return 0;
  next -= next > MONITOR;
  if (next < CL_LENGTH(spares)) {
    spares[next].function = function;
    spares[next].argument = argument;
    sem_post(&spares[next].hired);
  } else if (cl_budget_left() < CL_FIXED_SPACE || !cl_start_thread(function, argument)) {
    halt("the profiler could get no more threads; see ulimit -u");
  }
  return 0;
}

/* The C library's would call malloc. */
int cl_go_pthread_getattr_np(pthread_t self, pthread_attr_t *attributes) {
  (void)self;
  return pthread_attr_setstack(attributes, cl_own_stack(), cl_stack_bytes());
}

const char *cl_provide_for_go(void (*stop)(const char *reason)) {
  stop_recording = stop;
  reserve = cl_map(NULL, RESERVE_BYTES);
  if (!reserve)
    return CL_SHORT_OF_MEMORY;
  for (struct spare *spare = spares; spare < spares + CL_LENGTH(spares); spare++) {
    sem_init(&spare->hired, 0, 0);
    if (cl_start_thread(await_hire, spare))
      continue;
    while (spare > spares) /* these end, since the job may need every one */
      sem_post(&(--spare)->hired);
    return "the profiler cannot start its threads; see ulimit -u and the job's limit on tasks";
  }
  return NULL;
}
