/* A program from before shmem_init, which the library finalizes at exit. */
#include "pes.h"

int main(void) {
  start_pes(0);
  me = _my_pe();
  next = (me + 1) % _num_pes();
  open_expectations(me);
  long *remote = shmalloc(sizeof *remote);
  CASE("old names") {
    PUTS(8, shmem_long_p(remote, 1, next));
    CALL(shmem_barrier_all());
  }
  return 0;
}
