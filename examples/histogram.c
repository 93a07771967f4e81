/* A histogram whose bins are spread over the PEs of an OpenSHMEM job.
 *
 * Each PE counts its samples with atomic adds. PE 0 then gets every PE's bins,
 * and prints the total. */
#include <commlens.h>
#include <shmem.h>
#include <stdio.h>

enum { BINS_PER_PE = 64, SAMPLES_PER_BIN = 4 };

static void count_samples(long *bins, int me, int pes) {
  int all_bins = BINS_PER_PE * pes;
  commlens_region_begin("count");
  for (int sample = 0; sample < SAMPLES_PER_BIN * all_bins; sample++) {
    int bin = (sample + me) % all_bins;
    shmem_long_atomic_add(&bins[bin % BINS_PER_PE], 1, bin / BINS_PER_PE);
  }
  shmem_barrier_all();
  commlens_region_end("count");
}

static long total(const long *bins, int pes) {
  long sum = 0, theirs[BINS_PER_PE];
  for (int pe = 0; pe < pes; pe++) {
    shmem_long_get(theirs, bins, BINS_PER_PE, pe);
    for (int bin = 0; bin < BINS_PER_PE; bin++)
      sum += theirs[bin];
  }
  return sum;
}

int main(void) {
  shmem_init();
  int me = shmem_my_pe(), pes = shmem_n_pes();
  long *bins = shmem_calloc(BINS_PER_PE, sizeof *bins);
  if (!bins)
    shmem_global_exit(1);
  shmem_barrier_all();

  count_samples(bins, me, pes);
  if (me == 0)
    printf("%ld samples\n", total(bins, pes));

  shmem_barrier_all();
  shmem_free(bins);
  shmem_finalize();
  return 0;
}
