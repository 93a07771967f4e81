#include "record/ring.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/budget.h"
#include "base/clock.h"
#include "base/message.h"
#include "base/state.h"
#include "record/thread.h"
#include "worker/worker.h"

/* Every ring has addresses for LARGE records. The first thread uses them all, and
 * so do the first few others to fill a SMALL part; the rest keep to that part. */
enum { SMALL = 1 << 10, LARGE = 1 << 14, MAX_LARGE_RINGS = 4 };
/* Before the worker starts, a ring grows instead of waiting, up to 64 MiB. */
enum { MAX_EARLY_RECORDS = 1 << 20 };
enum { BATCHES_IN_A_RING = 8 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool frozen; /* the worker reads the rings, so they cannot move */
static int large_rings;
bool cl_has_several_rings;

static void resize(cl_thread *t, uint64_t records) {
  CL_STORE(t->ring.mask, records - 1);
  t->batch_mask = (records < LARGE ? records : LARGE) / BATCHES_IN_A_RING - 1;
}

static bool may_be_large(void) {
  return CL_LOAD(large_rings) < MAX_LARGE_RINGS &&
         __atomic_fetch_add(&large_rings, 1, __ATOMIC_RELAXED) < MAX_LARGE_RINGS;
}

static cl_thread *take_over_or_make(void) {
  for (cl_ring *ring = cl_shared.rings; ring; ring = ring->next) {
    cl_thread *t = (cl_thread *)((char *)ring - offsetof(cl_thread, ring));
    if (!CL_LOAD(t->owned))
      return t;
  }
  cl_thread *t = cl_map(NULL, sizeof *t);
  if (!t)
    return NULL;
  t->event = t->ring.records = cl_map(NULL, LARGE * sizeof(cl_event));
  if (!t->event) {
    cl_unmap(t, sizeof *t);
    return NULL;
  }
  resize(t, !cl_shared.rings && may_be_large() ? LARGE : SMALL);
  t->ring.next = cl_shared.rings;
  if (t->ring.next)
    CL_STORE(cl_has_several_rings, true);
  CL_STORE(cl_shared.rings, &t->ring);
  return t;
}

cl_thread *cl_take_ring(void) {
  pthread_mutex_lock(&lock);
  cl_thread *t = take_over_or_make();
  if (t) {
    t->owned = true;
    CL_STORE(t->ring.thread, (uint64_t)syscall(SYS_gettid));
  }
  pthread_mutex_unlock(&lock);
  return t;
}

void cl_freeze_rings(void) {
  pthread_mutex_lock(&lock);
  CL_STORE(frozen, true);
  pthread_mutex_unlock(&lock);
}

static bool double_ring(cl_thread *t) {
  size_t records = t->ring.mask + 1, bytes = records * sizeof(cl_event);
  if (records >= LARGE) {
    cl_event *larger = records < MAX_EARLY_RECORDS ? cl_map(NULL, 2 * bytes) : NULL;
    if (!larger)
      return false;
    memcpy(larger, t->ring.records, bytes);
    cl_unmap(t->ring.records, bytes);
    t->ring.records = larger;
  }
  resize(t, 2 * records);
  return true;
}

/* Makes room while there is no worker. Returns false once there is one. */
static bool grow(cl_thread *t) {
  pthread_mutex_lock(&lock);
  bool early = !frozen;
  if (early && t->ring.head > t->ring.mask && !double_ring(t)) {
    cl_note("!too many calls came before init: some of them were not recorded");
    t->ring.head -= t->batch_mask + 1;
  }
  pthread_mutex_unlock(&lock);
  return early;
}

/* Waking the worker costs as much as a thousand calls, so it is left until the last
 * batch that fits without a wait. */
static void make_room(cl_thread *t) {
  cl_ring *ring = &t->ring;
  uint64_t records = ring->mask + 1, batch = t->batch_mask + 1, end = ring->head + batch;
  bool crowded = end + batch - CL_LOAD(ring->tail) > records;
  if (!crowded || (!CL_LOAD(frozen) && grow(t)))
    return;
  if (records < LARGE && may_be_large()) {
    cl_await_drain(ring, ring->head); /* only an empty ring can change its size */
    resize(t, LARGE);
  } else {
    cl_await_drain(ring, end - records);
  }
}

void cl_hand_over(cl_thread *t) {
  int saved = errno;
  if (!cl_is_off())
    make_room(t);
  t->event = &t->ring.records[t->ring.head & t->ring.mask];
  errno = saved;
}

void cl_add_data(cl_thread *t, const void *data, size_t length) {
  for (size_t done = 0; done < length; done += CL_PAYLOAD_BYTES) {
    size_t part = length - done < CL_PAYLOAD_BYTES ? length - done : CL_PAYLOAD_BYTES;
    if (t->event->op == CL_OP_CALL && !(t->event->flags & CL_CONTINUED))
      t->event->op = CL_OP_HEAD; /* its caller is no room for payload */
    cl_event *e = cl_add(t, CL_OP_DATA);
    memcpy((char *)e + offsetof(cl_event, caller), (const char *)data + done, part);
    e->peer = (int32_t)part;
  }
}

void cl_annotate(cl_thread *t, uint8_t op, const void *data, size_t length) {
  if (!t)
    return;
  cl_event interrupted = *t->event;
  t->event->enter = t->event->exit = cl_ticks();
  t->event->op = CL_OP_CALL;
  t->event->flags = CL_CONTINUED;
  cl_add_data(t, data, length);
  cl_add(t, op);
  cl_publish(t);
  if (t->place.frame)
    *t->event = interrupted;
}
