/* Starting the Go runtime late, and so that the program cannot tell. The build
 * takes Go's constructor out of .init_array and exposes two of its internals. */
#ifndef CL_GOLANG_H
#define CL_GOLANG_H

#pragma GCC visibility push(hidden)
/* Says why Go must not start in this process, or returns null. */
const char *cl_obstacle_to_go(void);

/* Starts the Go runtime from this thread, or says why it cannot. go_resources.h
 * explains stop. */
const char *cl_start_go(void (*stop)(const char *reason));
#pragma GCC visibility pop

#endif
