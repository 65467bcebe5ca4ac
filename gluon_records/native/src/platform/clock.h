#ifndef GR_PLATFORM_CLOCK_H
#define GR_PLATFORM_CLOCK_H

/* Seconds on a clock that is never set. */
double gr_now(void);

#endif
