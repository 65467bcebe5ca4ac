/* Choosing the table of kernels. */
#ifndef GR_CHOICE_H
#define GR_CHOICE_H

#include <stdbool.h>
#include <stddef.h>

/* Fills the tables, and chooses the quickest. Call it once, before any kernel. */
void gr_prepare_kernels(void);

/* The tables that this processor can run, from the portable one to the quickest, and then NULL. */
const char *gr_kernel_table_name(size_t number);

/* False if no table that this processor can run has that name. */
bool gr_use_kernels(const char *name);

#endif
