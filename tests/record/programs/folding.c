/* Folds polls without a library, in states that a real run meets by chance or on other CPUs. */
#include <assert.h>
#include <string.h>

#include "record/polls.h"

enum { RECORDS = 16 };

bool cl_has_several_rings;
void cl_hand_over(cl_thread *t) { (void)t; }

static cl_event memory[1 + RECORDS]; /* the first is not the ring's */
static cl_thread t = {.event = memory + 1,
                      .batch_mask = RECORDS - 1,
                      .ring = {.records = memory + 1, .mask = RECORDS - 1}};

static void poll_at(uint64_t tick) {
  *t.event = (cl_event){.enter = tick, .exit = tick, .caller = 1, .op = CL_OP_EMPTY};
  cl_publish_poll(&t, 0);
}

int main(void) {
  for (int i = 0; i < 3; i++)
    poll_at(100);
  assert(t.ring.head == 2 && t.ring.records[1].peer == 2);

  /* On Arm, a tick can be longer than the time between two calls. */
  t.event->enter = 100;
  assert(cl_is_in_flight(&t));

  /* A signal's handler made those polls while cl_hand_over was about to do this. */
  t.event = t.ring.records;
  poll_at(101);
  assert(memcmp(memory, &(cl_event){0}, sizeof *memory) == 0);
  return 0;
}
