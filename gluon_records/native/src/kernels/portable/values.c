/* The float32 values of a batch. */
#include "portable.h"

/* Without vectors, looking the values up is quicker. */
static size_t compute_values(const uint8_t *levels, size_t count, const gr_factors *factors,
                             bool past_cache, float *out)
{
    (void)levels, (void)count, (void)factors, (void)past_cache, (void)out;
    return 0;
}

static void blend_values(const float *own, const float *other, size_t count, double share,
                         bool past_cache, float *restrict out)
{
    const float kept = (float)share, rest = (float)(1 - share);
    (void)past_cache;
    for (size_t i = 0; i < count; i++)
        out[i] = own[i] * kept + other[i] * rest;
}

void gr_portable_values(gr_kernel_table *table)
{
    table->compute_values = compute_values;
    table->blend_values = blend_values;
}
