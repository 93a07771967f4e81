/* Saving the profile when a signal is about to end the rank. The program's own
 * handlers still run, and it still reads back the actions that it set. */
#ifndef CL_SIGNALS_H
#define CL_SIGNALS_H

#pragma GCC visibility push(hidden)
void cl_watch_signals(void);
void cl_unwatch_signals(void);
#pragma GCC visibility pop

#endif
