/* OpenSHMEM calls on 1 PE. */
#include "timing.h"
#include <shmem.h>

enum { MAX_LONGS = 32, ARRAYS = 8 };
static long source[MAX_LONGS], *arrays[ARRAYS];

/* Each site has its array, and each size is drawn at random. */
static void put_to_self(int count) {
  while (count--) {
    unsigned bits = draw(), site = next_site(bits);
    AT_ANY_SITE(site, shmem_long_put(arrays[site], source, 1 + (bits >> 3) % MAX_LONGS, 0));
  }
}

int main(int argc, char **argv) {
  static const Case cases[] = {{"put", 1, put_to_self}, {0}};
  shmem_init();
  for (int i = 0; i < ARRAYS; i++)
    arrays[i] = shmem_malloc(sizeof source);
  int status = measure(cases, argc, argv);
  shmem_finalize();
  return status;
}
