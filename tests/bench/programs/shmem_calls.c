/* OpenSHMEM calls on 1 PE. */
#include "timing.h"
#include <shmem.h>

static long source, *target, *arrays[8];

static void put_to_self(int count) {
  while (count--)
    shmem_long_put(target, &source, 1, 0);
}

static void put_around(int count) {
  while (count--)
    shmem_long_put(arrays[count % 8], &source, 1, 0);
}

int main(int argc, char **argv) {
  static const Case cases[] = {{"put", 1, put_to_self}, {"put_around", 1, put_around}, {0}};
  shmem_init();
  target = shmem_malloc(sizeof *target);
  for (int i = 0; i < 8; i++)
    arrays[i] = shmem_malloc(sizeof *target);
  int status = measure(cases, argc, argv);
  shmem_finalize();
  return status;
}
