#include "ycbcr.h"

#include "../../kernels/avx2/avx2.h"

#ifdef GR_X86_64

#define VECTOR GR_AVX2 GR_INLINE __m256i
#define NEUTRAL 128

/* The 16 words of a vector are a step's pixels in this order, which interleaving them undoes. */
#define FOUR(bytes, p) bytes(p), bytes(p + 1), bytes(p + 2), bytes(p + 3)
#define IN_ORDER(bytes)                                                                            \
    _mm256_setr_epi8(FOUR(bytes, 0), FOUR(bytes, 8), FOUR(bytes, 4), FOUR(bytes, 12))
#define OWN_SAMPLE(p) p, -1
#define TWO_NEAREST_SAMPLES(p) (p) / 2 + 1, (p) / 2 + (p) % 2 * 2

VECTOR gathered(const uint8_t *samples, __m256i order)
{
    const __m128i loaded = _mm_loadu_si128((const __m128i *)samples);
    return _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(loaded), order);
}

/* One channel at the pixels from `x` on, less NEUTRAL. */
VECTOR chroma_at(const gr_ycbcr_row *row, int channel, size_t x, bool subsampled, __m256i bias)
{
    if (!subsampled)
        return _mm256_sub_epi16(gathered(row->nearest[channel] + x, IN_ORDER(OWN_SAMPLE)),
                                _mm256_set1_epi16(NEUTRAL));
    /* On each axis, the nearest sample weighs three times as much as the next. */
    const __m256i order = IN_ORDER(TWO_NEAREST_SAMPLES);
    const __m256i nearest = _mm256_maddubs_epi16(gathered(row->nearest[channel] + x / 2 - 1, order),
                                                 _mm256_set1_epi16(3 << 8 | 9));
    const __m256i farther = _mm256_maddubs_epi16(gathered(row->farther[channel] + x / 2 - 1, order),
                                                 _mm256_set1_epi16(1 << 8 | 3));
    return _mm256_srai_epi16(_mm256_add_epi16(_mm256_add_epi16(nearest, farther), bias), 4);
}

/* Luma plus chroma times 1 + `fraction` / 2 ** 15. */
VECTOR red_or_blue(__m256i luma, __m256i chroma, short fraction)
{
    return _mm256_add_epi16(_mm256_add_epi16(luma, chroma),
                            _mm256_mulhrs_epi16(chroma, _mm256_set1_epi16(fraction)));
}

VECTOR green(__m256i luma, __m256i cb, __m256i cr)
{
    /* -0.34414 and 1 - 0.71414, times 2 ** 16. */
    const __m256i weights = gr_word_pairs(-22554, 18734), half = _mm256_set1_epi32(1 << 15);
    const __m256i low = _mm256_madd_epi16(_mm256_unpacklo_epi16(cb, cr), weights);
    const __m256i high = _mm256_madd_epi16(_mm256_unpackhi_epi16(cb, cr), weights);
    return _mm256_add_epi16(_mm256_sub_epi16(luma, cr),
                            _mm256_packs_epi32(_mm256_srai_epi32(_mm256_add_epi32(low, half), 16),
                                               _mm256_srai_epi32(_mm256_add_epi32(high, half),
                                                                 16)));
}

/* Eight RGBX pixels. As RGB, they spill four bytes. */
GR_AVX2 GR_INLINE void save_pixels(__m256i pixels, gr_format format, uint8_t *out)
{
    if (format == GR_RGBX) {
        gr_save(out, pixels);
        return;
    }
    const __m128i order = _mm_setr_epi8(0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, -1, -1, -1, -1);
    const __m256i packed = _mm256_shuffle_epi8(pixels, _mm256_broadcastsi128_si256(order));
    _mm_storeu_si128((__m128i *)out, _mm256_castsi256_si128(packed));
    _mm_storeu_si128((__m128i *)(out + 12), _mm256_extracti128_si256(packed, 1));
}

GR_AVX2 GR_INLINE void convert(gr_ycbcr_row row, bool subsampled, __m256i bias, size_t count,
                               gr_format format, uint8_t *out)
{
    for (size_t x = 0; x < count; x += GR_YCBCR_STEP) {
        const __m256i luma = gathered(row.luma + x, IN_ORDER(OWN_SAMPLE));
        const __m256i cb = chroma_at(&row, 0, x, subsampled, bias);
        const __m256i cr = chroma_at(&row, 1, x, subsampled, bias);
        /* 1.402 and 1.772. For every level these round as libjpeg's longer constants do. */
        const __m256i rb =
            _mm256_packus_epi16(red_or_blue(luma, cr, 13173), red_or_blue(luma, cb, 25297));
        const __m256i gx = _mm256_packus_epi16(green(luma, cb, cr), _mm256_setzero_si256());
        const __m256i rg = _mm256_unpacklo_epi8(rb, gx), bx = _mm256_unpackhi_epi8(rb, gx);
        save_pixels(_mm256_unpacklo_epi16(rg, bx), format, out + x * format);
        save_pixels(_mm256_unpackhi_epi16(rg, bx), format, out + (x + 8) * format);
    }
}

GR_AVX2 void gr_convert_ycbcr(const gr_ycbcr_row *row, gr_subsampling subsampling, size_t count,
                              gr_format format, uint8_t *out)
{
    /* libjpeg rounds even and odd columns differently, so that the errors cancel. */
    const __m256i rounding = subsampling == GR_420 ? gr_word_pairs(8, 7) : gr_word_pairs(4, 8);
    const __m256i bias = _mm256_sub_epi16(rounding, _mm256_set1_epi16(16 * NEUTRAL));
#define CONVERT(subsampled, format) convert(*row, subsampled, bias, count, format, out)
    if (format == GR_RGB)
        subsampling == GR_444 ? CONVERT(false, GR_RGB) : CONVERT(true, GR_RGB);
    else
        subsampling == GR_444 ? CONVERT(false, GR_RGBX) : CONVERT(true, GR_RGBX);
}

#endif
