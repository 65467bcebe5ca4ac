/* The floating-point values of a batch. */
#include "portable.h"

/* Without vectors, looking the values up is quicker. */
static size_t compute_values(const uint8_t *levels, size_t count, const gr_factors *factors,
                             bool past_cache, float *out)
{
    (void)levels, (void)count, (void)factors, (void)past_cache, (void)out;
    return 0;
}

static size_t compute_halves(const uint8_t *levels, size_t count, const gr_factors *factors,
                             bool past_cache, uint16_t *out)
{
    (void)levels, (void)count, (void)factors, (void)past_cache, (void)out;
    return 0;
}

/* The bits of the nearest float16. Ties go to the even one. */
static uint16_t half_of(float value)
{
    const uint32_t infinity = 0x7F800000, too_large = 0x477FF000, least_normal = 0x38800000;
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    const uint32_t sign = bits >> 16 & 0x8000, size = bits & 0x7FFFFFFF;
    if (size >= too_large)
        return (uint16_t)(sign | (size > infinity ? 0x7E00 : 0x7C00));
    if (size >= least_normal) {
        const uint32_t rounded = size + 0xFFF + (size >> 13 & 1);
        return (uint16_t)(sign | ((rounded >> 13) - ((127 - 15) << 10)));
    }
    /* Beside a half, the last bit of a float32 is worth as much as that of a small float16. */
    const float shifted = (sign ? -value : value) + 0.5f;
    memcpy(&bits, &shifted, sizeof bits);
    return (uint16_t)(sign | (bits & 0x7FF));
}

static float float_of(uint16_t half)
{
    const uint32_t size = half & 0x7FFF, infinity = 0x7C00;
    const uint32_t bits = (size << 13) + ((size >= infinity ? 255u - 31 : 127u - 15) << 23);
    float value;
    memcpy(&value, &bits, sizeof value);
    if (size < 0x400) /* too small to have a leading one */
        value = (float)size * 0x1p-24f;
    return half & 0x8000 ? -value : value;
}

static void store_values(const float *planes, size_t pitch, size_t count, gr_value_format format,
                         void *out)
{
    uint16_t *halves = out;
    float *floats = out;
    const size_t step = format.channels;
    for (size_t c = 0; c < step; c++, planes += pitch)
        if (format.is_half)
            for (size_t i = 0; i < count; i++)
                halves[i * step + c] = half_of(planes[i]);
        else
            for (size_t i = 0; i < count; i++)
                floats[i * step + c] = planes[i];
}

static void blend_values(const float *own, const float *other, size_t count, double share,
                         bool past_cache, float *out)
{
    const float kept = (float)share, rest = (float)(1 - share);
    (void)past_cache;
    for (size_t i = 0; i < count; i++)
        out[i] = own[i] * kept + other[i] * rest;
}

static float rounded_if(bool rounds, float value)
{
    return rounds ? float_of(half_of(value)) : value;
}

static void blend_halves(const uint16_t *own, const uint16_t *other, size_t count, double share,
                         bool rounds, uint16_t *out)
{
    const float kept = rounded_if(rounds, (float)share);
    const float rest = rounded_if(rounds, (float)(1 - share));
    for (size_t i = 0; i < count; i++)
        out[i] = half_of(rounded_if(rounds, float_of(own[i]) * kept) +
                         rounded_if(rounds, float_of(other[i]) * rest));
}

void gr_portable_values(gr_kernel_table *table)
{
    table->compute_values = compute_values;
    table->compute_halves = compute_halves;
    table->store_values = store_values;
    table->blend_values = blend_values;
    table->blend_halves = blend_halves;
}
