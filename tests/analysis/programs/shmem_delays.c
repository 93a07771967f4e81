/* PE 2 comes late to a barrier, after more puts than anyone looks back over. Each
 * PE prints when it reached the barrier, by the clock that they share. */
#include <shmem.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static long target;

int main(void) {
  struct timespec now;
  shmem_init();
  int me = shmem_my_pe();
  for (int i = 0; i < 5; i++) {
    shmem_barrier_all(); /* meet */
  }
  if (me == 2) {
    usleep(600000); /* ten times what a busy machine may keep a rank waiting */
  }
  for (long i = 0; i < 1000; i++) {
    shmem_long_p(&target, i, me); /* a put to a sleeping PE could block */
  }
  clock_gettime(CLOCK_MONOTONIC, &now);
  shmem_barrier_all(); /* planted */
  printf("arrived barrier %d %ld.%09ld\n", me, (long)now.tv_sec, now.tv_nsec);
  shmem_finalize();
  return 0;
}
