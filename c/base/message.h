/* What the C layer has to tell the user. */
#ifndef CL_MESSAGE_H
#define CL_MESSAGE_H

#pragma GCC visibility push(hidden)
/* Prints a warning now. A broken stderr raises no signal. */
void cl_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The same, but only in the launcher's first process: every rank would agree. */
void cl_warn_once(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Adds a line to the profile, once. Begin it with "!" if calls were lost. */
void cl_note(const char *format, ...) __attribute__((format(printf, 1, 2)));
#pragma GCC visibility pop

#endif
