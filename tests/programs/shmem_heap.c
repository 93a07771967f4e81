/* Every way to use the symmetric heap. Comments give the live bytes. */
#include "expect.h"
#include <shmem.h>

int main(void) {
  shmem_init();
  void *a = shmem_malloc(1000);    /* 1,000 */
  void *b = shmem_calloc(30, 100); /* 4,000 */
  void *c = shmem_align(64, 500);  /* 4,500 */
  a = shmem_realloc(a, 2000);      /* 5,500 */
  shmem_free(b);                   /* 2,500 */
  void *d = shmalloc(7000);        /* 9,500 */
  void *e = shmemalign(128, 300);  /* 9,800 */
  d = shrealloc(d, 8000);          /* 10,800, the peak */
  shfree(d);                       /* 2,800 */
  for (int i = 0; i < 10; i++) {
    void *brief = shmem_malloc(600); /* 3,400 */
    shmem_free(brief);
  }
  REQUIRE(shmem_malloc((size_t)1 << 40) == NULL);
  REQUIRE(shmem_realloc(c, (size_t)1 << 40) == NULL); /* c stays */
  shmem_free(NULL);
  shmem_free(a); /* 800 */
  REQUIRE(c && e);
  shmem_finalize();
  return 0;
}
