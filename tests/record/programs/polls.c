/* Runs of polls of every length, on 1 rank. With a number as its argument, it aborts after
 * so many. With another word, it leaves out the pause, which a trace would ignore. */
#include "../../programs/world.h"
#include <unistd.h>

enum { LONGEST = 700 };

static void probe(int times) {
  for (int flag; times--;)
    MPI_Iprobe(0, 1, WORLD, &flag, MPI_STATUS_IGNORE);
}

static void expect_polls(const char *call, long long all, long long empty) {
  expect(call, "count", all);
  expect(call, "empty_polls", empty);
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  join_world();
  if (argc > 1 && atoi(argv[1])) {
    probe(atoi(argv[1]));
    MPI_Abort(WORLD, 3);
  }
  CASE("unbroken") {
    probe(1000000);
    expect_polls("MPI_Iprobe", 1000000, 1000000);
  }
  CASE("with pauses for the worker") {
    for (int i = 0; i < 30; i++) {
      probe(i);
      usleep(10000);
    }
    expect_polls("MPI_Iprobe", 30 * 29 / 2, 30 * 29 / 2);
  }
  /* One site finds nothing, then the message, and then has no request. */
  CASE("changing outcomes") {
    for (int length = 0; length < LONGEST; length++) {
      MPI_Request request;
      MPI_Irecv(in, 1, MPI_INT, 0, 2, WORLD, &request);
      int polls = 0, empty = 0;
      for (int done = 0, flag; done <= length; polls++) {
        if (polls == length)
          MPI_Send(out, 1, MPI_INT, 0, 2, WORLD);
        MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
        done += flag;
        empty += !flag;
      }
      expect_polls("MPI_Test", polls, empty);
      expect_call("MPI_Irecv", 0, sizeof(int));
      expect_call("MPI_Send", sizeof(int), 0);
      expect_ring(sizeof(int));
    }
  }
  if (argc > 1)
    return MPI_Finalize();
  CASE("paused") {
    probe(15);
    MPI_Pcontrol(0);
    probe(15);
    MPI_Pcontrol(1);
    probe(15);
    expect_polls("MPI_Iprobe", 30, 30);
  }
  return MPI_Finalize();
}
