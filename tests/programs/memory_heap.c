/* Uses of the symmetric heap with known answers. The argument picks one. */
#include "expect.h"
#include <shmem.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)

static long counter;
static int table[1000], neighbour[1000];

static void lifetimes(void) {
  void *kept = shmem_malloc(100), *early = shmem_malloc(5000);
  shmem_free(early);
  for (int i = 1; i <= 3; i++) { /* one line, in three regions */
    const char name[] = {(char)('a' + i), 0};
    commlens_region_begin(name);
    void *step = shmem_malloc(2000 * i); /* the peak is 100 + 6,000 */
    usleep(20000);
    shmem_free(step);
    commlens_region_end(name);
  }
  void *grown = shmem_realloc(NULL, 300);
  REQUIRE(kept && grown && shmem_realloc(grown, 0) == NULL);
  shmem_free(shmem_malloc(0));
}

/* Wants 16 MiB. */
static void exhaust(void) {
  void *grid = shmem_malloc(6 * MIB);
  void *halo = shmem_malloc(10 * MIB);
  puts(grid && halo ? "it fits" : "it does not fit");
}

static void differ(void) {
  shmem_malloc(64);
  shmem_malloc(shmem_my_pe() == 2 ? 999 : 128);
}

static void free_badly(int twice) {
  char *block = shmem_malloc(4096), *guard = shmem_calloc(1, 4096);
  shmem_free(block);                       /* first */
  shmem_free(twice ? block : guard + 512); /* second */
}

static void aim(void) {
  int right = (shmem_my_pe() + 1) % shmem_n_pes(), local[10] = {0};
  int *field = shmem_calloc(1000, sizeof(int));
  int *ghost = shmem_calloc(500, sizeof(int));
  for (int i = 0; i < 100; i++) { /* one call, which changes its array each time */
    int *arrays[] = {field + 990, ghost, table + 999, neighbour};
    shmem_int_put(arrays[i % 4], local, i % 4 == 0 ? 10 : 1, right);
  }
  shmem_int_get(local, field + 5, 3, right);
  for (int i = 0; i < 7; i++)
    shmem_long_atomic_fetch_add(&counter, 1, right);
  for (int round = 0; round < 2; round++) { /* the same call and address, in another block */
    shmem_int_p(ghost, 1, right);
    if (round == 0) {
      shmem_free(ghost);
      ghost = shmem_malloc(500 * sizeof(int));
    }
  }
  shmem_barrier_all();
}

int main(int argc, char **argv) {
  REQUIRE(argc == 2);
  shmem_init();
  if (strcmp(argv[1], "lifetimes") == 0)
    lifetimes();
  else if (strcmp(argv[1], "exhaust") == 0)
    exhaust();
  else if (strcmp(argv[1], "differ") == 0)
    differ();
  else if (strcmp(argv[1], "aim") == 0)
    aim();
  else
    free_badly(strcmp(argv[1], "double_free") == 0);
  shmem_finalize();
  return 0;
}
