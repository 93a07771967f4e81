extern "C" void mark();
volatile int sink;

namespace physics {
template <class T> struct Grid {
  __attribute__((noinline)) void exchange(T) {
    mark(); // in exchange
    sink = 1;
  }
};
static inline __attribute__((always_inline)) void local() {
  mark(); // in local
  sink = 2;
}
} // namespace physics

int main() {
  physics::Grid<double>().exchange(1);
  physics::local();
}
