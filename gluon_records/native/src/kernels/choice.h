/* Choosing the table of kernels. */
#ifndef GR_CHOICE_H
#define GR_CHOICE_H

#include <stdbool.h>

/* Fills the tables, and chooses the quickest. Call it once, before any kernel. */
void gr_prepare_kernels(void);

/* Chooses the table of vector kernels, where there is one, or else the portable one. Returns
 * whether the former is now in use. */
bool gr_use_vectors(bool wanted);

#endif
