/* Giving a thread a ring at its first call, and taking it back at its end. */
#ifndef CL_ATTACH_H
#define CL_ATTACH_H

#include "record/thread.h"

#pragma GCC visibility push(hidden)
/* Both return null if the thread cannot record. The second attaches it only if need be. */
cl_thread *cl_attach(void);
cl_thread *cl_attached_self(void);
#pragma GCC visibility pop

#endif
