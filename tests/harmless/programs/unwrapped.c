/* Refers to a function that the library has and its header lacks. */
#include <shmem.h>

int shmem_lock_init(void);
int (*volatile undeclared)(void) = shmem_lock_init;

int main(void) {
  shmem_init();
  shmem_finalize();
}
