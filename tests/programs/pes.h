/* What the OpenSHMEM programs that state their expectations have in common. */
#ifndef PES_H
#define PES_H

#include "expect.h"
#include <shmem.h>

static int me, next;

static inline void join_pes(void) {
  shmem_init();
  me = shmem_my_pe();
  next = (me + 1) % shmem_n_pes();
  open_expectations(me);
}

/* Each makes a call that moves bytes to the next PE, from it, or both ways. */
#define PUTS(bytes, ...) (expect_message("put", next, bytes), MOVES(bytes, 0, __VA_ARGS__))
#define GETS(bytes, ...) (expect_message("got", next, bytes), MOVES(0, bytes, __VA_ARGS__))
#define SWAPS(bytes, ...)                                                                          \
  (expect_message("put", next, bytes), expect_message("got", next, bytes),                         \
   MOVES(bytes, bytes, __VA_ARGS__))

#endif
