#include "malloc/allocation_log.h"

#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "base/budget.h"
#include "base/message.h"
#include "base/shared.h"
#include "base/state.h"
#include "worker/worker.h"

#define LONGEST_TEXT 255
#define PACED_RECORDS (4 * CL_CHUNK_RECORDS)
#define MAX_RECORDS (1 << 22) /* 256 MiB: nothing drains the log during init */

bool cl_log_is_open;
static pid_t owner;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static cl_ring progress;
static cl_chunk *oldest, *newest;
static uint64_t oldest_end = CL_CHUNK_RECORDS;

static void close_log(void) { CL_STORE(cl_log_is_open, false); }

static void run_out(void) {
  close_log();
  cl_note("tracking of the runtime's memory stopped early: there was no room for its records");
}

bool cl_open_log(void) {
  owner = getpid();
  oldest = newest = cl_map(NULL, sizeof *newest);
  if (!newest || pthread_atfork(NULL, NULL, close_log) != 0)
    return false;
  cl_shared.log_start = newest;
  CL_STORE(cl_shared.log, &progress);
  CL_STORE(cl_log_is_open, true);
  return true;
}

/* The worker has left a chunk once it has taken a record of the next. */
static cl_chunk *fresh_chunk(void) {
  cl_chunk *spare = NULL;
  for (; CL_LOAD(progress.tail) > oldest_end; oldest_end += CL_CHUNK_RECORDS) {
    if (spare)
      cl_unmap(spare, sizeof *spare);
    spare = oldest;
    oldest = oldest->next;
  }
  if (spare || progress.head - CL_LOAD(progress.tail) >= MAX_RECORDS)
    return spare;
  return cl_map(NULL, sizeof *spare);
}

static void append(const cl_event *record) {
  size_t place = progress.head % CL_CHUNK_RECORDS;
  if (!cl_log_is_open)
    return;
  if (place == 0 && progress.head) {
    if (cl_is_off()) {
      close_log();
      return;
    }
    if (!(newest->next = fresh_chunk())) {
      run_out();
      return;
    }
    newest = newest->next;
    if (cl_is_running())
      cl_await_drain(&progress, 0); /* only wakes the worker */
  }
  newest->records[place] = *record;
  CL_STORE(progress.head, progress.head + 1);
}

void cl_log(cl_event record, const char *text) {
  if (pthread_mutex_trylock(&lock) != 0) {
    if (getpid() != owner) /* a child, whose handler has yet to run: the holder is gone */
      return;
    pthread_mutex_lock(&lock);
  }
  size_t length = text ? strnlen(text, LONGEST_TEXT) : 0;
  for (size_t done = 0; done < length; done += CL_PAYLOAD_BYTES) {
    size_t part = length - done < CL_PAYLOAD_BYTES ? length - done : CL_PAYLOAD_BYTES;
    cl_event data = {.op = CL_OP_DATA, .peer = (int32_t)part};
    memcpy((char *)&data + offsetof(cl_event, caller), text + done, part);
    append(&data);
  }
  append(&record);
  pthread_mutex_unlock(&lock);
}

void cl_pace_log(void) {
  uint64_t tail = CL_LOAD(progress.tail), head = CL_LOAD(progress.head);
  if (CL_RARE(head - tail > PACED_RECORDS) && cl_is_running())
    cl_await_drain(&progress, head);
}

/* One bit for every 8 bytes, in a map for each GiB that holds a block. Only the
 * pages in use take memory, and the application's frees need no lock. */
#define MAP_COUNT (1 << 18)
#define MAP_WORDS (1 << 21)
static uint64_t **maps;

static void *made(void *place, size_t bytes) {
  void **slot = place, *found = CL_LOAD(*slot), *fresh = found ? NULL : cl_map(NULL, bytes);
  if (!fresh)
    return found;
  if (__atomic_compare_exchange_n(slot, &found, fresh, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
    return fresh;
  cl_unmap(fresh, bytes);
  return found;
}

bool cl_mark(const void *block) {
  uintptr_t address = (uintptr_t)block;
  uint64_t **all = made(&maps, MAP_COUNT * sizeof *maps);
  uint64_t *words = all ? made(&all[(address >> 30) % MAP_COUNT], MAP_WORDS * sizeof *words) : NULL;
  if (words)
    __atomic_fetch_or(&words[(address >> 9) % MAP_WORDS], 1ull << (address >> 3 & 63),
                      __ATOMIC_RELAXED);
  else
    run_out();
  return words;
}

bool cl_unmark(const void *block) {
  uintptr_t address = (uintptr_t)block;
  uint64_t **all = CL_LOAD(maps), bit = 1ull << (address >> 3 & 63);
  uint64_t *words = all ? CL_LOAD(all[(address >> 30) % MAP_COUNT]) : NULL;
  uint64_t *word = words ? &words[(address >> 9) % MAP_WORDS] : NULL;
  return word && CL_LOAD(*word) & bit && __atomic_fetch_and(word, ~bit, __ATOMIC_RELAXED) & bit;
}
