/* The float32 values of a batch. */
#include "neon.h"

#ifdef GR_NEON

GR_INLINE float32x4_t divided(float32x4_t value, const float reciprocal[2])
{
    return vfmaq_n_f32(vmulq_n_f32(value, reciprocal[1]), value, reciprocal[0]);
}

GR_INLINE float32x4_t computed(uint32x4_t levels, const gr_factors *f)
{
    const float32x4_t share = divided(vcvtq_f32_u32(levels), f->by_divisor);
    return divided(vsubq_f32(share, vdupq_n_f32(f->mean)), f->by_deviation);
}

static size_t compute_values(const uint8_t *levels, size_t count, const gr_factors *shared,
                             bool past_cache, float *out)
{
    const gr_factors factors = *shared;
    size_t i = 0;
    (void)past_cache;
    for (; i + 8 <= count; i += 8) {
        const uint16x8_t words = vmovl_u8(vld1_u8(levels + i));
        vst1q_f32(out + i, computed(vmovl_u16(vget_low_u16(words)), &factors));
        vst1q_f32(out + i + 4, computed(vmovl_high_u16(words), &factors));
    }
    return i;
}

void gr_neon_values(gr_kernel_table *table)
{
    table->compute_values = compute_values;
}

#endif
