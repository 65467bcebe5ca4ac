#include "choice.h"

#include "../codecs/jpeg/variants.h"
#include "avx2/avx2.h"
#include "neon/neon.h"
#include "portable/portable.h"

gr_kernel_table gr_portable;
const gr_kernel_table *gr_kernels = &gr_portable;

static gr_kernel_table vectors;
static const gr_kernel_table *quickest = &gr_portable;

static void fill_portable(void)
{
    gr_portable_antialias(&gr_portable);
    gr_portable_bilinear(&gr_portable);
    gr_portable_blur(&gr_portable);
    gr_portable_colour(&gr_portable);
    gr_portable_convolve(&gr_portable);
    gr_portable_rows(&gr_portable);
    gr_portable_values(&gr_portable);
    gr_portable_warp(&gr_portable);
    gr_portable.jpeg = &gr_portable_jpeg;
}

/* False if the processor has no vectors that we use. */
static bool fill_vectors(void)
{
    vectors = gr_portable;
#if defined(GR_X86_64)
    gr_avx2_antialias(&vectors);
    gr_avx2_bilinear(&vectors);
    gr_avx2_blur(&vectors);
    gr_avx2_colour(&vectors);
    gr_avx2_convolve(&vectors);
    gr_avx2_rows(&vectors);
    gr_avx2_values(&vectors);
    gr_avx2_warp(&vectors);
    vectors.jpeg = &gr_avx2_jpeg;
    return gr_has_avx2();
#elif defined(GR_NEON)
    gr_neon_antialias(&vectors);
    gr_neon_bilinear(&vectors);
    gr_neon_convolve(&vectors);
    gr_neon_rows(&vectors);
    gr_neon_values(&vectors);
    return true;
#else
    return false;
#endif
}

void gr_prepare_kernels(void)
{
    fill_portable();
    quickest = fill_vectors() ? &vectors : &gr_portable;
    gr_use_vectors(true);
}

bool gr_use_vectors(bool wanted)
{
    gr_kernels = wanted ? quickest : &gr_portable;
    return gr_kernels == &vectors;
}
