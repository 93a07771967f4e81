#include "base/shared.h"

cl_process cl_shared;
