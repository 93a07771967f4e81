/* Every way to complete requests. */
#ifndef COMPLETION_H
#define COMPLETION_H

#include "world.h"
#include <unistd.h>

enum { WAIT, WAITANY, WAITSOME, WAITALL, TEST, TESTANY, TESTSOME, TESTALL, COMPLETIONS };
enum { MAX_REQUESTS = 128 };

static inline int polled(const char *call, int found) {
  expect(call, "empty_polls", !found);
  if (!found)
    usleep(200);
  return found;
}

/* Completes all the requests. Statuses may be MPI_STATUSES_IGNORE. */
static inline void complete(int how, int count, MPI_Request *requests, MPI_Status *statuses) {
  MPI_Status *status = statuses == MPI_STATUSES_IGNORE ? MPI_STATUS_IGNORE : statuses;
  int flag, index, done, indices[MAX_REQUESTS];
  switch (how) {
  case WAIT:
    for (int i = 0; i < count; i++)
      CALL(MPI_Wait(&requests[i], status));
    break;
  case WAITANY:
    do
      CALL(MPI_Waitany(count, requests, &index, status));
    while (index != MPI_UNDEFINED);
    break;
  case WAITSOME:
    do
      CALL(MPI_Waitsome(count, requests, &done, indices, statuses));
    while (done != MPI_UNDEFINED);
    break;
  case WAITALL:
    CALL(MPI_Waitall(count, requests, statuses));
    break;
  case TEST:
    for (int i = 0; i < count; i += polled("MPI_Test", flag))
      CALL(MPI_Test(&requests[i], &flag, status));
    break;
  case TESTANY:
    do
      CALL(MPI_Testany(count, requests, &index, &flag, status));
    while (!polled("MPI_Testany", flag) || index != MPI_UNDEFINED);
    break;
  case TESTSOME:
    do
      CALL(MPI_Testsome(count, requests, &done, indices, statuses));
    while (!polled("MPI_Testsome", done != 0) || done != MPI_UNDEFINED);
    break;
  case TESTALL:
    do
      CALL(MPI_Testall(count, requests, &flag, statuses));
    while (!polled("MPI_Testall", flag));
    break;
  }
}

#endif
