/* Takes the symmetric heap until it refuses, and frees nothing. */
#include <shmem.h>

int main(void) {
  shmem_init();
  while (shmem_malloc(16 << 20))
    continue;
  shmem_finalize();
}
