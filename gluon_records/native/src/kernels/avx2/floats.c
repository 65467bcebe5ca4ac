/* Changes of each float32 pixel by itself. */
#include "avx2.h"

#include "../loops/floats.h"

#ifdef GR_X86_64

GR_AVX2 static void change_float_colour(const gr_operation *op, const gr_floats *image)
{
    gr_change_float_colour_loops(op, image);
}

GR_AVX2 static void rescale(float *values, size_t count, gr_rescaling rescaling)
{
    gr_rescale_loop(values, count, rescaling);
}

void gr_avx2_floats(gr_kernel_table *table)
{
    table->change_float_colour = change_float_colour;
    table->rescale = rescale;
}

#endif
