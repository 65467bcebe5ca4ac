/* Whether an x86-64 processor converts to float16. Not every compiler knows F16C by name. */
#ifndef GR_PLATFORM_HALF_FLOATS_H
#define GR_PLATFORM_HALF_FLOATS_H

#include "processor.h"

#ifdef GR_X86_64
#ifdef __GNUC__
#include <cpuid.h>
#endif

static inline bool gr_has_f16c(void)
{
    unsigned registers[4] = {0}; /* EAX to EDX */
#ifdef __GNUC__
    __get_cpuid(1, registers, registers + 1, registers + 2, registers + 3);
#else
    __cpuid((int *)registers, 1);
#endif
    return registers[2] >> 29 & 1;
}
#endif

#endif
