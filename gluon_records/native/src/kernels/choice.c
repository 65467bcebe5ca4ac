#include "choice.h"

#include "../codecs/jpeg/variants.h"
#include "../codecs/png/variants.h"
#include "avx2/avx2.h"
#include "neon/neon.h"
#include "portable/portable.h"

gr_kernel_table gr_portable;
const gr_kernel_table *gr_kernels = &gr_portable;

static gr_kernel_table vectors;

/* Those that the processor can run, from the slowest to the quickest. */
static struct {
    const char *name;
    const gr_kernel_table *table;
} usable[3];
static size_t usable_count;

static void offer(const char *name, const gr_kernel_table *table)
{
    usable[usable_count].name = name;
    usable[usable_count++].table = table;
}

static void fill_portable(void)
{
    gr_portable_antialias(&gr_portable);
    gr_portable_bilinear(&gr_portable);
    gr_portable_blur(&gr_portable);
    gr_portable_colour(&gr_portable);
    gr_portable_convolve(&gr_portable);
    gr_portable_float_sums(&gr_portable);
    gr_portable_floats(&gr_portable);
    gr_portable_hsv(&gr_portable);
    gr_portable_pillow_hue(&gr_portable);
    gr_portable_rows(&gr_portable);
    gr_portable_values(&gr_portable);
    gr_portable_warp(&gr_portable);
    gr_portable.jpeg = &gr_portable_jpeg;
    gr_portable.png = &gr_portable_png;
}

static void fill_vectors(void)
{
    vectors = gr_portable;
#if defined(GR_X86_64)
    gr_avx2_antialias(&vectors);
    gr_avx2_bilinear(&vectors);
    gr_avx2_blur(&vectors);
    gr_avx2_colour(&vectors);
    gr_avx2_convolve(&vectors);
    gr_avx2_float_sums(&vectors);
    gr_avx2_floats(&vectors);
    gr_avx2_hsv(&vectors);
    gr_avx2_hue(&vectors);
    gr_avx2_pillow_hue(&vectors);
    gr_avx2_rows(&vectors);
    gr_avx2_values(&vectors);
    gr_avx2_warp(&vectors);
    vectors.jpeg = &gr_avx2_jpeg;
    vectors.png = &gr_avx2_png;
    if (gr_has_avx2())
        offer("avx2", &vectors);
#elif defined(GR_NEON)
    gr_neon_antialias(&vectors);
    gr_neon_bilinear(&vectors);
    gr_neon_convolve(&vectors);
    gr_neon_rows(&vectors);
    gr_neon_values(&vectors);
    offer("neon", &vectors);
#endif
#ifdef GR_AVX512
    static gr_kernel_table wide;
    wide = vectors;
    wide.jpeg = &gr_avx512_jpeg;
    if (gr_has_avx512())
        offer("avx512", &wide);
#endif
}

void gr_prepare_kernels(void)
{
    usable_count = 0;
    fill_portable();
    offer("portable", &gr_portable);
    fill_vectors();
    gr_kernels = usable[usable_count - 1].table;
}

const char *gr_kernel_table_name(size_t number)
{
    return number < usable_count ? usable[number].name : NULL;
}

bool gr_use_kernels(const char *name)
{
    for (size_t n = 0; n < usable_count; n++)
        if (!strcmp(usable[n].name, name)) {
            gr_kernels = usable[n].table;
            return true;
        }
    return false;
}
