#include "record/counters.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/message.h"
#include "base/state.h"
#include "base/tables.h"
#include "record/ring.h"
#include "record/stalls.h"
#include "record/thread.h"

typedef struct {
  uint64_t value, enabled_ns, running_ns; /* as read() gives them; both times 0 from rdpmc */
  bool valid;
} sample;

typedef struct {
  int file;
  struct perf_event_mmap_page *page;
  sample last; /* at the end of the thread's last communication */
} counter;

static __thread struct {
  counter *list; /* null until they are opened */
  bool in_call;
} own __attribute__((tls_model("initial-exec")));

/* A high number keeps clear of those that the program expects to get. */
static int out_of_the_way(int file) {
  struct rlimit limit;
  if (file < 0 || getrlimit(RLIMIT_NOFILE, &limit) != 0)
    return file;
  int moved = fcntl(file, F_DUPFD_CLOEXEC, limit.rlim_cur < 4096 ? limit.rlim_cur / 4 * 3 : 3072);
  if (moved >= 0)
    close(file);
  return moved >= 0 ? moved : file;
}

static counter open_counter(uint64_t type, uint64_t config) {
  struct perf_event_attr wanted = {.size = sizeof wanted,
                                   .type = (uint32_t)type,
                                   .config = config,
                                   .exclude_kernel = 1,
                                   .exclude_hv = 1,
                                   .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED |
                                                  PERF_FORMAT_TOTAL_TIME_RUNNING};
  counter c = {.file = out_of_the_way(
                   (int)syscall(SYS_perf_event_open, &wanted, 0, -1, -1, PERF_FLAG_FD_CLOEXEC))};
  if (c.file < 0) {
    cl_note("a thread could not open its counters, and has no values for them: %s",
            strerror(errno));
  } else if (type != PERF_TYPE_SOFTWARE) {
    void *page = mmap(NULL, (size_t)getpagesize(), PROT_READ, MAP_SHARED, c.file, 0);
    c.page = page == MAP_FAILED ? NULL : page;
  }
  return c;
}

/* Works while the kernel permits it and the counter has never been multiplexed. */
static sample read_register(const volatile struct perf_event_mmap_page *page) {
#if defined(__x86_64__)
  uint32_t version = page->lock, index = page->index;
  if (page->cap_user_rdpmc && index && page->time_enabled == page->time_running) {
    unsigned spare = 64 - page->pmc_width;
    int64_t offset = page->offset;
    int64_t count = (int64_t)(__builtin_ia32_rdpmc((int)index - 1) << spare) >> spare;
    return (sample){.value = (uint64_t)(offset + count), .valid = page->lock == version};
  }
#endif
  (void)page;
  return (sample){.valid = false};
}

static sample read_counter(const counter *c) {
  sample s = c->page ? read_register(c->page) : (sample){.valid = false};
  if (!s.valid && c->file >= 0)
    s.valid = read(c->file, &s, offsetof(sample, valid)) == offsetof(sample, valid);
  return s;
}

/* A counter that shared its register is scaled up, as perf does, but only if it
 * ran for a quarter of the burst. */
static uint64_t between(sample from, sample to) {
  uint64_t count = to.value - from.value, ran = to.running_ns - from.running_ns;
  uint64_t missed = (to.enabled_ns - to.running_ns) - (from.enabled_ns - from.running_ns);
  if (!from.valid || !to.valid || (missed && (!from.enabled_ns || missed / 3 >= ran)))
    return CL_NO_COUNT;
  return missed ? count + (uint64_t)((double)count * (double)missed / (double)ran) : count;
}

static void note_counts(void) {
  int saved = errno;
  uint64_t counts[CL_MAX_COUNTERS];
  for (size_t i = 0; i < cl_shared.counter_count; i++)
    counts[i] = between(own.list[i].last, read_counter(&own.list[i]));
  cl_annotate(cl_self, CL_OP_COUNTERS, counts, cl_shared.counter_count * sizeof *counts);
  errno = saved;
}

void cl_end_burst(uint16_t function) {
  own.in_call = !cl_is_of_class(function, "local");
  if (cl_is_cpu_clock_too_costly() && cl_is_running() && !CL_LOAD(cl_shared.counter_count)) {
    cl_self->counting = false;
    cl_choose_paths(cl_self);
  }
  if (own.in_call && own.list && !cl_is_off())
    note_counts();
  if (own.in_call && !cl_is_off())
    cl_note_stall();
}

void cl_begin_burst(void) {
  size_t count = CL_LOAD(cl_shared.counter_count);
  if (!own.in_call || !CL_LOAD(cl_shared.tracing) || cl_is_off())
    return;
  own.in_call = false;
  cl_watch_burst();
  if (!count)
    return;
  int saved = errno;
  if (!own.list && (own.list = calloc(count, sizeof *own.list)))
    for (size_t i = 0; i < count; i++)
      own.list[i] = open_counter(cl_shared.counters[2 * i], cl_shared.counters[2 * i + 1]);
  for (size_t i = 0; own.list && i < count; i++)
    own.list[i].last = read_counter(&own.list[i]);
  errno = saved;
}

void cl_close_counters(void) {
  for (size_t i = 0; own.list && i < cl_shared.counter_count; i++) {
    if (own.list[i].page)
      munmap(own.list[i].page, (size_t)getpagesize());
    if (own.list[i].file >= 0)
      close(own.list[i].file);
  }
  free(own.list);
  own.list = NULL;
}
