extern "C" void mark(void);
volatile int sink, rarely;

namespace halo {
struct Plan {
  int left, right, up, down;
  __attribute__((always_inline)) void exchange() {
    if (__builtin_expect(rarely == 0, 0)) {
      mark(); // in exchange
      sink += left;
    }
    sink++;
  }
};

// This has no linkage name, so the entries that enclose it name it.
static inline __attribute__((always_inline)) void step() {
  Plan plan = {1, 2, 3, 4};
  plan.exchange(); // in step
#ifdef LONGER
  sink += 2;
#endif
  sink++;
}
} // namespace halo

int main() {
  halo::step(); // in main
  return 0;
}
