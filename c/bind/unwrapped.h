/* Functions that the library has and this build lacks. Their calls pass no stub. */
#ifndef CL_UNWRAPPED_H
#define CL_UNWRAPPED_H

#pragma GCC visibility push(hidden)
/* Notes each loaded module that refers to such a function of a library. */
void cl_note_unwrapped(void *library);
#pragma GCC visibility pop

#endif
