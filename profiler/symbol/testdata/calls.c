void mark(void);
volatile int sink; /* keeps calls from becoming jumps */

static inline __attribute__((always_inline)) void helper(void) {
  mark(); /* in helper */
  sink++;
}

static void hidden(void);

__attribute__((noinline)) void visible(void) {
  mark(); /* in visible */
  sink++;
}

__attribute__((noinline)) static void hidden(void) {
  mark(); /* in hidden */
  sink--;
}

int main(void) {
  visible();
  hidden();
  helper(); /* first use */
  helper(); /* second use */
  return 0;
}
