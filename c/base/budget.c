#include "base/budget.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/shared.h"

static size_t taken = CL_FIXED_SPACE;

size_t cl_budget_left(void) {
  struct rlimit space = {.rlim_cur = RLIM_INFINITY}, data = space;
  getrlimit(RLIMIT_AS, &space);
  getrlimit(RLIMIT_DATA, &data);
  size_t limit = space.rlim_cur < data.rlim_cur ? space.rlim_cur : data.rlim_cur;
  size_t budget = limit / CL_LIMIT_SHARE, used = CL_LOAD(taken);
  return budget > used ? budget - used : 0;
}

void cl_unmap(void *memory, size_t bytes) {
  int saved = errno;
  syscall(SYS_munmap, memory, bytes);
  __atomic_sub_fetch(&taken, bytes, __ATOMIC_RELAXED);
  errno = saved;
}

/* After mlockall(MCL_FUTURE) a new mapping is locked, and filled once it is
 * accessible. So it is unlocked first, and uses none of the job's ulimit -l. */
static bool open_unlocked(void *memory, size_t bytes) {
  syscall(SYS_munlock, memory, bytes);
  syscall(SYS_madvise, memory, bytes, MADV_NOHUGEPAGE);
  return syscall(SYS_mprotect, memory, bytes, PROT_READ | PROT_WRITE) == 0;
}

void *cl_map(void *address, size_t bytes) {
  if (bytes > cl_budget_left())
    return NULL;
  int saved = errno;
  void *memory = (void *)syscall(SYS_mmap, address, bytes, (long)PROT_NONE,
                                 (long)(MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE), -1L, 0L);
  if (memory == MAP_FAILED) {
    memory = NULL;
  } else {
    __atomic_add_fetch(&taken, bytes, __ATOMIC_RELAXED);
    if ((address && memory != address) || !open_unlocked(memory, bytes)) {
      cl_unmap(memory, bytes);
      memory = NULL;
    }
  }
  errno = saved;
  return memory;
}
