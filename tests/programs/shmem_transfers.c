/* OpenSHMEM's puts, gets and atomics, on a ring of 4 PEs. */
#include "pes.h"

static void *remote, *local;

#define TYPED(name, type)                                                                          \
  CASE(#type) {                                                                                    \
    PUTS(sizeof(type), shmem_##name##_p(remote, 1, next));                                         \
    GETS(sizeof(type), shmem_##name##_g(remote, next));                                            \
    BLOCKS(shmem_##name##_, , sizeof(type));                                                       \
  }

#define BLOCKS(prefix, suffix, element)                                                            \
  PUTS(2 * element, prefix##put##suffix(remote, local, 2, next));                                  \
  GETS(3 * element, prefix##get##suffix(local, remote, 3, next));                                  \
  PUTS(4 * element, prefix##iput##suffix(remote, local, 2, 3, 4, next));                           \
  GETS(5 * element, prefix##iget##suffix(local, remote, 3, 2, 5, next));                           \
  PUTS(6 * element, prefix##put##suffix##_nbi(remote, local, 6, next));                            \
  GETS(7 * element, prefix##get##suffix##_nbi(local, remote, 7, next));                            \
  CALL(shmem_quiet())

static void transfers(void) {
  TYPED(char, char)
  TYPED(short, short)
  TYPED(int, int)
  TYPED(long, long)
  TYPED(longlong, long long)
  TYPED(float, float)
  TYPED(double, double)
  TYPED(longdouble, long double)
  TYPED(uchar, unsigned char)
  TYPED(uint16, uint16_t)
  TYPED(size, size_t)
  CASE("sized") {
    BLOCKS(shmem_, 8, 1);
    BLOCKS(shmem_, 16, 2);
    BLOCKS(shmem_, 32, 4);
    BLOCKS(shmem_, 64, 8);
    BLOCKS(shmem_, 128, 16);
  }
  CASE("bytes") {
    PUTS(11, shmem_putmem(remote, local, 11, next));
    CALL(shmem_fence());
    GETS(13, shmem_getmem(local, remote, 13, next));
    PUTS(17, shmem_putmem_nbi(remote, local, 17, next));
    GETS(19, shmem_getmem_nbi(local, remote, 19, next));
    MOVES(5, 0, shmem_putmem(remote, local, 5, me));
    expect_message("put", me, 5);
    CALL(shmem_quiet());
  }
}

static void atomics(void) {
  CASE("atomics") {
    SWAPS(4, shmem_int_atomic_fetch_add(remote, 1, next));
    SWAPS(8, shmem_long_atomic_fetch_inc(remote, next));
    SWAPS(8, shmem_double_atomic_swap(remote, 1, next));
    /* Open MPI 4.1 overruns its stack in the 4-byte form of this one. */
    SWAPS(8, shmem_long_atomic_compare_swap(remote, 0, 1, next));
    SWAPS(4, shmem_uint_atomic_fetch_and(remote, 1, next));
    SWAPS(8, shmem_ulong_atomic_fetch_or(remote, 1, next));
    SWAPS(8, shmem_uint64_atomic_fetch_xor(remote, 1, next));
    GETS(4, shmem_int_atomic_fetch(remote, next));
    PUTS(8, shmem_long_atomic_set(remote, 1, next));
    PUTS(4, shmem_int_atomic_add(remote, 1, next));
    PUTS(8, shmem_longlong_atomic_inc(remote, next));
    PUTS(4, shmem_uint_atomic_and(remote, 1, next));
    PUTS(8, shmem_ulong_atomic_or(remote, 1, next));
    PUTS(4, shmem_int32_atomic_xor(remote, 1, next));
  }
  CASE("atomics by their old names") {
    SWAPS(4, shmem_int_fadd(remote, 1, next));
    SWAPS(8, shmem_long_finc(remote, next));
    SWAPS(4, shmem_int_swap(remote, 1, next));
    SWAPS(8, shmem_longlong_cswap(remote, 0, 1, next));
    GETS(8, shmem_double_fetch(remote, next));
    PUTS(4, shmem_int_set(remote, 1, next));
    PUTS(8, shmem_long_add(remote, 1, next));
    PUTS(4, shmem_int_inc(remote, next));
  }
}

static void contexts(void) {
  shmem_ctx_t context;
  REQUIRE(shmem_ctx_create(0, &context) == 0);
  CASE("contexts") {
    PUTS(4, shmem_ctx_int_p(context, remote, 1, next));
    GETS(8, shmem_ctx_long_g(context, remote, next));
    PUTS(24, shmem_ctx_double_put(context, remote, local, 3, next));
    GETS(9, shmem_ctx_getmem(context, local, remote, 9, next));
    PUTS(6, shmem_ctx_short_iput(context, remote, local, 2, 5, 3, next));
    GETS(20, shmem_ctx_get32_nbi(context, local, remote, 5, next));
    SWAPS(8, shmem_ctx_long_atomic_compare_swap(context, remote, 0, 1, next));
    PUTS(4, shmem_ctx_int_atomic_inc(SHMEM_CTX_DEFAULT, remote, next));
    CALL(shmem_ctx_quiet(context));
  }
  shmem_ctx_destroy(context);
}

static void synchronisation(void) {
  long *lock = shmem_calloc(2, sizeof *lock), *flag = lock + 1;
  shmem_barrier_all();
  CASE("none of the library's own calls") {
    PUTS(8, shmem_long_p(flag, 1, next));
    CALL(shmem_quiet());
    CALL(shmem_long_wait_until(flag, SHMEM_CMP_EQ, 1));
    CALL(shmem_set_lock(lock));
    CALL(shmem_clear_lock(lock));
    CALL(shmem_barrier_all());
  }
  shmem_free(lock);
}

int main(void) {
  join_pes();
  remote = shmem_calloc(1, 1024);
  local = shmem_calloc(1, 1024);
  shmem_barrier_all();
  transfers();
  atomics();
  contexts();
  synchronisation();
  shmem_finalize();
  return 0;
}
