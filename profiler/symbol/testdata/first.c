/* A unit with addresses and ranges of its own, to be linked before another. */
volatile int count;

static inline __attribute__((always_inline)) void bump(void) {
  if (__builtin_expect(count == 1, 0))
    count += 3;
  count++;
}

void first(void) { bump(); }
