/* The profiler's side of include/commlens.h. */
#ifndef CL_REGIONS_H
#define CL_REGIONS_H

#include "base/shared.h"

CL_EXPORT void commlens_hook_region_begin(const char *name);
CL_EXPORT void commlens_hook_region_end(const char *name);

#endif
