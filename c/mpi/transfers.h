/* Point-to-point messages, one-sided transfers and file accesses. */
#ifndef CL_MPI_TRANSFERS_H
#define CL_MPI_TRANSFERS_H

#include "record/record.h"
#include "record/ring.h"
#include "record/thread.h"

#include "types.h"

CL_INLINE void cl_message(cl_thread *t, uint8_t op, MPI_Comm comm, int peer, int tag) {
  cl_aim(t, op, CL_HANDLE(comm), cl_peer(peer), cl_tag(tag));
}

CL_INLINE void cl_message_size(cl_thread *t, MPI_Count count, MPI_Datatype type) {
  t->event->bytes = t->event->peer == CL_NO_RANK ? 0 : cl_bytes(count, type);
}

CL_INLINE void cl_has_request(cl_thread *t, uint8_t mode, uint64_t request) {
  if (request == cl_complete_request)
    return;
  t->event->flags |= mode;
  t->event->request = request;
}

/* The sending half of a send-receive. */
CL_INLINE void cl_also_send(cl_thread *t, MPI_Comm comm, int peer, int tag, MPI_Count count,
                            MPI_Datatype type) {
  cl_add(t, CL_OP_SEND);
  cl_message(t, CL_OP_SEND, comm, peer, tag);
  cl_message_size(t, count, type);
}

/* MPICH, as of 5.0, leaves the status of a nonblocking send-receive as some
 * earlier request had it. */
CL_INLINE void cl_doubt_status(cl_thread *t) {
#ifndef CL_ABI_openmpi
  if (t->event->peer != CL_NO_RANK)
    t->event->flags |= CL_UNSIZED;
#endif
  (void)t;
}

CL_INLINE void cl_probed(cl_thread *t, const int *flag, const MPI_Message *message,
                         const MPI_Status *status) {
  if (flag && !*flag) {
    t->event->op = CL_OP_EMPTY;
    return;
  }
  cl_read_status(t->event, status);
  if (message)
    cl_has_request(t, CL_MATCHED, CL_HANDLE(*message));
}

CL_INLINE void cl_matched(cl_thread *t, const MPI_Message *message) {
  cl_aim(t, CL_OP_RECEIVE, message ? CL_HANDLE(*message) : 0, CL_ANY_RANK, CL_ANY_TAG)->flags |=
      CL_MATCHED;
}

/* With MPI_NO_OP, MPI ignores what the origin gives. */
CL_INLINE void cl_fetched(cl_thread *t, MPI_Op op, MPI_Count given_count, MPI_Datatype given_type,
                          MPI_Count count, MPI_Datatype type) {
  if (op == MPI_NO_OP) {
    t->event->op = CL_OP_GET;
    cl_message_size(t, count, type);
  } else if (t->event->peer != CL_NO_RANK) {
    cl_moved(t, cl_bytes(given_count, given_type), cl_bytes(count, type));
  }
}

/* A read stops short at the end of the file. */
CL_INLINE void cl_read_as_far_as(cl_thread *t, const MPI_Status *status) {
  uint64_t read = cl_status_bytes(status);
  if (read < t->event->bytes)
    t->event->bytes = read;
}

#endif
