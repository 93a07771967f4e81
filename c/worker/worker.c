#include "worker/worker.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/message.h"
#include "base/state.h"
#include "base/tables.h"
#include "base/unprofiled.h"
#include "worker/go_resources.h"
#include "worker/golang.h"
#include "worker/sampling.h"
#include "worker/threads.h"

/* shim/: each returns the nanoseconds until it wants its next step, or -1 if
 * recording has to stop. */
long commlensStart(void *process, void *own);
long commlensStep(void);
int commlensFinalized(void);
void commlensStop(void);

/* The library's code lies between these two; own_code.ld defines them for the archive. */
#pragma GCC visibility push(hidden)
extern const char __ehdr_start[], _fini[];
#pragma GCC visibility pop

/* How long a caller waits for the worker, in tenths of a second. They are
 * counted one by one, so a job that was suspended has not used them up. */
enum {
  START_WAIT = 300,
  DRAIN_WAIT = 600,
  FINALIZE_WAIT = 1200,
  EXIT_WAIT = 100,
  SIGNAL_WAIT = 50
};

static bool never_started; /* Go, so every thread of the profiler's ends */

static uint32_t wakes, steps; /* futexes: to the worker, and back */
static uint32_t waiters;      /* threads asleep on steps */
static uint64_t save_asked;   /* a serial number, the reason and the code */
static uint32_t save_done;    /* the serial number last served */
static bool finalized;        /* as of the last save */

static void futex_wait(uint32_t *word, uint32_t seen, long ns) {
  struct timespec limit = {ns / 1000000000, ns % 1000000000};
  syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, seen, &limit, NULL, 0);
}

static void futex_wake(uint32_t *word) {
  syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

static void wake_worker(void) {
  __atomic_add_fetch(&wakes, 1, __ATOMIC_SEQ_CST);
  futex_wake(&wakes);
}

static void end_step(void) {
  __atomic_add_fetch(&steps, 1, __ATOMIC_SEQ_CST);
  if (__atomic_load_n(&waiters, __ATOMIC_SEQ_CST))
    futex_wake(&steps);
}

/* Sleeps until the step after the one seen, or for a tenth of a second, which
 * it takes from *patience. A deadline keeps a fast timer signal from renewing it. */
static void await_step(uint32_t seen, int *patience) {
  uint64_t deadline = cl_system_ns(CLOCK_MONOTONIC) + 100000000;
  struct timespec limit = {(time_t)(deadline / 1000000000), (long)(deadline % 1000000000)};
  __atomic_add_fetch(&waiters, 1, __ATOMIC_SEQ_CST);
  long result;
  do
    result = syscall(SYS_futex, &steps, FUTEX_WAIT_BITSET_PRIVATE, seen, &limit, NULL,
                     FUTEX_BITSET_MATCH_ANY);
  while (result < 0 && errno == EINTR);
  *patience -= result < 0 && errno == ETIMEDOUT;
  __atomic_sub_fetch(&waiters, 1, __ATOMIC_SEQ_CST);
}

static void give_up(const char *reason) {
  cl_note("!recording stopped early: %s", reason);
  if (cl_turn_off())
    cl_warn("rank %d goes on unprofiled: %s", cl_shared.rank, reason);
  end_step(); /* for those who wait */
}

void cl_await_drain(cl_ring *ring, uint64_t position) {
  for (int patience = DRAIN_WAIT; !cl_is_off();) {
    uint32_t seen = CL_LOAD(steps);
    wake_worker();
    if (CL_LOAD(ring->tail) >= position)
      return;
    if (patience <= 0 || !cl_is_own_process())
      give_up("the profiler's thread did not answer while a buffer was full");
    else
      await_step(seen, &patience);
  }
}

bool cl_save(int reason, int code) {
  if (!cl_is_running())
    return false;
  int saved = errno;
  uint64_t old = CL_LOAD(save_asked), asked;
  do
    asked = ((old >> 40) + 1) << 40 | (uint64_t)reason << 32 | (uint32_t)code;
  while (!__atomic_compare_exchange_n(&save_asked, &old, asked, false, __ATOMIC_SEQ_CST,
                                      __ATOMIC_SEQ_CST));
  wake_worker();
  int patience = reason == CL_SAVE_FINALIZE ? FINALIZE_WAIT
                 : reason == CL_SAVE_SIGNAL ? SIGNAL_WAIT
                                            : EXIT_WAIT;
  for (;;) {
    uint32_t seen = CL_LOAD(steps);
    if (CL_LOAD(save_done) >= asked >> 40 || patience <= 0 || cl_is_off())
      break;
    await_step(seen, &patience);
  }
  errno = saved;
  return !CL_LOAD(finalized);
}

static uint64_t ticks_per_call(void) {
  enum { CALLS = 128, RECORD_AND_JUMP_PERCENT = 125 };
  uint64_t least = UINT64_MAX;
  for (int round = 0; round < 3; round++) {
    uint64_t start = cl_ticks(), end = start;
    for (int i = 0; i < 2 * CALLS; i++)
      end = cl_ticks();
    least = end - start < least ? end - start : least;
  }
  return least * RECORD_AND_JUMP_PERCENT / 100 / CALLS;
}

__attribute__((constructor(CL_EARLY))) static void note_directory(void) {
  static char directory[PATH_MAX];
  int saved = errno;
  cl_shared.directory = getcwd(directory, sizeof directory);
  errno = saved;
}

static long start_go(void) {
  struct rlimit files;
  bool limit_known = getrlimit(RLIMIT_NOFILE, &files) == 0;
  const char *obstacle = cl_start_go(give_up);
  if (obstacle) {
    cl_warn_unprofiled("the job runs unprofiled: %s", obstacle);
    never_started = true;
    return -1;
  }
  cl_shared.functions = cl_functions;
  cl_shared.environ = environ;
  cl_shared.call_ticks = ticks_per_call();
  cl_shared.now = cl_clock_now();
  struct { /* profiler/rank/rank.go's Own */
    const char *code[2];
    pid_t threads[CL_LENGTH(cl_first_threads)];
  } own = {.code = {__ehdr_start, _fini}};
  memcpy(own.threads, cl_first_threads, sizeof own.threads);
  long next = commlensStart(&cl_shared, &own);
  if (limit_known)
    setrlimit(RLIMIT_NOFILE, &files); /* Go has raised it */
  return next;
}

/* Since Linux 6.12, a thread that asks for a short time slice runs as soon as it wakes,
 * and not at the next tick. The threads that it starts inherit that. */
static void ask_to_run_at_once(void) {
  struct {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime_ns, deadline_ns, period_ns;
  } attributes;
  if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) == 0 &&
      attributes.policy == SCHED_OTHER) {
    attributes.runtime_ns = 500000;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
  }
}

static void *work(void *unused) {
  ask_to_run_at_once();
  cl_leave_descriptors();
  if (start_go() >= 0)
    cl_advance(CL_STARTING, CL_RUNNING);
  else
    cl_turn_off();
  prctl(PR_SET_TIMERSLACK, 1); /* all ranks' workers wake at the same moments */
  end_step();
  cl_prepare_sampling();
  while (!cl_is_off()) {
    uint32_t seen = CL_LOAD(wakes);
    uint64_t asked = CL_LOAD(save_asked);
    bool saving = asked >> 40 != save_done;
    cl_shared.reason = saving ? (uint8_t)(asked >> 32) : CL_SAVE_NOTHING;
    cl_shared.code = (int32_t)asked;
    cl_shared.now = cl_clock_now();
    long next = commlensStep();
    if (next >= 0 && cl_go_is_on_reserve()) {
      cl_note("!recording stopped early: " CL_SHORT_OF_MEMORY);
      commlensStop();
      give_up(CL_SHORT_OF_MEMORY);
    }
    if (next < 0)
      cl_turn_off();
    else if (saving)
      CL_STORE(finalized, commlensFinalized() != 0);
    CL_STORE(save_done, (uint32_t)(asked >> 40));
    end_step();
    if (next > 0)
      futex_wait(&wakes, seen, next);
  }
  return unused;
}

bool cl_start_worker(void) {
  bool created = cl_start_thread(work, NULL);
  if (!created) {
    cl_turn_off();
    cl_warn_unprofiled("the job runs unprofiled: no thread can be started; see ulimit -u and -v");
  }
  for (int patience = START_WAIT;;) {
    uint32_t seen = CL_LOAD(steps);
    if (!cl_is_starting())
      break;
    if (patience <= 0)
      give_up("the profiler's thread did not answer while it was starting");
    await_step(seen, &patience);
  }
  if (never_started)
    cl_await_threads();
  return created && !never_started;
}
