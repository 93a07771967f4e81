/* Sizes that do not fit in 32 bits, on 1 rank. */
#define _GNU_SOURCE
#include "world.h"
#include <sys/mman.h>
#include <unistd.h>

enum { PIECE = 1 << 22, PIECES = 1025 };
static const long long HUGE = (long long)PIECE * PIECES;

/* Returns HUGE bytes that are one piece of memory over and over. */
static char *mirrored(void) {
  int memory = memfd_create("piece", 0);
  char *base = mmap(NULL, HUGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  REQUIRE(base != MAP_FAILED && ftruncate(memory, PIECE) == 0);
  for (long long at = 0; at < HUGE; at += PIECE)
    REQUIRE(mmap(base + at, PIECE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED | MAP_POPULATE,
                 memory, 0) != MAP_FAILED);
  return base;
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  join_world();
  char *source = mirrored(), *sink = mirrored();
  MPI_Datatype piece, whole;
  MPI_Type_contiguous(PIECE, MPI_BYTE, &piece);
  MPI_Type_contiguous(PIECES, piece, &whole);
  MPI_Type_commit(&piece);
  MPI_Type_commit(&whole);
  CASE("a huge sum") {
    for (int i = 0; i < 5; i++)
      MOVES(1 << 30, 0, MPI_Bcast(source, 1 << 28, MPI_INT, 0, WORLD));
  }
  CASE("a huge product") { MOVES(HUGE, 0, MPI_Bcast(source, PIECES, piece, 0, WORLD)); }
  CASE("a huge type") { MOVES(HUGE, 0, MPI_Bcast(source, 1, whole, 0, WORLD)); }
#if MPI_VERSION >= 4
  CASE("a huge count") { MOVES(HUGE, 0, MPI_Bcast_c(source, HUGE, MPI_BYTE, 0, WORLD)); }
#endif
  CASE("a huge message") {
    MPI_Request request;
    MOVES(0, HUGE, MPI_Irecv(sink, PIECES, piece, 0, 0, WORLD, &request));
    MOVES(HUGE, 0, MPI_Send(source, PIECES, piece, 0, 0, WORLD));
    finish(&request);
    expect_ring(HUGE);
  }
  MPI_Type_free(&whole);
  MPI_Type_free(&piece);
  return MPI_Finalize();
}
