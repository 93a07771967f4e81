/* OpenSHMEM calls on 1 PE. */
#include "timing.h"
#include <shmem.h>

static long source, *target;

static void put_to_self(int count) {
  while (count--)
    shmem_long_put(target, &source, 1, 0);
}

int main(int argc, char **argv) {
  static const Case cases[] = {{"put", 1, put_to_self}, {0}};
  shmem_init();
  target = shmem_malloc(sizeof *target);
  int status = measure(cases, argc, argv);
  shmem_finalize();
  return status;
}
